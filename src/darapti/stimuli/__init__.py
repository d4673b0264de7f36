"""What a model is shown: items, their terms and their prompts. No model is needed."""
