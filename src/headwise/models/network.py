"""The pose networks, which also classify each box as a head and correct its position."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.geometry import BoxTransform, CropSpec, Poses, crop_faces
from headwise.geometry.crops import Image
from headwise.models import layout, releases
from headwise.models.base import LABEL_ERROR
from headwise.models.sessions import WEIGHTS, open_session

FACE_NETWORK, HEAD_NETWORK = WEIGHTS / "pose-face.onnx", WEIGHTS / "pose-head.onnx"

ERROR_WITHOUT_HEAD = 50.0
"""Degrees added to the expected error of a box that holds no head."""
HEAD_PRIOR_LOGIT = 3.0
"""The network was trained on hard negatives, which a caller's box seldom is."""
REAR_LABEL_ERROR = 13.0
"""Degrees added to `LABEL_ERROR` for a rear head, whose labels come from body keypoints."""
REAR_ONSET = 0.3
"""That addition starts where the cosine between the nose and the camera falls below this."""
MAX_BOX_OFFSET, MAX_BOX_LOG_SCALE = 0.15, 0.17
"""A head is cropped again if its box is corrected by more than these, in box sizes."""
MIN_ROLL_MARGIN = 0.2
"""Keeps a steeply pitched head, whose vertical axis is foreshortened, from counting as rolled."""
ROLL_RAMP_WIDTH = 0.3
"""Beyond that margin, a turned crop's rotation takes over across this: 12 degrees of roll.

The two crops disagree by degrees, so a switch would make a still head appear to shake.
"""

# A larger batch's feature maps would leave the processor's cache.
_BATCH_SIZE = 16
# The fraction of the network's own error that varies from frame to frame.
_MEASUREMENT_FRACTION = 0.25


class PoseNetworkOutput(NamedTuple):
    """The boxes ``(n, 4)`` that were cropped, and the network's columns (see `layout`) for each."""

    boxes: NDArray[np.float64]
    outputs: NDArray[np.float64]

    def take(self, index: NDArray[np.bool_] | NDArray[np.intp]) -> PoseNetworkOutput:
        """Return the rows that a NumPy index selects."""
        return PoseNetworkOutput(self.boxes[index], self.outputs[index])

    @property
    def head_logit(self) -> NDArray[np.float64]:
        """The log odds that each box holds a head, seen from any side."""
        return self.outputs[:, layout.HEAD_LOGIT_COLUMN]

    @property
    def corrected_boxes(self) -> NDArray[np.float64]:
        """The face box of the head in each crop."""
        boxes = []
        corrections = self.outputs[:, layout.BOX_COLUMNS].tolist()
        for (x, y, w, h), correction in zip(self.boxes.tolist(), corrections, strict=True):
            offset_x, offset_y, log_width, log_height = correction
            side = max(w, h)
            width, height = side * math.exp(log_width), side * math.exp(log_height)
            left = x + (w - width) / 2 + side * offset_x
            top = y + (h - height) / 2 + side * offset_y
            boxes.append((left, top, width, height))
        return np.array(boxes).reshape(-1, 4)


class NetworkModel(ABC):
    """A pose model whose outputs are the columns in `layout`."""

    box_style = BoxTransform()
    corrects_boxes = True

    def predict(self, image: Image, xywh: NDArray[np.float64]) -> Poses:
        """Estimate the pose in each box."""
        return decode_poses(self.run_with_correction(image, xywh).outputs)

    def run_with_correction(self, image: Image, xywh: NDArray[np.float64]) -> PoseNetworkOutput:
        """Return the outputs for each box, from a second crop where the first was unsuitable.

        A head is cropped again if its box is misplaced or in another style, such as round the
        whole head, or if it lies on its side or upside down.
        """
        output = self.run_on_boxes(image, xywh)
        rows = output.outputs.tolist()
        weights = list(map(_weigh_second_pass, rows))
        indices = [index for index, weight in enumerate(weights) if weight > 0]
        if indices and self.corrects_boxes:
            turns = [count_quarter_turns(rows[index]) for index in indices]
            second = self.run_on_boxes(image, output.corrected_boxes[indices], turns)
            for index, row, turn_count in zip(indices, second.outputs, turns, strict=True):
                for _ in range(turn_count):
                    row[:] = row[layout.QUARTER_TURN_ORDER,] * layout.QUARTER_TURN_SIGNS
                row[layout.BOX_COLUMNS] = _chain_corrections(
                    rows[index][layout.BOX_COLUMNS], row[layout.BOX_COLUMNS]
                )
                change = (output.outputs[index] - row)[layout.ROTATION_COLUMNS]
                row[layout.ROTATION_COLUMNS] += (1 - weights[index]) * change
                output.outputs[index] = row
        return output

    @abstractmethod
    def run_on_boxes(
        self, image: Image, xywh: NDArray[np.float64], quarter_turns: Sequence[int] = ()
    ) -> PoseNetworkOutput:
        """Return the outputs for each box's crop, turned anticlockwise by its `quarter_turns`."""


