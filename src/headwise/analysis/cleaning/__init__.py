"""Outlier rejection, interpolation, smoothing and neutral poses."""
