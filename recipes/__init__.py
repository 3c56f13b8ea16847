"""Reference recipes that rebuild the bundled weights."""

import os

# ONNX Runtime reads this when any module first imports it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
