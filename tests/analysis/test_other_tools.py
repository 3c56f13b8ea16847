import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose
from synthetic_traces import build_columns, create_times, get_angles, hold_poses, write_table

import headwise
from headwise.export.openface import OpenFace
from headwise.geometry import angles_to_300wlp

TIME_S = create_times(10, 25)
ANGLES = hold_poses(TIME_S, (3, 5, (50, -25, 10)), base=(5, 8, -3))
IS_FAILED = (TIME_S >= 7) & (TIME_S < 8)


def assert_converted(path, **options):
    poses = headwise.analyze(path, neutral="none", smooth=False, **options).poses
    assert_allclose(poses.time_s, TIME_S, atol=1e-3)
    assert_allclose(get_angles(poses), np.where(IS_FAILED[:, None], np.nan, ANGLES), atol=0.1)


def test_openface_table_is_converted_without_failed_rows(tmp_path):
    table = write_table(tmp_path / "table.csv", build_columns(TIME_S, ANGLES))
    writer = OpenFace(is_still=False, has_source_column=False)
    lines = [writer.format_frame(frame) for frame in headwise.read_table(table)]
    for index in np.flatnonzero(IS_FAILED):
        lines[index] = lines[index].replace(",0.99,1,", ",0.03,0,")
    # OpenFace itself separates with a comma and a space.
    (tmp_path / "clip.csv").write_text("".join([writer.header, *lines]).replace(",", ", "))
    assert_converted(tmp_path / "clip.csv")


def create_py_feat_table(is_current):
    yaw, pitch, roll = angles_to_300wlp(ANGLES).T
    table = pandas.DataFrame({"Pitch": pitch, "Roll": roll, "Yaw": yaw})
    if is_current:
        table = np.radians(table * [1, -1, 1])
    table = table.assign(FaceRectX=9.0, FaceRectY=9.0, FaceRectWidth=80.0, FaceRectHeight=99.0)
    table[IS_FAILED] = np.nan
    table = table.assign(input="clip.mp4", frame=np.arange(len(TIME_S)))
    return (
        table.assign(approx_time=[f"00:{int(time):02}" for time in TIME_S]) if is_current else table
    )


def test_py_feat_radians_and_approximate_times_are_converted(tmp_path):
    create_py_feat_table(is_current=True).to_csv(tmp_path / "clip.csv", index=False)
    assert_converted(tmp_path / "clip.csv")


def test_early_py_feat_degrees_need_frame_rate(tmp_path):
    create_py_feat_table(is_current=False).to_csv(tmp_path / "clip.csv", index=False)
    with pytest.raises(headwise.InputError, match="--frame-rate"):
        headwise.analyze(tmp_path / "clip.csv")
    assert_converted(tmp_path / "clip.csv", frame_rate=25)


def test_py_feat_identities_separate_faces_in_one_frame(tmp_path):
    table = create_py_feat_table(is_current=True)
    faces = table.assign(Identity="Person_0"), table.assign(Identity="Person_1", FaceRectX=400.0)
    pandas.concat(faces).to_csv(tmp_path / "clip.csv", index=False)
    assert headwise.analyze(tmp_path / "clip.csv").movement.visible_s.tolist() == [9, 9]
