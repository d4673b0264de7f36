"""Arguments from files, such as FOLIO: reading, prompts, splits and metrics. No model is needed."""
