"""Turn one source into frames with heads."""

import copy
import dataclasses
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing

import numpy as np

from headwise.errors import HeadwiseError, InputError, MediaError
from headwise.estimator import Estimator
from headwise.export.drawing import draw_heads
from headwise.geometry import Camera, Frame, Heads, angles_from_rotation, angles_to_rotation
from headwise.geometry.crops import Image
from headwise.geometry.heads import NO_TRACK
from headwise.io.frames import DecodedFrame, FrameRange
from headwise.io.reading import read_frames, read_indexed_frames
from headwise.io.sources import Source, SourceKind
from headwise.pipeline.config import PipelineConfig
from headwise.pipeline.image_writers import CropWriter, OverlayWriter
from headwise.pipeline.tasks import Continuation, Task, TaskReport

# The zero pose is the mean over this interval, which averages out the noise of single frames.
_ZERO_DURATION_S = 0.3

type _Result = tuple[DecodedFrame, Heads]


class SourceProcessor:
    """Processes tasks one at a time with one loaded estimator."""

    def __init__(self, config: PipelineConfig, estimator: Estimator) -> None:
        self._config = config
        self._estimator = estimator

    def process(self, task: Task, report: TaskReport) -> Generator[Frame]:
        """Yield the task's frames, and record its failures and images in `report`."""
        try:
            with closing(self._iter_frames(task, report)) as frames:
                while True:
                    # The limit must not apply to the caller's code between two frames.
                    with self._estimator.thread_limit:
                        frame = next(frames, None)
                    if frame is None:
                        return
                    yield frame
        except HeadwiseError as error:
            error.path = error.path or task.source.name
            report.errors.append(error.with_traceback(None))

    def _iter_frames(self, task: Task, report: TaskReport) -> Generator[Frame]:
        estimator, (zero_time_s, zero) = self._estimator, self._config.zero
        rotate, calibration = self._config.get_rotation(task.source), estimator.camera.calibration
        if calibration is not None and rotate != self._config.rotate:
            estimator = copy.copy(estimator)
            calibration = calibration.rotate((rotate - self._config.rotate) % 360)
            estimator.camera = Camera(None, zero, calibration)
        if zero_time_s is not None:
            zero = self._measure_zero(task.source, estimator, zero_time_s)
            estimator = estimator.with_zero(zero)
        with closing(self._estimate_and_write(task, report, estimator)) as frames:
            for frame in frames:
                yield frame._replace(zero=zero, rotate=rotate)

    def _estimate_and_write(
        self, task: Task, report: TaskReport, estimator: Estimator
    ) -> Generator[Frame]:
        source = task.source
        writes_images = task.overlay_path is not None or task.crop_prefix is not None
        colour = estimator.detector.needs_colour or (writes_images and not source.is_file)
        # A file is decoded a second time in colour, so that writing images changes no angle.
        colour_frames = (
            None if colour or not writes_images else self._read_frames(source, True, None)
        )
        with closing(_ImageOutputs(task, report, estimator, self._config, colour_frames)) as images:
            decoded_frames = self._read_frames(source, colour, report)
            if source.rows:
                with closing(decoded_frames):
                    yield from _iter_row_frames(source, decoded_frames, estimator, images, report)
                return
            with closing(self._estimate_frames(source, decoded_frames, estimator)) as results:
                for decoded, heads in _continue_recording(results, task.continuation):
                    images.write_overlay(decoded, heads)
                    crops = images.write_crops(decoded, heads)
                    yield Frame(
                        source.name,
                        decoded.index,
                        decoded.time_s,
                        heads,
                        crops,
                        decoded.unix_time_s and round(decoded.unix_time_s, 3),
                    )

    def _read_frames(
        self,
        source: Source,
        colour: bool,
        report: TaskReport | None,
        frame_range: FrameRange | None = None,
    ) -> Generator[DecodedFrame]:
        """Yield the frames in `frame_range`; by default the source's rows', or the run's range."""
        config, calibration = self._config, self._estimator.camera.calibration
        rotate = config.get_rotation(source)
        if source.rows and frame_range is None:
            indices = {row.frame for row in source.rows}
            frames = read_indexed_frames(source, indices, colour, config.threads, rotate=rotate)
        else:
            frames = read_frames(
                source,
                frame_range or config.frame_range,
                colour,
                config.threads,
                rotate=rotate,
                on_error=None if report is None else report.errors.append,
                camera_size=calibration.sensor_size if calibration else None,
            )
        with closing(frames):
            for frame in frames:
                if report is not None:
                    report.image_shape = frame.pixels.shape[:2]
                yield frame

    def _estimate_frames(
        self, source: Source, decoded_frames: Generator[DecodedFrame], estimator: Estimator
    ) -> Generator[_Result]:
        with closing(decoded_frames):
            if source.kind is SourceKind.IMAGE:
                for decoded in decoded_frames:
                    yield decoded, _estimate_still(estimator, decoded)
                return
            from headwise.tracking import Tracker  # Images start faster without it.

            tracker = Tracker(estimator, self._config.smooth)
            for decoded in decoded_frames:
                yield decoded, tracker.update(decoded.pixels, decoded.time_s or 0.0)

    def _measure_zero(
        self, source: Source, estimator: Estimator, time_s: float
    ) -> tuple[float, ...]:
        """Return the mean angles of the largest head at `time_s`."""
        if source.kind is SourceKind.IMAGE:
            reason = "a photo has no time to take as zero; give three angles"
            raise InputError(reason, path=source.name)
        frame_range = FrameRange(time_s, time_s + _ZERO_DURATION_S)
        frames = self._read_frames(source, estimator.detector.needs_colour, None, frame_range)
        results = self._estimate_frames(source, frames, estimator)
        heads = Heads.concatenate([heads.largest() for _, heads in results])
        if not len(heads):
            raise InputError(f"no head is visible at {time_s:g} s to take as zero", source.name)
        first_track_angles = heads.angles[heads.track_id == heads.track_id[0]]
        angles = angles_from_rotation(angles_to_rotation(first_track_angles).mean())
        # The table's columns then hold exactly the zero that was applied.
        return tuple(round(angle, 2) + 0.0 for angle in angles.tolist())


