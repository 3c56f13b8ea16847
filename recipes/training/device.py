"""The compute device, and what a GPU adds: mixed precision, compilation and CUDA graphs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
IS_GPU = DEVICE.type == "cuda"

torch.backends.cudnn.benchmark = True


def to_tensor(values: Any, dtype: torch.dtype = torch.float32) -> Tensor:
    """Copy an array or a table to the device."""
    return torch.tensor(np.ascontiguousarray(values), dtype=dtype, device=DEVICE)


def enable_mixed_precision() -> torch.autocast:
    """Return a context that runs layers in bfloat16 on a GPU."""
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=IS_GPU, cache_enabled=False)


def compile_on_gpu[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Fuse the element-wise kernels of `function` on a GPU."""
    return torch.compile(function, dynamic=False) if IS_GPU else function


def capture_graph[R](step: Callable[[], R]) -> Callable[[], R]:
    """Record `step` as a CUDA graph, because launching its small kernels takes most of its time."""
    if not IS_GPU:
        return step
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        result = step()

    def replay_step() -> R:
        graph.replay()
        return result

    return replay_step
