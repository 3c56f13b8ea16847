"""Write a task's overlay and crops to partial files, which the run then commits.

A writer that fails records the error and stops writing, so that it never costs table rows.
"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import PIL.Image

from headwise.errors import MediaError
from headwise.files import create_partial_file, get_partial_path, translate_write_errors
from headwise.geometry import Heads
from headwise.geometry.crops import Image, crop_head
from headwise.io.frames import DecodedFrame
from headwise.pipeline.image_paths import VIDEO_CONTAINERS, get_crop_path, get_page_path
from headwise.pipeline.tasks import TaskReport

if TYPE_CHECKING:
    from headwise.export.overlay_video import OverlayVideo

_SAVE_OPTIONS = {"quality": 92, "compress_level": 1}


class OverlayWriter:
    """Writes drawn frames to one video, or each page of an image to its own file."""

    def __init__(self, path: Path, threads: int, report: TaskReport) -> None:
        self._path = path
        self._threads = threads
        self._report = report
        self._video: OverlayVideo | None = None
        self.has_failed = False

    def write(self, image: Image, frame_index: int, time_s: float | None) -> None:
        """Add one RGB frame."""
        try:
            if self._path.suffix.lower() in VIDEO_CONTAINERS:
                self._write_video_frame(image, time_s or 0.0)
            else:
                _stage_image(get_page_path(self._path, frame_index), image, self._report)
        except MediaError as error:
            self._abandon_overlay(error)

    def close(self) -> None:
        """Finish the video, which is playable even if its source ended early."""
        if self._video is None:
            return
        try:
            with translate_write_errors(self._path):
                self._video.close()
        except MediaError as error:
            self._abandon_overlay(error)
        else:
            self._report.staged_paths.append(self._path)

    def _write_video_frame(self, image: Image, time_s: float) -> None:
        if self._video is None:
            from headwise.export.overlay_video import OverlayVideo  # Images do not need FFmpeg.

            container_format = VIDEO_CONTAINERS[self._path.suffix.lower()]
            partial_path = create_partial_file(self._path)
            self._video = OverlayVideo(partial_path, container_format, self._threads)
        with translate_write_errors(self._path):
            self._video.write(image, time_s)

    def _abandon_overlay(self, error: MediaError) -> None:
        self.has_failed = True
        if self._video is not None:
            with suppress(OSError):
                self._video.close()
            self._video = None
            _discard_partial_file(self._path)
            error = MediaError(error.reason, path=self._path)
        self._report.errors.append(error)


class CropWriter:
    """Writes a JPEG of each head, at the resolution of its source."""

    def __init__(self, crop_prefix: Path, report: TaskReport) -> None:
        self._crop_prefix = crop_prefix
        self._report = report
        self._frame_index = -1
        self._head_count = 0
        self.has_failed = False

    def write(self, frame: DecodedFrame, heads: Heads) -> tuple[str, ...]:
        """Save the heads of one RGB frame, and return their paths; none after a failure."""
        # A table source gives the heads of one frame in several calls.
        if frame.index != self._frame_index:
            self._frame_index, self._head_count = frame.index, 0
        paths = []
        try:
            for xywh in heads.xywh.tolist():
                path = get_crop_path(self._crop_prefix, frame.index, self._head_count)
                _stage_image(path, crop_head(frame.pixels, xywh, frame.is_panorama), self._report)
                self._head_count += 1
                paths.append(str(path))
        except MediaError as error:
            self.has_failed = True
            self._report.errors.append(error)
            return ()
        return tuple(paths)


def _stage_image(path: Path, image: Image, report: TaskReport) -> None:
    try:
        with translate_write_errors(path):
            PIL.Image.fromarray(image).save(
                create_partial_file(path),
                PIL.Image.registered_extensions()[path.suffix.lower()],
                **_SAVE_OPTIONS,
            )
    except BaseException:
        _discard_partial_file(path)
        raise
    report.staged_paths.append(path)


def _discard_partial_file(path: Path) -> None:
    with suppress(OSError):
        get_partial_path(path).unlink()
