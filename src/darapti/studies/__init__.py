"""Several checkpoints together: planning a study, and setting runs side by side."""
