"""The pose columns of OpenFace 2's CSV files."""

from collections.abc import Iterator

import numpy as np

from headwise.geometry import Frame, Heads, angles_to_300wlp
from headwise.geometry.heads import NO_TRACK
from headwise.io.tables.rows import escape_csv_formula, format_csv

_STILL_COLUMNS = ("face", "confidence")
_VIDEO_COLUMNS = ("frame", "face_id", "timestamp", "confidence", "success")
_POSE_COLUMNS = ("pose_Tx", "pose_Ty", "pose_Tz", "pose_Rx", "pose_Ry", "pose_Rz")
_FAILED_FACE = (0, "0.00", ["0.0"] * 3 + ["0.000"] * 3)


class OpenFace:
    """Millimetres and radians, with ``R = Rx(pose_Rx) Ry(pose_Ry) Rz(pose_Rz)``; frames from 1.

    Parameters
    ----------
    is_still : bool
        Whether to use OpenFace's columns for still images instead of those for video.
    has_source_column : bool
        Whether a last column names each row's source. OpenFace itself writes one file per source.
    """

    def __init__(self, is_still: bool, has_source_column: bool) -> None:
        self._is_still = is_still
        self._has_source_column = has_source_column
        columns = [*(_STILL_COLUMNS if is_still else _VIDEO_COLUMNS), *_POSE_COLUMNS]
        self.header = format_csv([[*columns, "source"] if has_source_column else columns])

    def format_frame(self, frame: Frame) -> str:
        """Format one row for each head, or one row of zeros for a frame without heads."""
        success = int(len(frame.heads) > 0)
        source = [escape_csv_formula(frame.source)] if self._has_source_column else []
        rows = []
        for face_id, confidence, pose in _format_faces(frame.heads) if success else [_FAILED_FACE]:
            if self._is_still:
                start = [face_id, confidence]
            else:
                start = [frame.index + 1, face_id, f"{frame.time_s or 0:.3f}", confidence, success]
            rows.append([*start, *pose, *source])
        return format_csv(rows)


def _format_faces(heads: Heads) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each head's id, confidence and six pose cells."""
    # Without `full_yaw`, a head that faces away would have the `pose_Ry` of a frontal one.
    yaw, pitch, roll = np.radians(angles_to_300wlp(heads.angles, full_yaw=True)).T
    rotations = np.column_stack([-pitch, yaw, roll])
    positions = np.nan_to_num(heads.position)
    face_ids = np.where(heads.track_id == NO_TRACK, np.arange(len(heads)), heads.track_id)
    scores = np.nan_to_num(heads.score, nan=1)
    for index, face_id in enumerate(face_ids.tolist()):
        cells = [f"{millimetres:z.1f}" for millimetres in positions[index]]
        cells += [f"{radians:z.3f}" for radians in rotations[index]]
        yield face_id, f"{scores[index]:.2f}", cells
