"""Convert FFmpeg's frames to upright uint8 arrays with square pixels."""

import re
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from headwise.geometry.crops import Image
from headwise.io.frames import check_size, orient_image
from headwise.io.levels import (
    Levels,
    apply_levels,
    convert_to_uint8,
    get_nominal_levels,
    select_levels,
)
from headwise.io.video.container import VideoContainer

# The pixel formats whose first plane is luma, as bytes or little-endian 16-bit integers.
_LUMA_PLANE_FORMATS = re.compile(r"nv12|nv21|(gray|yuv[aj]?\d{3}p)(\d+le)?")
# A display matrix that is this close to a quarter turn or a flip is applied without resampling.
_MATRIX_TOLERANCE = 0.01


class FrameConverter:
    """Converts the frames of one video stream.

    Parameters
    ----------
    container : VideoContainer
    first_frame : av.VideoFrame
        The frame that supplies the display matrix.
    """

    def __init__(self, container: VideoContainer, first_frame: av.VideoFrame) -> None:
        self._name = container.name
        self._threads = container.threads
        self._reformatter = VideoReformatter()
        self._pixel_aspect_ratio = float(container.stream.sample_aspect_ratio or 1)
        self._display_matrix = _read_display_matrix(first_frame)

    def convert_frame(self, frame: av.VideoFrame, colour: bool) -> Image:
        """Return the frame as a player shows it: RGB if `colour` is true, and otherwise grey."""
        pixels = self._convert_to_rgb(frame) if colour else self._convert_to_grey(frame)
        width = max(round(frame.width * self._pixel_aspect_ratio), 1)
        if width != frame.width:
            check_size(self._name, width, frame.height)
            pixels = np.asarray(cv2.resize(pixels, (width, frame.height)))
        if self._display_matrix is None:
            return pixels
        return _apply_display_matrix(pixels, self._display_matrix)

    def _convert_to_grey(self, frame: av.VideoFrame) -> Image:
        return convert_to_uint8(*self._get_luma(frame))

    def _convert_to_rgb(self, frame: av.VideoFrame) -> Image:
        if _get_bit_depth(frame) > 8:
            luma, nominal = self._get_luma(frame)
            levels = select_levels(luma, nominal)
            if levels != nominal:
                # FFmpeg maps the nominal levels to the full 16-bit range.
                scale = 65535 / (nominal.white - nominal.black)
                rgb_levels = Levels(*(scale * (level - nominal.black) for level in levels))
                return apply_levels(self._reformat(frame, "rgb48le"), rgb_levels)
        return self._reformat(frame, "rgb24")

    def _get_luma(self, frame: av.VideoFrame) -> tuple[NDArray[Any], Levels]:
        """Return the luma samples, without a copy if possible, and their nominal levels."""
        format_name, bit_depth = frame.format.name, _get_bit_depth(frame)
        if not _LUMA_PLANE_FORMATS.fullmatch(format_name):
            if bit_depth > 8:
                return self._reformat(frame, "gray16le"), get_nominal_levels(16)
            return self._reformat(frame, "gray"), get_nominal_levels(8)
        plane = frame.planes[0]
        rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
        samples = rows.view("<u2") if bit_depth > 8 else rows
        # As in FFmpeg, YUV is limited-range unless it is tagged otherwise.
        is_full_range = frame.color_range == ColorRange.JPEG or format_name[:4] in ("gray", "yuvj")
        nominal = get_nominal_levels(bit_depth, limited_range=not is_full_range)
        return samples[: frame.height, : frame.width], nominal

    def _reformat(self, frame: av.VideoFrame, pixel_format: str) -> NDArray[Any]:
        converted = self._reformatter.reformat(
            frame, format=pixel_format, dst_color_range=ColorRange.JPEG, threads=self._threads
        )
        return converted.to_ndarray()


def _get_bit_depth(frame: av.VideoFrame) -> int:
    return frame.format.components[0].bits


def _read_display_matrix(frame: av.VideoFrame) -> NDArray[np.float64] | None:
    """Return the rotation or reflection that maps stored (x, y) to displayed (x, y), if any."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    if side_data is None:
        return None
    matrix = np.frombuffer(memoryview(side_data), np.int32).reshape(3, 3)[:2, :2].T
    # FFmpeg reports the matrix's scale as the pixel aspect ratio.
    scales = np.linalg.norm(matrix, axis=0)
    return matrix / scales if scales.all() else None


def _apply_display_matrix(pixels: Image, matrix: NDArray[np.float64]) -> Image:
    (x_from_x, x_from_y), (y_from_x, y_from_y) = matrix.tolist()
    if max(abs(x_from_y), abs(y_from_x)) < _MATRIX_TOLERANCE:
        return orient_image(pixels, False, x_from_x < 0, y_from_y < 0)
    if max(abs(x_from_x), abs(y_from_y)) < _MATRIX_TOLERANCE:
        return orient_image(pixels, True, x_from_y < 0, y_from_x < 0)
    # Like FFmpeg, rotate by other angles about the centre and keep the frame's size.
    height, width = pixels.shape[:2]
    centre = np.array([width - 1, height - 1]) / 2
    transform = np.column_stack([matrix, centre - matrix @ centre])
    return np.asarray(cv2.warpAffine(pixels, transform, (width, height)))
