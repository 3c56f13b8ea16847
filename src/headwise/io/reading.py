"""Read the frames of any source.

The video modules are imported on demand, so that a run on images does not load FFmpeg.
"""

import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import closing

from headwise.errors import MediaError
from headwise.io.frames import DecodedFrame, FrameRange
from headwise.io.images import read_image_size, read_pages
from headwise.io.live import iter_latest_frames, read_camera_frames
from headwise.io.sources import Source, SourceKind

type ErrorHandler = Callable[[MediaError], object]


def read_frames(
    source: Source,
    frame_range: FrameRange,
    colour: bool,
    threads: int = 1,
    *,
    rotate: int = 0,
    on_error: ErrorHandler | None = None,
    camera_size: tuple[int, int] | None = None,
) -> Generator[DecodedFrame]:
    """Yield an image's pages, or the frames of a video, camera or stream.

    A live source drops the frames that the caller is too slow to take.

    Parameters
    ----------
    source : Source
    frame_range : FrameRange
        It does not apply to images.
    colour : bool
        Whether to yield RGB instead of grey.
    threads : int
        The maximum number of decoding threads.
    rotate : {0, 90, 180, 270}
        Degrees clockwise, applied after the source's own orientation.
    on_error : callable, optional
        Called from a background thread with each dropout of a live stream. Without it, dropouts
        are raised after the last frame.
    camera_size : (int, int), optional
        The width and height to request from a camera, in place of its default mode.

    Raises
    ------
    MediaError
        If the source cannot be opened or, after its last readable frame, if frames were lost.
    """
    dropouts: list[MediaError] = []
    if source.kind is SourceKind.IMAGE:
        frames = read_pages(source.name, colour)
    elif source.kind is SourceKind.CAMERA:
        frames = read_camera_frames(int(source.address), frame_range, colour, camera_size)
    else:
        frames = _read_video(source, frame_range, colour, threads, on_error or dropouts.append)
    try:
        with closing(frames):
            for frame in frames:
                yield frame.rotate(rotate)
    except MediaError as error:
        if not dropouts:
            raise
        dropouts.append(error)
    if dropouts:
        raise MediaError("; ".join(error.reason for error in dropouts), path=source.name)


def read_indexed_frames(
    source: Source, indices: Iterable[int], colour: bool, threads: int = 1, *, rotate: int = 0
) -> Generator[DecodedFrame]:
    """Yield the frames or pages with the given `indices`, once each, in the file's order.

    The other parameters are those of `read_frames`.

    Raises
    ------
    MediaError
        If the source cannot be read, or lacks one of the frames.
    """
    remaining_indices, last_index = set(indices), 0
    with closing(read_frames(source, FrameRange(), colour, threads)) as frames:
        for frame in frames:
            last_index = frame.index
            if frame.index in remaining_indices:
                remaining_indices.remove(frame.index)
                yield frame.rotate(rotate)
            if not remaining_indices:
                return
    reason = f"there is no frame {min(remaining_indices)}; the last is frame {last_index}"
    raise MediaError(reason, path=source.name)


def read_frames_at(
    source: Source, times_s: Iterable[float], colour: bool = True
) -> Generator[DecodedFrame]:
    """Yield a video file's first frame at or after each time, in order of time.

    Only the frames from the key frame before each time are decoded. A time after the end of the
    video yields nothing.

    Raises
    ------
    MediaError
        If the file cannot be opened.
    """
    from headwise.io.video.recording import Video

    with Video(source.name) as video:
        yield from video.iter_frames_at(times_s, colour)


def read_duration_s(source: Source, frame_range: FrameRange) -> float | None:
    """Return how long `frame_range` lasts in a video file, or None if that is unknown."""
    if source.kind is not SourceKind.VIDEO:
        return None
    from headwise.io.video.recording import Video

    try:
        with Video(source.name) as video:
            duration_s = video.duration_s
    except MediaError:
        return None
    return duration_s and min(duration_s, frame_range.end) - frame_range.start


def read_frame_size(source: Source) -> tuple[int, int]:
    """Return the width and height that a file's frames need in memory, from its headers.

    Raises
    ------
    MediaError
        If the file cannot be opened.
    """
    if source.kind is SourceKind.IMAGE:
        return read_image_size(source.name)
    from headwise.io.video.recording import Video

    with Video(source.name) as video:
        pixel_aspect_ratio = max(float(video.stream.sample_aspect_ratio or 1), 1)
        return round(video.decoder.width * pixel_aspect_ratio), video.decoder.height


def _read_video(
    source: Source, frame_range: FrameRange, colour: bool, threads: int, on_error: ErrorHandler
) -> Generator[DecodedFrame]:
    from headwise.io.video.recording import Video
    from headwise.io.video.streams import StreamReader

    video = Video(source.name, threads, source.address or None)
    if source.kind is SourceKind.STREAM and video.is_live:
        # The background thread owns the connection from here on, and closes it.
        stop_event = threading.Event()
        reader = StreamReader(source.address, frame_range, colour, on_error, stop_event)
        yield from iter_latest_frames(reader.iter_frames(video), stop_event)
        return
    with video:
        yield from video.iter_frames(frame_range, colour)
