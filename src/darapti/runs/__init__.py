"""Run folders: identity, appended rows, and activations on disk."""
