"""Tokens in, tensors out: loading, sites, the packed pass and generation."""
