"""ONNX Runtime sessions, limited to the requested threads and with telemetry disabled."""

import os
from pathlib import Path

# ONNX Runtime reads this on import, and sends usage data to its makers without it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

WEIGHTS = Path(__file__).with_name("weights")
"""The directory of the bundled models."""


def open_session(
    graph: Path | bytes, threads: int, *, many_shapes: bool = False
) -> onnxruntime.InferenceSession:
    """Load a graph on the CPU, with its own pool of `threads` threads.

    Set `many_shapes` if the input's shape varies, because ONNX Runtime would otherwise keep a
    memory plan for every shape that it has seen.
    """
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Idle threads would otherwise spin between frames.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_mem_pattern = not many_shapes
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
