"""Causal tests: patching, steering and erasure."""
