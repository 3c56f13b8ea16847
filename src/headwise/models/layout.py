"""The inputs and outputs of the bundled networks, shared with the recipes that train them."""

CROP_SCALE_KEY = "crop_scale"
"""The ONNX metadata that gives the side of a pose network's crop, in box sizes.

A box's size is its longer side.
"""

ROTATION_COLUMNS = slice(0, 6)
"""The first two columns of the rotation matrix, before orthonormalisation."""
HEAD_LOGIT_COLUMN = 6
BOX_COLUMNS = slice(7, 11)
"""The box centre's offset, then the logarithms of its width and height, all in box sizes."""
LOG_ERROR_COLUMN = 11
"""The logarithm of the expected rotation error against the training labels, in degrees."""
POSE_OUTPUT_COUNT = 12
MIRROR_SIGNS = (1, -1, -1, -1, 1, 1, 1, -1, 1, 1, 1, 1)
"""The factor by which each column changes when the crop is mirrored."""
QUARTER_TURN_ORDER = (1, 0, 2, 4, 3, 5, 6, 8, 7, 10, 9, 11)
QUARTER_TURN_SIGNS = (-1, 1, 1, -1, 1, 1, 1, -1, 1, 1, 1, 1)
"""A clockwise quarter turn of the crop reorders the columns, and then multiplies them by these."""

PATCH_SIZE = 4
"""The proposal network reads an image as square patches of this side."""
CELL_STRIDE = 8
"""Pixels between the cells of the proposal network's output."""
BOX_UNIT = 16
"""Pixels in one unit of a cell's box offset and size."""
INPUT_MULTIPLE = 32
"""The proposal network's input sides are multiples of this."""
MIN_HEAD_SIZE, MAX_HEAD_SIZE = 11, 80
"""The range of box sizes that the proposal network is trained on, in pixels of its input."""

HEAD_CHANNEL = 0
BOX_CHANNELS = slice(1, 5)
"""The box centre's offset from the cell, then the logarithms of its width and height."""
PROPOSAL_CHANNEL_COUNT = 5
