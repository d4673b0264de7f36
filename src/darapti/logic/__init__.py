"""Categorical logic: first-order formulas, the 256 forms, and arguments in English."""
