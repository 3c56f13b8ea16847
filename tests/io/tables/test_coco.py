import json
import re

import pytest

from headwise import InputError
from headwise.io.tables.poses import read_rows

JSON_LINES = '{"source": "a.jpg"}\n{"source": "b.jpg"}\n'


def write_coco(directory, content, name="boxes.json"):
    directory.mkdir(exist_ok=True)
    (directory / name).write_text(content)
    return directory / name


def create_coco(categories, annotations):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 3, "file_name": "in/b.jpg"}],
            "categories": [{"id": index, "name": name} for index, name in enumerate(categories)],
            "annotations": [
                {"image_id": image_id, "category_id": category_id, "bbox": bbox}
                for image_id, category_id, bbox in annotations
            ],
        }
    )


@pytest.mark.parametrize(
    "categories",
    [
        ("person", "face"),
        ("headphones", "Human head"),
        ("head", "face"),
        ("face_mask", "face"),
        ("not-face", "Faces"),
        ("face shield", "face_with_mask"),
        ("no face", "masked face"),
    ],
)
def test_coco_selects_face_annotations_in_order(categories, tmp_path):
    annotations = [(3, 1, [1, 2, 3, 4]), (7, 0, [0, 0, 90, 200]), (7, 1, [5, 6, 7.5, 8])]
    rows = read_rows(write_coco(tmp_path, create_coco(categories, annotations)))
    assert [(row.source, row.xywh) for row in rows] == [
        (str(tmp_path / "in/b.jpg"), (1, 2, 3, 4)),
        (str(tmp_path / "a.jpg"), (5, 6, 7.5, 8)),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (create_coco(["cat", "dog"], [(7, 0, [1] * 4), (7, 1, [1] * 4)]), "found 'cat', 'dog'"),
        (create_coco(["face"], [(9, 0, [1, 2, 3, 4])]), "annotation 1: no image has the id 9"),
        (create_coco(["face"], [(7, 0, [1, 2, -3, 4])]), "annotation 1: a box must"),
        (create_coco(["face"], []), "no face or head annotations"),
        ('{"annotations": []}', "'images' is missing"),
        ('[{"image_id": 7}]', "a results file names no images"),
        (create_coco(["face"], [(7, 0, [1, 2, 3])]), "annotation 1: bbox must be"),
        (JSON_LINES, "must be named .jsonl"),
    ],
)
def test_invalid_coco_error_names_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=re.escape(message)):
        read_rows(write_coco(tmp_path, content))


def test_box_of_zero_size_is_skipped_with_a_warning(tmp_path, caplog):
    content = create_coco(["face"], [(7, 0, [1, 2, 0, 4]), (7, 0, [1, 2, 3, 4])])
    assert [row.xywh for row in read_rows(write_coco(tmp_path, content))] == [(1, 2, 3, 4)]
    assert "zero size: 1, the first in annotation 1" in caplog.text


def write_dataset(root, image_directories):
    for directory in image_directories:
        (root / directory).mkdir(parents=True, exist_ok=True)
        (root / directory / "a.jpg").touch()
    content = create_coco(["face"], [(7, 0, [1, 2, 3, 4])])
    return write_coco(root / "annotations", content, "instances_val2017.json")


@pytest.mark.parametrize(
    "directories",
    [["val2017", "train2017"], ["images/val2017", "images/train2017"], ["images"], ["."]],
)
def test_images_are_found_beside_the_annotations_directory(directories, tmp_path):
    (row,) = read_rows(write_dataset(tmp_path, directories))
    assert row.source == str(tmp_path / directories[0] / "a.jpg")


def test_images_in_two_equally_likely_directories_are_an_error(tmp_path):
    with pytest.raises(InputError, match=r"in both .*left and .*right"):
        read_rows(write_dataset(tmp_path, ["left", "right"]))
