"""The records that pass between packages: detections, poses, heads and frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headwise.geometry.rotations import angles_to_rotation, quaternions_to_rotation

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

NO_TRACK = -1
"""The `track_id` of a head that belongs to no track."""

# The quaternion that maps REP-155's face frame (x out of the face, z up) to head coordinates.
_ROS_FACE_FRAME = (0.5, 0.5, -0.5, 0.5)


class Poses(NamedTuple):
    """A model's estimates for `n` boxes, in degrees.

    Attributes
    ----------
    angles : ndarray, shape (n, 3)
        Yaw, pitch and roll.
    uncertainty : ndarray, shape (n,)
        The expected rotation error.
    measurement_std : ndarray, shape (n,)
        The part of that error that varies between frames, which smoothing removes.
    """

    angles: NDArray[np.float64]
    uncertainty: NDArray[np.float64]
    measurement_std: NDArray[np.float64]

    def take(self, index: Any) -> Poses:
        """Return the poses that a NumPy index selects."""
        return Poses(self.angles[index], self.uncertainty[index], self.measurement_std[index])


class Detections(NamedTuple):
    """The `n` faces that a detector found, or that a caller supplied.

    Attributes
    ----------
    xywh : ndarray, shape (n, 4)
        Face boxes, from hairline to chin.
    score : ndarray, shape (n,)
        The confidence, from 0 to 1, or NaN if it is unknown.
    poses : Poses or None
        The pose in each box, if a pose model has already been run on it.
    """

    xywh: NDArray[np.float64]
    score: NDArray[np.float64]
    poses: Poses | None = None

    def take(self, index: Any) -> Detections:
        """Return the detections that a NumPy index selects."""
        poses = None if self.poses is None else self.poses.take(index)
        return Detections(self.xywh[index], self.score[index], poses)


NO_POSES = Poses(np.empty((0, 3)), np.empty(0), np.empty(0))
NO_DETECTIONS = Detections(np.empty((0, 4)), np.empty(0))


def concatenate_detections(groups: Sequence[Detections]) -> Detections:
    """Concatenate `groups` in order. The result has poses if every non-empty group has."""
    groups = [group for group in groups if len(group.score)]
    if not groups:
        return NO_DETECTIONS
    xywh, scores, poses = zip(*groups, strict=True)
    if any(group_poses is None for group_poses in poses):
        return Detections(np.concatenate(xywh), np.concatenate(scores))
    all_poses = Poses(*map(np.concatenate, zip(*poses, strict=True)))
    return Detections(np.concatenate(xywh), np.concatenate(scores), all_poses)


@dataclass(frozen=True, slots=True, eq=False)
class Heads:
    """The heads in one image, as parallel arrays.

    Indexing follows NumPy: a slice, mask or list selects heads, and an integer gives one head,
    whose fields have lost their first axis. So ``for head in heads: print(head.yaw)`` prints
    numbers.

    Attributes
    ----------
    xywh : ndarray, shape (n, 4)
        Face boxes in pixels: left, top, width, height.
    score : ndarray, shape (n,)
        The detector's confidence, from 0 to 1; NaN for a box supplied without one.
    angles : ndarray, shape (n, 3)
        Yaw, pitch and roll in degrees.
    uncertainty : ndarray, shape (n,)
        The expected rotation error in degrees.
    track_id : ndarray, shape (n,)
        The same number for the same person throughout a video; -1 in a still image.
    position : ndarray, shape (n, 3)
        Millimetres right, down and away from the lens; NaN without `fov` or `camera`.
    """

    xywh: NDArray[np.float64]
    score: NDArray[np.float64]
    angles: NDArray[np.float64]
    uncertainty: NDArray[np.float64]
    track_id: NDArray[np.int64]
    position: NDArray[np.float64]

    @classmethod
    def from_detections(
        cls,
        detections: Detections,
        angles: NDArray[np.float64],
        uncertainty: NDArray[np.float64],
        track_id: ArrayLike | None = None,
    ) -> Self:
        """Create heads that have no position, and no track unless `track_id` is given."""
        # This runs on every call, and `empty` with `fill` takes a third of the time of `full`.
        position = np.empty((len(angles), 3))
        position.fill(np.nan)
        track_ids = np.empty(len(angles), np.int64)
        track_ids[:] = NO_TRACK if track_id is None else track_id
        return cls(detections.xywh, detections.score, angles, uncertainty, track_ids, position)

    @classmethod
    def empty(cls) -> Self:
        """Create a record with no heads."""
        return cls.from_detections(NO_DETECTIONS, NO_POSES.angles, NO_POSES.uncertainty)

    @classmethod
    def concatenate(cls, groups: Sequence[Self]) -> Self:
        """Concatenate several records in order."""
        columns = zip(*(group._get_columns() for group in (cls.empty(), *groups)), strict=True)
        return cls(*map(np.concatenate, columns))

    @property
    def yaw(self) -> NDArray[np.float64]:
        """Degrees from -180 to 180; positive when the nose points to the image's left."""
        return self.angles.T[0]

    @property
    def pitch(self) -> NDArray[np.float64]:
        """Degrees from -90 to 90; positive when the nose points up."""
        return self.angles.T[1]

    @property
    def roll(self) -> NDArray[np.float64]:
        """Degrees from -180 to 180; positive when the head tilts clockwise in the image."""
        return self.angles.T[2]

    @property
    def rotation(self) -> Rotation:
        """The rotations from head to camera coordinates, for matrices and quaternions."""
        return angles_to_rotation(self.angles)

    @property
    def ros_quaternion(self) -> NDArray[np.float64]:
        """x, y, z, w of REP-155's face frame (x out of the face, z up) in the optical frame."""
        return (self.rotation * quaternions_to_rotation(_ROS_FACE_FRAME)).as_quat(canonical=True)

    def largest(self) -> Self:
        """Return a record of only the head with the tallest box; it is empty if this one is."""
        return self if len(self) < 2 else self[[self.xywh[:, 3].argmax()]]

    def __len__(self) -> int:
        return np.size(self.score)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(column[index] for column in self._get_columns()))

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(len(self)))

    def _get_columns(self) -> tuple[Any, ...]:
        return self.xywh, self.score, self.angles, self.uncertainty, self.track_id, self.position


class Frame(NamedTuple):
    """One still image, or one frame of a video, with its heads.

    Attributes
    ----------
    source : str
        The file, URL or camera number.
    index : int
        The frame's index in its source, counted from 0 whichever frames were skipped.
    time_s : float or None
        Seconds from the start of the recording; None for a still image.
    heads : Heads
    crops : tuple of str
        The path of each head's saved image, in a run that saves them.
    unix_time_s : float or None
        The wall-clock time at which a live frame arrived, in seconds since 1970.
    zero : tuple of float or None
        The yaw, pitch and roll that the angles are relative to, in a run with `zero`.
    rotate : int
        The degrees by which the image was rotated clockwise. Boxes refer to the rotated image.
    """

    source: str
    index: int  # type: ignore[assignment]
    time_s: float | None
    heads: Heads
    crops: tuple[str, ...] = ()
    unix_time_s: float | None = None
    zero: tuple[float, ...] | None = None
    rotate: int = 0
