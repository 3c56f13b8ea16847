"""The settings of a run, validated once and picklable for worker processes."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from headwise.checks import check_choice, check_integer, check_number
from headwise.detection import DETECTORS, DetectorChoice
from headwise.errors import UsageError
from headwise.estimator import Estimator
from headwise.geometry.calibration import Calibration
from headwise.geometry.calibration_files import read_calibration
from headwise.io.frames import FrameRange
from headwise.models import BUNDLED, ModelChoice

type PathArgument = str | os.PathLike[str]

ROTATIONS = (0, 90, 180, 270)
TABLE_FORMATS = ("csv", "jsonl", "openface")


class Zero(NamedTuple):
    """The pose to report as straight ahead: a time in each video, or three angles, or neither."""

    time_s: float | None = None
    angles: tuple[float, ...] | None = None


def parse_zero(value: Any) -> Zero:
    """Parse the `zero` setting.

    Parameters
    ----------
    value : None, float, sequence of float or str
        Seconds, or yaw, pitch and roll in degrees. Text separates the angles with commas.

    Returns
    -------
    Zero

    Raises
    ------
    UsageError
        If `value` is neither a non-negative time nor three finite angles.
    """
    if value is None:
        return Zero()
    try:
        if isinstance(value, str):
            items = value.split(",")
        else:
            items = list(value) if np.iterable(value) else [value]
        numbers = [float(item) for item in items]
    except TypeError, ValueError:
        numbers = []
    if len(numbers) == 1:
        return Zero(time_s=check_number("zero", numbers[0], 0))
    if len(numbers) == 3:
        return Zero(angles=tuple(check_number("zero", angle, -360, 360) for angle in numbers))
    raise UsageError(
        f"zero must be seconds, such as 2.5, or three angles, such as 0,-15,0; got {value!r}"
    )


def parse_frame_range(start: float, end: float | None, stride: int) -> FrameRange:
    """Return the frames to process; raise `UsageError` if the settings select none."""
    start = check_number("start", start, 0)
    end = math.inf if end is None or end == math.inf else check_number("end", end, 0)
    if end <= start:
        raise UsageError(f"start must be before end, got {start:g} and {end:g}")
    return FrameRange(start, end, check_integer("stride", stride, 1))


@dataclass(frozen=True)
class PipelineConfig:
    """How frames are turned into heads. `headwise.estimate` describes the fields."""

    model: ModelChoice = "default"
    detector: DetectorChoice = "default"
    threads: int = 1
    smooth: bool = True
    min_face: float | None = None
    min_score: float | None = None
    fov: float | None = None
    camera: PathArgument | Calibration | None = None
    rotate: int = 0
    zero: Zero = Zero()  # noqa: RUF009  # Immutable.
    frame_range: FrameRange = FrameRange()  # noqa: RUF009

    def __post_init__(self) -> None:
        if self.rotate not in ROTATIONS:
            raise UsageError(f"rotate must be 0, 90, 180 or 270 degrees, got {self.rotate!r}")

    def create_estimator(self) -> Estimator:
        """Load the model and the detector.

        Raises
        ------
        InputError, ModelError
            If a setting is invalid, or a model, detector or calibration file cannot be loaded.
        """
        camera = self.camera
        if isinstance(camera, str | os.PathLike):
            camera = read_calibration(camera)
        return Estimator(
            self.model,
            self.detector,
            self.threads,
            min_face=self.min_face,
            min_score=self.min_score,
            fov=self.fov,
            # A calibration describes the sensor's frames, before they are rotated.
            camera=None if camera is None else camera.rotate(self.rotate),
            zero=self.zero.angles,
        )

    def get_input_paths(self) -> dict[str, Path]:
        """Return the settings that name a file, by field name."""
        builtin_names = {"model": BUNDLED, "detector": DETECTORS, "camera": ()}
        return {
            field: Path(value)
            for field, names in builtin_names.items()
            if isinstance(value := getattr(self, field), str | os.PathLike) and value not in names
        }

    def with_absolute_paths(self) -> Self:
        """Return a copy for a worker that has another working directory."""
        paths: dict[str, Any] = self.get_input_paths()
        return replace(self, **{field: path.absolute() for field, path in paths.items()})


@dataclass(frozen=True)
class OutputConfig:
    """What a run writes.

    Attributes
    ----------
    table : path-like, optional
        The table's file, or "-" for standard output.
    table_format : {"csv", "jsonl", "openface"}, optional
        By default, the format that the table's suffix implies.
    overlay : path-like, optional
        An image or video with the heads drawn on it, or a directory for one per source.
    crops : path-like, optional
        A directory for an image of each head.
    plot, summary : path-like, optional
        A figure of the angles over time, and a table of the time spent facing each direction.
    opentrack : str, optional
        The ``host:port`` that receives one person's pose.
    overwrite : bool
        Whether existing files may be replaced.
    resume : bool
        Whether to continue from the table's partial file.
    """

    table: PathArgument | None = None
    table_format: str | None = None
    overlay: PathArgument | None = None
    crops: PathArgument | None = None
    plot: PathArgument | None = None
    summary: PathArgument | None = None
    opentrack: str | None = None
    overwrite: bool = False
    resume: bool = False

    def __post_init__(self) -> None:
        for field in ("table", "overlay", "crops", "plot", "summary"):
            value = getattr(self, field)
            if not isinstance(value, str | os.PathLike | None):
                raise UsageError(f"{field} must be a path, got {value!r}")
        if self.table_format is not None:
            check_choice("format", self.table_format, TABLE_FORMATS)
        if self.resume and self.table_path is None:
            raise UsageError("--resume needs the table's file: pass -o")
        if self.resume and (self.plot or self.summary):
            raise UsageError("--plot and --summary need a whole run; omit them with --resume")

    @property
    def table_path(self) -> Path | None:
        """The table's file, or None if the table is not written to a file."""
        return None if self.table is None or str(self.table) == "-" else Path(self.table)


@dataclass(frozen=True)
class ExecutorConfig:
    """Where the sources are processed: in `jobs` local processes, or on a Dask `cluster`."""

    jobs: int = 1
    cluster: str | None = None

    def __post_init__(self) -> None:
        check_integer("jobs", self.jobs, 1)