class _ImageOutputs:
    """A task's overlay and crops. `colour_frames` is None if the frames given are in colour."""

    def __init__(
        self,
        task: Task,
        report: TaskReport,
        estimator: Estimator,
        config: PipelineConfig,
        colour_frames: Generator[DecodedFrame] | None,
    ) -> None:
        self._source_name = task.source.name
        self._estimator, self._anonymize = estimator, task.anonymize
        self._colour_frames = colour_frames
        self._colour_frame: DecodedFrame | None = None
        self._overlay = self._crops = None
        self._stack = ExitStack()
        if colour_frames is not None:
            self._stack.callback(colour_frames.close)
        if task.overlay_path is not None:
            self._overlay = OverlayWriter(task.overlay_path, config.threads, report)
            self._stack.callback(self._overlay.close)
        if task.crop_prefix is not None:
            self._crops = CropWriter(task.crop_prefix, report)

    def write_overlay(self, decoded: DecodedFrame, heads: Heads) -> None:
        if self._overlay is not None and not self._overlay.has_failed:
            image, camera = self._get_colour_image(decoded), self._estimator.camera
            image = draw_heads(
                image, heads, camera, anonymize=self._anonymize, region=self._estimator.region
            )
            self._overlay.write(image, decoded.index, decoded.time_s)

    def write_crops(self, decoded: DecodedFrame, heads: Heads) -> tuple[str, ...]:
        if self._crops is None or self._crops.has_failed or not len(heads):
            return ()
        return self._crops.write(decoded._replace(pixels=self._get_colour_image(decoded)), heads)

    def close(self) -> None:
        self._stack.close()

    def _get_colour_image(self, decoded: DecodedFrame) -> Image:
        if self._colour_frames is None:
            return decoded.pixels
        while self._colour_frame is None or self._colour_frame.index != decoded.index:
            self._colour_frame = next(self._colour_frames, None)
            if self._colour_frame is None:
                raise MediaError("the file changed while it was read", path=self._source_name)
        return self._colour_frame.pixels


def _estimate_still(
    estimator: Estimator, decoded: DecodedFrame, xywh: tuple[float, ...] | None = None
) -> Heads:
    estimate = estimator.estimate_panorama if decoded.is_panorama else estimator.estimate
    return estimate(decoded.pixels, xywh)


def _iter_row_frames(
    source: Source,
    decoded_frames: Iterator[DecodedFrame],
    estimator: Estimator,
    images: _ImageOutputs,
    report: TaskReport,
) -> Iterator[Frame]:
    """Yield one frame for each table row, in the table's order, decoding in the file's order."""
    row_indices_by_frame = defaultdict(list)
    for row_index, row in enumerate(source.rows):
        row_indices_by_frame[row.frame].append(row_index)
    ready_frames: dict[int, Frame] = {}
    next_row_index = 0
    try:
        for decoded in decoded_frames:
            all_heads = []
            for row_index in row_indices_by_frame[decoded.index]:
                row = source.rows[row_index]
                heads = _estimate_still(estimator, decoded, row.xywh)
                heads = estimator.select_in_region(heads, decoded.pixels.shape).largest()
                track_id = NO_TRACK if row.track_id is None else row.track_id
                heads = dataclasses.replace(heads, track_id=np.full(len(heads), track_id))
                all_heads.append(heads)
                crops = images.write_crops(decoded, heads)
                ready_frames[row_index] = Frame(
                    source.name, decoded.index, decoded.time_s, heads, crops
                )
            images.write_overlay(decoded, Heads.concatenate(all_heads))
            while next_row_index in ready_frames:
                report.row_indices.append(next_row_index)
                yield ready_frames.pop(next_row_index)
                next_row_index += 1
    except HeadwiseError as error:
        report.errors.append(error.with_traceback(None))
    # These rows come after one whose frame is missing.
    for row_index in sorted(ready_frames):
        report.row_indices.append(row_index)
        yield ready_frames[row_index]


def _continue_recording(
    results: Iterator[_Result], continuation: Continuation | None
) -> Iterator[_Result]:
    """Shift the frame numbers, times and track ids to follow those of an earlier recording."""
    if continuation is None:
        yield from results
        return
    time_offset_s = None
    for decoded, heads in results:
        time_s = decoded.time_s or 0.0
        if time_offset_s is None:
            # The minimum keeps time increasing if the clock was set back between the runs.
            pause_s = max((decoded.unix_time_s or 0.0) - continuation.unix_time_s, 0.001)
            time_offset_s = continuation.time_s + pause_s - time_s
        yield (
            decoded._replace(
                index=decoded.index + continuation.next_frame_index,
                time_s=round(time_s + time_offset_s, 6),
            ),
            dataclasses.replace(heads, track_id=heads.track_id + continuation.next_track_id),
        )
