"""From a model's answers to the logic, or the rule, that it follows. No model is needed."""
