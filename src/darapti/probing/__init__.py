"""Linear probes: contrasts, held-out scoring, the controls, and comparison across models."""