class Network(NetworkModel):
    """One of headwise's ONNX pose networks.

    Parameters
    ----------
    graph : path or bytes
        A bundled file, or the copy of one that a trained model carries.
    threads : int
        The maximum number of cores that a call uses.
    averages_mirror : bool
        Whether `run_on_boxes` averages the outputs for each crop and for its mirror image.

    Attributes
    ----------
    graph : bytes
    crop : CropSpec
        How the graph's input is cut from an image.
    """

    def __init__(
        self, graph: Path | bytes = FACE_NETWORK, threads: int = 1, averages_mirror: bool = False
    ) -> None:
        self.graph = graph.read_bytes() if isinstance(graph, Path) else graph
        self.averages_mirror = averages_mirror
        self._threads = threads
        self._session = open_session(self.graph, threads)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.has_quaternion_layout = layout.CROP_SCALE_KEY not in metadata
        self.corrects_boxes = not self.has_quaternion_layout
        scale = float(metadata.get(layout.CROP_SCALE_KEY, releases.QUATERNION_CROP_SCALE))
        self.crop = CropSpec(self._session.get_inputs()[0].shape[-1], scale)

    def __reduce__(self) -> tuple[type, tuple[bytes, int, bool]]:
        # An ONNX Runtime session cannot be pickled.
        return Network, (self.graph, self._threads, self.averages_mirror)

    def run_on_boxes(
        self, image: Image, xywh: NDArray[np.float64], quarter_turns: Sequence[int] = ()
    ) -> PoseNetworkOutput:
        """Return the outputs for each box's crop, turned anticlockwise by its `quarter_turns`."""
        if not len(xywh):
            return PoseNetworkOutput(xywh, np.empty((0, layout.POSE_OUTPUT_COUNT)))
        crops = crop_faces(image, xywh, self.crop)
        for index, turn_count in enumerate(quarter_turns):
            crops[index] = np.rot90(crops[index], turn_count)
        if self.averages_mirror:
            crops = np.concatenate([crops, crops[:, :, ::-1]])
        outputs = self.run_on_crops(crops, ["outputs"])[0].astype(np.float64)
        if self.averages_mirror:
            outputs = (outputs[: len(xywh)] + outputs[len(xywh) :] * layout.MIRROR_SIGNS) / 2
        return PoseNetworkOutput(xywh, outputs)

    def run_on_mirrored_crops(self, image: Image, xywh: NDArray[np.float64]) -> PoseNetworkOutput:
        """Return a second estimate for each box, from the mirror image of its crop."""
        if not len(xywh):
            return self.run_on_boxes(image, xywh)
        crops = crop_faces(image, xywh, self.crop)[:, :, ::-1]
        (outputs,) = self.run_on_crops(crops, ["outputs"])
        return PoseNetworkOutput(xywh, outputs.astype(np.float64) * layout.MIRROR_SIGNS)

    def extract_feature_maps(self, crops: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Return the flattened output of the last convolution, for crops cut by `crop`."""
        return self.run_on_crops(crops, ["outputs", "features"])[1]

    def run_on_crops(self, crops: NDArray[np.uint8], names: list[str]) -> list[NDArray[np.float32]]:
        """Return the named graph outputs: `outputs`, which comes first, and perhaps `features`."""
        if len(crops) > _BATCH_SIZE:
            batches = np.split(crops, range(_BATCH_SIZE, len(crops), _BATCH_SIZE))
            results = [self.run_on_crops(batch, names) for batch in batches]
            return [np.concatenate(chunks) for chunks in zip(*results, strict=True)]
        outputs, *others = self._session.run(names, {"crops": crops[:, None]})
        if self.has_quaternion_layout:
            outputs = releases.convert_quaternion_outputs(outputs)
        return [outputs, *others]


def decode_poses(outputs: NDArray[np.floating]) -> Poses:
    """Convert a pose network's columns to angles and their expected errors."""
    # For a few heads, Python floats are several times as fast as NumPy calls.
    values = np.array(list(map(_decode_pose, outputs.tolist()))).reshape(-1, 5)
    return Poses(values[:, :3], values[:, 3], values[:, 4])


def _decode_pose(row: list[float]) -> tuple[float, float, float, float, float]:
    ax, ay, az, bx, by, bz = row[layout.ROTATION_COLUMNS]
    a_norm, b_norm = math.hypot(ax, ay, az), math.hypot(bx, by, bz)
    ax, ay, az, bx, by, bz = (
        *(ax / a_norm, ay / a_norm, az / a_norm),
        *(bx / b_norm, by / b_norm, bz / b_norm),
    )
    # The z axis is normal to both columns. The x and y axes lie symmetrically about their bisector.
    zx, zy, zz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
    bisector_y = (ay + by) * math.hypot(ax - bx, ay - by, az - bz)
    difference_y = (ay - by) * math.hypot(ax + bx, ay + by, az + bz)
    yaw = math.atan2(zx, zz)
    pitch = math.atan2(zy, math.hypot(zx, zz))
    roll = math.atan2(bisector_y + difference_y, bisector_y - difference_y)

    own_error = math.exp(row[layout.LOG_ERROR_COLUMN])
    no_head = (1 - math.tanh((row[layout.HEAD_LOGIT_COLUMN] + HEAD_PRIOR_LOGIT) / 2)) / 2
    rear_fraction = min(max(REAR_ONSET - math.cos(yaw) * math.cos(pitch), 0), 1)
    uncertainty = math.hypot(
        own_error + ERROR_WITHOUT_HEAD * no_head, LABEL_ERROR + REAR_LABEL_ERROR * rear_fraction
    )
    degrees = math.degrees(yaw), math.degrees(pitch), math.degrees(roll)
    return *degrees, uncertainty, _MEASUREMENT_FRACTION * own_error


def count_quarter_turns(row: list[float]) -> int:
    """Return the anticlockwise quarter turns, from 0 to 3, that bring a row's head upright."""
    down_x, down_y, _ = row[layout.ROTATION_COLUMNS][3:]
    if abs(down_x) > abs(down_y) + MIN_ROLL_MARGIN:
        return 1 if down_x < 0 else 3
    return 2 if down_y < -MIN_ROLL_MARGIN else 0


def _chain_corrections(first: list[float], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the box correction that equals `first` followed by `second`."""
    log_size = max(first[2:])
    return np.append(first[:2] + math.exp(log_size) * second[:2], log_size + second[2:])


def _weigh_second_pass(row: list[float]) -> float:
    """Return the weight, from 0 to 1, of a second crop's rotation against that in `row`."""
    if row[layout.HEAD_LOGIT_COLUMN] <= -HEAD_PRIOR_LOGIT:
        return 0
    offset_x, offset_y, log_width, log_height = row[layout.BOX_COLUMNS]
    is_far = max(abs(offset_x), abs(offset_y)) > MAX_BOX_OFFSET
    if is_far or abs(max(log_width, log_height)) > MAX_BOX_LOG_SCALE:
        return 1
    down_x, down_y, _ = row[layout.ROTATION_COLUMNS][3:]
    excess = max(abs(down_x) - max(down_y, 0), -down_y) - MIN_ROLL_MARGIN
    return min(excess / ROLL_RAMP_WIDTH, 1) if count_quarter_turns(row) else 0
