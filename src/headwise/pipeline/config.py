"""The settings of a run, validated once and picklable for worker processes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from headwise.checks import check_choice, check_integer, check_number
from headwise.detection import DETECTORS, DetectorChoice
from headwise.errors import UsageError
from headwise.estimator import Estimator
from headwise.geometry.calibration import Calibration
from headwise.geometry.calibration_files import read_calibration
from headwise.geometry.region import Region, parse_region
from headwise.io.frames import FrameRange, check_rotation
from headwise.io.sources import Source
from headwise.models import BUNDLED, ModelChoice

type PathArgument = str | os.PathLike[str]

_TABLE_SUFFIXES = {"csv": (".csv",), "jsonl": (".jsonl", ".ndjson"), "openface": (".csv",)}
# A name without a suffix, or a .txt file, makes no claim about its format.
_TEXT_SUFFIXES = (".txt", "")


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
    region: Region | None = None
    zero: Zero = Zero()  # noqa: RUF009  # Immutable.
    frame_range: FrameRange = FrameRange()  # noqa: RUF009

    def __post_init__(self) -> None:
        check_rotation(self.rotate)

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """Parse the options of `headwise.estimate` or of its command, and ignore other keys."""
        parsed = {
            "region": parse_region(options["region"]),
            "zero": parse_zero(options["zero"]),
            "frame_range": FrameRange(options["start"], options["end"], options["stride"]),
        }
        return cls(**{field.name: {**options, **parsed}[field.name] for field in fields(cls)})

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
            region=self.region,
        )

    def get_rotation(self, source: Source) -> int:
        """Return the `rotate` that the source's table rows refer to, or else the run's."""
        row_rotation = source.rows[0].rotate if source.rows else None
        return self.rotate if row_rotation is None else row_rotation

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
    source_name : str, optional
        The table's `source` cell, in place of the path of the run's only source.
    overlay : path-like, optional
        An image or video with the heads drawn on it, or a directory for one per source.
    anonymize : bool
        Whether the overlay is drawn on frames in which nobody can be recognised.
    crops : path-like, optional
        A directory for an image of each head.
    plot, summary : path-like, optional
        A figure of the angles over time, and a table of the time spent facing each direction.
    events : path-like, optional
        A table of the events that the run's `event_detector` finds.
    opentrack : str, optional
        The ``host:port`` that receives one person's pose.
    overwrite : bool
        Whether existing files may be replaced.
    resume : bool
        Whether to continue from the table's partial file.
    """

    table: PathArgument | None = None
    table_format: str | None = None
    source_name: str | None = None
    overlay: PathArgument | None = None
    anonymize: bool = False
    crops: PathArgument | None = None
    plot: PathArgument | None = None
    summary: PathArgument | None = None
    events: PathArgument | None = None
    opentrack: str | None = None
    overwrite: bool = False
    resume: bool = False

    def __post_init__(self) -> None:
        for field in ("table", "overlay", "crops", "plot", "summary", "events"):
            value = getattr(self, field)
            if not isinstance(value, str | os.PathLike | None):
                raise UsageError(f"{field} must be a path, got {value!r}")
        self.get_table_format()
        if self.anonymize and self.crops is not None:
            raise UsageError("--anonymize cannot be combined with --crops, which saves faces")
        if self.anonymize and self.overlay is None:
            raise UsageError("--anonymize applies to the overlay: pass --overlay")
        if self.resume and self.table_path is None:
            raise UsageError("--resume needs the table's file: pass -o")
        if self.resume and self.whole_run_options:
            options = " and ".join(self.whole_run_options)
            raise UsageError(f"omit {options} with --resume: those outputs need a whole run")

    @property
    def whole_run_options(self) -> list[str]:
        """The requested outputs that cannot be resumed, as command options."""
        return [f"--{name}" for name in ("plot", "summary", "events") if getattr(self, name)]

    @property
    def table_path(self) -> Path | None:
        """The table's file, or None if the table is not written to a file."""
        return None if self.table is None or str(self.table) == "-" else Path(self.table)

    def get_table_format(self) -> str:
        """Return `table_format`, or else the format that the table's suffix implies.

        Raises
        ------
        UsageError
            If the format is unknown, or the suffix does not fit it.
        """
        path = self.table_path
        suffix = path.suffix.lower() if path else ""
        name = self.table_format or ("jsonl" if suffix in _TABLE_SUFFIXES["jsonl"] else "csv")
        suffixes = _TABLE_SUFFIXES[check_choice("format", name, _TABLE_SUFFIXES)]
        if suffix in suffixes + _TEXT_SUFFIXES:
            return name
        if self.table_format:
            raise UsageError(f"a table in {name} format must end in {suffixes[0]}", path=path)
        reason = "the table must end in .csv or .jsonl; --overlay writes images and videos"
        raise UsageError(reason, path=path)


@dataclass(frozen=True)
class ExecutorConfig:
    """Where the sources are processed: in `jobs` local processes, or on a Dask `cluster`."""

    jobs: int = 1
    cluster: str | None = None

    def __post_init__(self) -> None:
        check_integer("jobs", self.jobs, 1)
