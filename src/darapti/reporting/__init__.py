"""Findings, tables, figures and the page, drawn from saved files alone."""
