"""The cleaned pose table: the input's rows, plus interpolated ones, with people's names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headwise.analysis.inputs.table import PoseTable
from headwise.analysis.records import Person, Recording
from headwise.analysis.signals import IndexArray, group_indices
from headwise.geometry import ANGLE_NAMES, angles_from_rotation, angles_to_rotation
from headwise.io.tables.rows import BOX_COLUMNS, COLUMN_DECIMALS, POSITION_COLUMNS, ZERO_COLUMNS

_INTEGER_COLUMNS = ("frame", "track_id")
_ADDED_COLUMNS = {"person": object, "interpolated": bool}
_TIME_DECIMALS = 6


def build_pose_table(table: PoseTable, recordings: Sequence[Recording]) -> np.recarray:
    """Return the cleaned rows in time order within each source. Rows of photos are unchanged.

    A frame that has no head keeps one empty row. A rejected outlier that is not interpolated
    keeps its row, with empty angles.
    """
    rows_by_source = group_indices(table.source_indices)
    recordings_by_source = {recording.source_index: recording for recording in recordings}
    has_no_time = np.isnan(table.columns.get_numbers("time_s"))
    parts = []
    for source_index, rows in rows_by_source.items():
        if recording := recordings_by_source.get(source_index):
            parts.append(_build_recording_rows(table, recording))
        parts.append(_copy_rows(table, rows[has_no_time[rows]]))
    parts = [part for part in parts if len(part)]
    return (parts[0] if len(parts) == 1 else np.concatenate(parts)).view(np.recarray)


def _copy_rows(table: PoseTable, rows: IndexArray) -> NDArray[np.void]:
    """Return input rows as a structured array, with the added columns. -1 is an empty integer."""
    fields = {}
    for name, column in table.columns.arrays.items():
        fields[name] = np.int64 if name in _INTEGER_COLUMNS else column.dtype
    output_names = {name: name for name in fields}
    for name in () if table.is_analyzed else _ADDED_COLUMNS.keys() & fields.keys():
        while output_names[name] in fields:
            output_names[name] = f"input_{output_names[name]}"
    dtype = {output_names[name]: field for name, field in fields.items()} | _ADDED_COLUMNS
    output = np.zeros(len(rows), list(dtype.items()))
    for name, column in table.columns.arrays.items():
        values = column[rows]
        if name in _INTEGER_COLUMNS:
            values = np.nan_to_num(values, nan=-1)
        elif name == "interpolated" and table.is_analyzed:
            values = values == "1"
        output[output_names[name]] = values
    output["source"] = np.array(table.source_names, object)[table.source_indices[rows]]
    output["person"] = ""
    return output


def _build_recording_rows(table: PoseTable, recording: Recording) -> NDArray[np.void]:
    rows, frame_indices = recording.rows, recording.row_frame_indices
    track_ids = table.track_ids[rows]
    dropped_ids = [track.track_id for track in recording.tracks if not track.person]
    has_box = ~np.isnan(table.columns.get_numbers("x")[rows])
    is_empty = (track_ids < 0) & ~table.has_angles[rows] & ~has_box
    is_head = ~is_empty & ~np.isin(track_ids, dropped_ids)

    # An interpolated sample takes the row of the outlier that it replaces, or else a new row
    # that starts as a copy of the previous sample's.
    is_new = [
        ~np.isin(item.samples.frame_indices, item.row_frame_indices) for item in recording.people
    ]
    new_rows, new_frame_indices = [], []
    for person, mask in zip(recording.people, is_new, strict=True):
        new_rows.append(person.samples.previous_rows[mask])
        new_frame_indices.append(person.samples.frame_indices[mask])
    is_occupied = np.zeros(len(recording.timeline.time_s), bool)
    is_occupied[np.concatenate([frame_indices[is_head], *new_frame_indices])] = True
    is_first_of_frame = np.diff(frame_indices, prepend=-1) > 0
    is_placeholder = is_first_of_frame & ~is_occupied[frame_indices]
    is_kept = is_head | is_placeholder

    templates = np.concatenate([rows[is_kept], *new_rows])
    output_frames = np.concatenate([frame_indices[is_kept], *new_frame_indices])
    order = np.lexsort((table.track_ids[templates], output_frames))
    templates, output_frames = templates[order], output_frames[order]
    output = _copy_rows(table, templates)
    is_blank = np.isin(output_frames, frame_indices[is_placeholder])
    _assign_columns(output, is_blank, {"track_id": -1} | dict.fromkeys(COLUMN_DECIMALS, np.nan))

    indices_by_id = group_indices(table.track_ids[templates])
    for track in recording.tracks:
        output["person"][indices_by_id.get(track.track_id, [])] = track.person
    empty_rows = np.full(len(is_occupied), -1)
    empty_rows[frame_indices[is_empty]] = rows[is_empty]
    for person, mask in zip(recording.people, is_new, strict=True):
        indices = np.sort(
            np.concatenate([indices_by_id[track_id] for track_id in person.track_ids])
        )
        _assign_columns(output, indices, dict.fromkeys(ANGLE_NAMES, np.nan))
        indices = indices[np.searchsorted(output_frames[indices], person.samples.frame_indices)]
        _assign_samples(output, indices, person, recording)
        if person.neutral is not None and ZERO_COLUMNS[0] in table.columns.arrays:
            # The angles are now relative to the neutral pose, so that is their zero.
            zero = np.column_stack([output[name][indices] for name in ZERO_COLUMNS])
            rotations = angles_to_rotation(np.nan_to_num(zero)) * angles_to_rotation(person.neutral)
            zero = angles_from_rotation(rotations).round(2)
            _assign_columns(output, indices, dict(zip(ZERO_COLUMNS, zero.T, strict=True)))
        _assign_extra_columns(
            output,
            indices[mask],
            table,
            next_rows=person.samples.next_rows[mask],
            empty_rows=empty_rows[person.samples.frame_indices[mask]],
        )
    return output


def _assign_columns(output: NDArray[np.void], indices: Any, values: dict[str, Any]) -> None:
    """Assign those of `values` that the table has a column for, rounded as `estimate` rounds."""
    for name, value in values.items():
        if name in (output.dtype.names or ()):
            decimals = COLUMN_DECIMALS.get(name)
            output[name][indices] = value if decimals is None else np.round(value, decimals) + 0.0


def _assign_samples(
    output: NDArray[np.void], indices: IndexArray, person: Person, recording: Recording
) -> None:
    _assign_columns(output, indices, dict(zip(ANGLE_NAMES, person.angles.T, strict=True)))
    samples = person.samples
    mask = samples.is_interpolated
    values = {
        "frame": np.nan_to_num(recording.timeline.frame[samples.frame_indices[mask]], nan=-1),
        "time_s": samples.time_s[mask].round(_TIME_DECIMALS),
        "score": np.nan,
        "uncertainty": samples.uncertainty[mask],
        "interpolated": True,
        **dict(zip(BOX_COLUMNS, samples.xywh[mask].T, strict=True)),
        **dict(zip(POSITION_COLUMNS, samples.position[mask].T, strict=True)),
    }
    _assign_columns(output, indices[mask], values)


def _assign_extra_columns(
    output: NDArray[np.void],
    indices: IndexArray,
    table: PoseTable,
    next_rows: IndexArray,
    empty_rows: IndexArray,
) -> None:
    """Fill the text columns of new rows, which hold the previous row's values.

    A value comes from the empty row that the frame had (-1 in `empty_rows` if none), or else
    from the rows on both sides of the gap if they agree.
    """
    output_names = output.dtype.names or ()
    for output_name, column in zip(output_names, table.columns.arrays.values(), strict=False):
        if column.dtype == object and output_name not in ("source", *_ADDED_COLUMNS):
            previous = output[output_name][indices]
            agreed = np.where(previous == column[next_rows], previous, "")
            has_own = (empty_rows >= 0) & (column[empty_rows] != "")
            output[output_name][indices] = np.where(has_own, column[empty_rows], agreed)
