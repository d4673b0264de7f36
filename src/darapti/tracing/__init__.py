"""Where in its thinking a model decides."""
