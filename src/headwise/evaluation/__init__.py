"""Metrics of a pose model on labelled heads, and their reports."""
