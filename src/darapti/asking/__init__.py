"""Ask a model, local or served: chat and thinking formats, labels, and reading replies."""
