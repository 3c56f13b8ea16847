"""Sources to poses: one file or many, on one core or a cluster."""

from collections.abc import Generator, Iterable, Sequence

from headwise.detection import DetectorChoice
from headwise.geometry import Frame
from headwise.geometry.calibration import Calibration
from headwise.models import ModelChoice
from headwise.pipeline.config import ExecutorConfig, OutputConfig, PathArgument, PipelineConfig
from headwise.pipeline.run import Run

__all__ = ["ExecutorConfig", "OutputConfig", "PipelineConfig", "Run", "estimate"]


def estimate(
    source: PathArgument | int | Iterable[PathArgument | int],
    *,
    model: ModelChoice = "default",
    detector: DetectorChoice = "default",
    threads: int = 1,
    smooth: bool = True,
    min_face: float | None = None,
    min_score: float | None = None,
    fov: float | None = None,
    camera: PathArgument | Calibration | None = None,
    rotate: int = 0,
    zero: float | Sequence[float] | str | None = None,
    region: Sequence[float] | str | None = None,
    start: float = 0.0,
    end: float | None = None,
    stride: int = 1,
    overlay: PathArgument | None = None,
    anonymize: bool = False,
    crops: PathArgument | None = None,
    overwrite: bool = False,
    jobs: int = 1,
    cluster: str | None = None,
) -> Generator[Frame]:
    """Estimate the head poses in photos, videos, cameras and streams, lazily and in order.

    Parameters
    ----------
    source : str, int or path-like, or an iterable of them
        A photo, video, directory, glob pattern, table of boxes, stream URL or camera number.
    model, detector, threads, min_face, min_score, fov, camera
        See `Estimator`. A calibration describes the frames before `rotate` is applied.
    smooth : bool
        Whether to filter a video's angles over time.
    rotate : {0, 90, 180, 270}
        Degrees by which each image is rotated clockwise first. Boxes refer to the rotated image.
    zero : float or sequence of float, optional
        The yaw, pitch and roll to report as straight ahead, or the time in each video at which
        the largest head faces straight ahead.
    region : sequence of float, optional
        The x, y, width and height of the rectangle whose heads are reported, in pixels of the
        rotated frame.
    start, end : float
        The seconds of each video to process, from `start` up to but not including `end`.
    stride : int
        Process one frame in this many.
    overlay : path-like, optional
        An image or video to write with the heads drawn on it; for several sources, a directory.
    anonymize : bool
        Whether `overlay` is drawn on frames in which nobody can be recognised. It excludes `crops`.
    crops : path-like, optional
        A directory that receives a JPEG of each head. ``Frame.crops`` holds their paths.
    overwrite : bool
        Whether `overlay` and `crops` may replace existing files. An input is never replaced.
    jobs : int
        The number of processes that share the files.
    cluster : str, optional
        The address of a Dask scheduler whose workers see the files at the same paths.

    Returns
    -------
    generator of Frame
        One for each photo or video frame, and one for each row of a table.

    Raises
    ------
    InputError, ModelError
        At the call, if a setting, the model or an output path is rejected.
    HeadwiseError
        After the last frame, if a source failed; `BatchError` if several did. One failure does
        not stop the other sources.
    """
    config = PipelineConfig.from_options(locals())
    outputs = OutputConfig(overlay=overlay, anonymize=anonymize, crops=crops, overwrite=overwrite)
    return Run(source, config, outputs, ExecutorConfig(jobs, cluster)).__iter__()
