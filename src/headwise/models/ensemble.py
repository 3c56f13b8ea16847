"""The `default` and `accurate` models, which combine the two bundled pose networks.

The face network is the more precise, but reads only faces that are roughly upright and turned no
further than profile. The smaller head network reads a head at any yaw and roll.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headwise.geometry.crops import Image
from headwise.models import layout
from headwise.models.network import (
    FACE_NETWORK,
    HEAD_NETWORK,
    Network,
    NetworkModel,
    PoseNetworkOutput,
)
from headwise.models.sessions import WEIGHTS

LOGIT_RAMP = (0.0, 2.0), (0.0, 1.0)
"""Two values of the face network's head logit, and its weight at each. It is linear between."""
ACCURATE_FACE_WEIGHT = 0.82
"""The most weight that the `accurate` model gives to the face network."""
TRUNCATION_RAMP = (0.05, 0.35), (0.0, 0.8)
"""Two fractions of a box's width beyond the image's side, and the log error that each adds.

Half a face looks like a whole face that is turned, so the networks are overconfident there.
"""


class NetworkEnsemble(NetworkModel):
    """Blends the two networks' outputs by how well the face network can read each box.

    Parameters
    ----------
    threads : int
        The maximum number of cores that a call uses.
    is_accurate : bool
        By default, the head network runs only where the face network may see no face. If True,
        both run on every crop and on its mirror image.
    directory : Path
        Where the networks' files are.
    """

    def __init__(
        self, threads: int = 1, is_accurate: bool = False, directory: Path = WEIGHTS
    ) -> None:
        self.face_network = Network(
            directory / FACE_NETWORK.name, threads, averages_mirror=is_accurate
        )
        self.head_network = Network(
            directory / HEAD_NETWORK.name, threads, averages_mirror=is_accurate
        )
        self.max_face_weight = ACCURATE_FACE_WEIGHT if is_accurate else 1.0

    def run_on_boxes(
        self, image: Image, xywh: NDArray[np.float64], quarter_turns: Sequence[int] = ()
    ) -> PoseNetworkOutput:
        """Return the blended outputs for each box."""
        output = self.face_network.run_on_boxes(image, xywh, quarter_turns)
        logits = output.head_logit.tolist()
        weights = [self.max_face_weight * _apply_ramp(logit, *LOGIT_RAMP) for logit in logits]
        indices = [index for index, weight in enumerate(weights) if weight < 1]
        if indices:
            turns = [quarter_turns[index] for index in indices] if quarter_turns else ()
            head_outputs = self.head_network.run_on_boxes(image, xywh[indices], turns).outputs
            for index, head_row in zip(indices, head_outputs, strict=True):
                face_row = output.outputs[index]
                face_row[:] = head_row + weights[index] * (face_row - head_row)
        for index, (x, _, width, _) in enumerate(xywh.tolist()):
            outside = max(-x, x + width - image.shape[1]) / width
            if outside > 0:
                log_error = _apply_ramp(outside, *TRUNCATION_RAMP)
                output.outputs[index, layout.LOG_ERROR_COLUMN] += log_error
        return output


def _apply_ramp(value: float, inputs: tuple[float, float], outputs: tuple[float, float]) -> float:
    fraction = min(max((value - inputs[0]) / (inputs[1] - inputs[0]), 0), 1)
    return outputs[0] + fraction * (outputs[1] - outputs[0])
