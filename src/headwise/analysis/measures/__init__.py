"""Totals, movement and synchrony."""
