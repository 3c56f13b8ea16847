"""Labels from tables that state their zero pose, lens and rotation."""

import numpy as np
import pytest
from PIL import Image

from headwise import Frame, Heads, InputError
from headwise.datasets import pictures_of
from headwise.datasets.table import load_table
from headwise.geometry.camera import Camera
from headwise.geometry.heads import Detections
from headwise.io.tables.rows import CSV, ZERO_COLUMNS, build_reference_cells


@pytest.mark.parametrize("fov", [None, 90])
@pytest.mark.parametrize("zero", [None, (20, -15, 5)])
def test_labels_are_converted_back_to_the_line_of_sight(fov, zero, tmp_path):
    angles = np.array([[40.0, 10, -5], [-120, -30, 20]])
    detections = Detections(np.array([[10.0, 10, 40, 50], [500, 400, 40, 50]]), np.ones(2))
    heads = Heads.from_detections(detections, angles, np.ones(2))
    frame = Frame("a.png", 0, None, Camera(fov, zero).correct(heads, (480, 640)))
    row_format = CSV(fov is not None, ZERO_COLUMNS)
    rows = row_format.format_frame(frame, build_reference_cells(zero, 0))
    (tmp_path / "labels.csv").write_text(row_format.header + rows)
    np.testing.assert_allclose(load_table(tmp_path / "labels.csv").angles, angles, atol=0.03)


def test_angle_without_label_stays_unlabelled(tmp_path):
    (tmp_path / "labels.csv").write_text("source,yaw,zero_yaw,zero_pitch,zero_roll\na,10,20,0,0\n")
    np.testing.assert_allclose(load_table(tmp_path / "labels.csv").angles, [[30, np.nan, np.nan]])


def test_rotate_column_applies_once_and_rejects_a_contradicting_argument(tmp_path):
    pixels = np.arange(6, dtype=np.uint8).reshape(2, 3)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    (tmp_path / "labels.csv").write_text("source,yaw,rotate\na.png,1,90\na.png,2,\n")
    labels = load_table(tmp_path / "labels.csv")
    clockwise = np.rot90(pixels, -1).tolist()
    assert [image.tolist() for _, image in pictures_of(labels)] == [clockwise, pixels.tolist()]
    assert [image.tolist() for _, image in pictures_of(labels[::-1], rotate=90)] == [clockwise] * 2
    with pytest.raises(InputError, match="rotate is 180, but the table's rotate column has 90"):
        next(pictures_of(labels, rotate=180))
