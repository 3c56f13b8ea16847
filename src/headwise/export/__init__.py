"""Results as overlays, plots, other tools' formats and self-contained ONNX graphs."""
