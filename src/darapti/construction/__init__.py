"""Making and checking triplets of terms."""
