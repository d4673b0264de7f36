"""The benchmark: terms, items, prompts, reading replies and metrics. No model is needed."""
