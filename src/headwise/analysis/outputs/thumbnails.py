"""A small image of each track's head."""

import base64
import io
import logging
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from headwise.analysis.records import Track
from headwise.errors import HeadwiseError
from headwise.io.frames import rotate_image
from headwise.io.reading import read_frames_at
from headwise.io.sources import Source, SourceKind

_SIZE = 120
_SIDE_IN_FACE_HEIGHTS = 1.7

_logger = logging.getLogger(__name__)


def create_thumbnails(video: Path, tracks: Sequence[Track], rotate: int) -> dict[int, str]:
    """Return JPEG data URLs by track id, for as many of `tracks` as the video can provide."""
    boxed_tracks = [track for track in tracks if np.isfinite(track.thumbnail_xywh).all()]
    boxed_tracks.sort(key=lambda track: track.thumbnail_time_s)
    times_s = [track.thumbnail_time_s for track in boxed_tracks]
    thumbnails = {}
    try:
        with closing(read_frames_at(Source(str(video), SourceKind.VIDEO), times_s)) as frames:
            for track, frame in zip(boxed_tracks, frames, strict=False):
                thumbnails[track.track_id] = _encode_head(rotate_image(frame.pixels, rotate), track)
    except HeadwiseError as error:
        _logger.warning("thumbnails are missing from the report: %s", error)
    return thumbnails


def _encode_head(pixels: np.ndarray, track: Track) -> str:
    x, y, width, height = track.thumbnail_xywh
    side = min(_SIDE_IN_FACE_HEIGHTS * height, max(pixels.shape))
    left, top = x + (width - side) / 2, y + (height - side) / 2
    crop = Image.fromarray(pixels).crop((left, top, left + side + 1, top + side + 1))
    buffer = io.BytesIO()
    crop.resize((_SIZE, _SIZE), Image.Resampling.LANCZOS).save(buffer, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
