"""A small image of each track's head."""

import base64
import io
import logging
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageOps

from headwise.analysis.inputs.tracks import read_views
from headwise.analysis.records import TrackSummary
from headwise.errors import HeadwiseError
from headwise.geometry.crops import crop_head

_SIZE = (120, 120)

_logger = logging.getLogger(__name__)


def create_thumbnails(video: Path, tracks: Sequence[TrackSummary], rotate: int) -> dict[int, str]:
    """Return JPEG data URLs by track id, for as many of `tracks` as the video can provide."""
    thumbnails = {}
    try:
        for index, frame in read_views(video, [track.view for track in tracks], rotate):
            crop = Image.fromarray(crop_head(frame, tracks[index].view.xywh.tolist()))
            buffer = io.BytesIO()
            ImageOps.pad(crop, _SIZE, Image.Resampling.LANCZOS).save(buffer, "JPEG", quality=80)
            encoded = base64.b64encode(buffer.getvalue()).decode()
            thumbnails[tracks[index].track_id] = f"data:image/jpeg;base64,{encoded}"
    except HeadwiseError as error:
        _logger.warning("thumbnails are missing from the report: %s", error)
    return thumbnails
