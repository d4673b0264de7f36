"""Carrying out plans, one at a time or as a study, and setting runs side by side."""
