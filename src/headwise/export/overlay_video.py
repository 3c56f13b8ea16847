"""An H.264 video that plays in a browser and keeps its source's timing."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import av.container
import cv2
import numpy as np

from headwise.errors import MediaError, format_cause
from headwise.geometry.crops import Image

_TIME_BASE = Fraction(1, 90_000)
# The duration of the frame in a video that has only one.
_DEFAULT_DURATION_TICKS = 3600
_COLORSPACE_BT_601 = 6
_ENCODER_OPTIONS = {"preset": "superfast", "crf": "23", "bf": "0"}


class OverlayVideo:
    """Encodes frames to a file, which is opened at the first frame and playable after `close`.

    Parameters
    ----------
    path : Path
    container_format : str
        FFmpeg's name for the container: "mp4", "mov" or "matroska".
    threads : int
        The number of encoder threads.
    """

    def __init__(self, path: Path, container_format: str, threads: int = 1) -> None:
        self._path = path
        self._container_format = container_format
        self._threads = threads
        self._container: av.container.OutputContainer | None = None
        self._start_s = 0.0
        self._ticks = 0
        self._duration_ticks = _DEFAULT_DURATION_TICKS

    def write(self, rgb: Image, time_s: float) -> None:
        """Encode one frame. A frame of another size is scaled to that of the first.

        Raises
        ------
        MediaError
            If the file cannot be written.
        """
        # 4:2:0 chroma subsampling, which browsers require, needs even dimensions.
        height, width = rgb.shape[:2]
        even = cv2.copyMakeBorder(rgb, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        frame = av.VideoFrame.from_ndarray(np.asarray(even, np.uint8), format="rgb24")
        with self._translate_errors():
            if self._container is None:
                self._container, self._start_s = self._open_container(frame), time_s
            else:
                ticks = round((time_s - self._start_s) / _TIME_BASE)
                self._duration_ticks = max(ticks - self._ticks, 1)
                self._ticks += self._duration_ticks
            frame.pts, frame.time_base = self._ticks, _TIME_BASE
            self._encode(self._container, frame)

    def close(self) -> None:
        """Flush the encoder and close the file.

        Raises
        ------
        MediaError
            If the file cannot be written.
        """
        container, self._container = self._container, None
        if container is not None:
            with self._translate_errors(), container:
                self._encode(container, None)

    def _open_container(self, frame: av.VideoFrame) -> av.container.OutputContainer:
        options = {} if self._container_format == "matroska" else {"movflags": "+faststart"}
        # The prefix stops FFmpeg from reading a colon in the name as a protocol.
        url = f"file:{self._path.absolute()}"
        container = av.open(url, "w", format=self._container_format, container_options=options)
        stream = container.add_stream("h264", options=_ENCODER_OPTIONS)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "yuv420p"
        encoder.colorspace, encoder.thread_count = _COLORSPACE_BT_601, self._threads
        stream.time_base = encoder.time_base = _TIME_BASE
        return container

    def _encode(self, container: av.container.OutputContainer, frame: av.VideoFrame | None) -> None:
        for packet in container.streams.video[0].encode(frame):
            # Only the last frame's duration is not implied by the next timestamp.
            packet.duration = self._duration_ticks
            container.mux(packet)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, OSError) as error:
            reason = f"cannot be written: {format_cause(error)}"
            raise MediaError(reason, path=self._path) from error
