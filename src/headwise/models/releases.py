"""The pose networks that releases have bundled.

A trained model carries a copy of the network whose features it reads, so it outlives a retraining.
Only the graphs listed here are ever run from a model file. Digests are added and never removed.
"""

import numpy as np
from numpy.typing import NDArray

from headwise.geometry.rotations import quaternions_to_rotation
from headwise.models import layout

QUATERNION_NETWORK = "c01449f90ea9b6b95d59f84e9c9907b7a28b96476f34a23a3f7db016b0eaceba"
"""The network of 0.1.0, whose outputs and crop differ from those in `layout`."""
QUATERNION_CROP_SCALE = 1.1
QUATERNION_ERROR_WEIGHTS, QUATERNION_ERROR_BIAS = (1.036, 0.1514), -0.1986
"""That network's calibration, on its own log error and on its labellers' disagreement."""

RELEASED_NETWORKS = frozenset(
    {
        QUATERNION_NETWORK,
        "89e9f24ff882d4f4180aa77a4ef8a8a32abf2e9062b4800562c09d1e5005743d",
    }
)
"""SHA-256 digests."""


def convert_quaternion_outputs(outputs: NDArray[np.float32]) -> NDArray[np.float32]:
    """Convert the 11 columns of `QUATERNION_NETWORK` to the columns in `layout`."""
    quaternion, head_logit, box, log_errors = np.split(outputs, [4, 5, 9], axis=1)
    converted = np.empty((len(outputs), layout.POSE_OUTPUT_COUNT), np.float32)
    matrices = quaternions_to_rotation(quaternion).as_matrix()
    converted[:, layout.ROTATION_COLUMNS] = matrices[:, :, :2].mT.reshape(-1, 6)
    converted[:, layout.HEAD_LOGIT_COLUMN] = head_logit[:, 0]
    scale = QUATERNION_CROP_SCALE
    converted[:, layout.BOX_COLUMNS] = np.hstack([box[:, :2] * scale, box[:, 2:] + np.log(scale)])
    converted[:, layout.LOG_ERROR_COLUMN] = (
        log_errors @ QUATERNION_ERROR_WEIGHTS + QUATERNION_ERROR_BIAS
    )
    return converted
