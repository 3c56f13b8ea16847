"""The compute device, and mixed precision on a GPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
IS_GPU = DEVICE.type == "cuda"

torch.backends.cudnn.benchmark = True
torch.set_flush_denormal(True)


def to_tensor(values: Any, dtype: torch.dtype = torch.float32) -> Tensor:
    """Copy an array or a table to the device."""
    return torch.tensor(np.ascontiguousarray(values), dtype=dtype, device=DEVICE)


def enable_mixed_precision() -> torch.autocast:
    """Return a context that runs layers in bfloat16 on a GPU."""
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=IS_GPU, cache_enabled=False)
