import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from headwise import datasets
from headwise.datasets import _yaw_sign, load_database
from headwise.datasets._recognise import LOADERS
from headwise.errors import HeadwiseError, InputError
from headwise.geometry import angles_to_matrices

NAN = np.nan
# 300W-LP's pitch 20, yaw 60 and roll 10, computed independently.
MATRIX = np.array([[0.4924, -0.0868, 0.866], [-0.1285, 0.9769, 0.171], [-0.8608, -0.1955, 0.4698]])
NAME_CHARACTERS = st.characters(
    min_codepoint=32, max_codepoint=126, exclude_characters='/\\:*?"<>|'
)
CAS_STEM = "MY_000401_IEU+00_{}_EN_A0_D0_T0_BB_M0_R1_S0"


@pytest.fixture(autouse=True)
def stub_yaw_estimates(monkeypatch):
    monkeypatch.setattr(_yaw_sign, "_estimate_yaws", lambda paths: [NAN] * len(paths))


def write_file(root, name, text=""):
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_mat(root, name, pitch_yaw_roll=(20, 60, 10), pt2d=((10, 50, -1), (20, 80, -1))):
    pose = np.float32([[*np.radians(pitch_yaw_roll), 0, 0, 0, 1]])
    scipy.io.savemat(write_file(root, name).with_suffix(".mat"), {"Pose_Para": pose, "pt2d": pt2d})


def write_biwi(root, recording, matrix=MATRIX):
    write_file(root, f"{recording}/frame_00003_rgb.png")
    rows = "".join(f"{a} {b} {c} \n" for a, b, c in matrix)
    write_file(root, f"{recording}/frame_00003_pose.txt", f"{rows}\n50 40 900 \n")


def test_pointing04_loads_both_name_spellings(tmp_path):
    for stem in ("Person01/person01100-90+0", "Personne02/personne02215+15-30"):
        write_file(tmp_path, f"{stem}.jpg")
        write_file(tmp_path, f"{stem}.txt", "name.jpg\n\nFace\n100\n80\n40\n60\n")
    write_file(tmp_path, "Front/personne01146+0+0.jpg")
    heads = load_database(tmp_path)
    assert (heads.name, heads.scored_in_300wlp) == ("Pointing'04", False)
    np.testing.assert_array_equal(heads.angles, [[0, -90, NAN], [-30, 15, NAN]])
    assert heads.xywh.tolist() == [[80, 50, 40, 60]] * 2
    assert heads.subject.tolist() == [1, 2]
    assert heads.frame.tolist() == [0, 0]

    second = heads[heads.yaw < 0]
    assert (len(second), second.name, second.pitch[0]) == (1, heads.name, 15)
    assert second.paths[0].name == "personne02215+15-30.jpg"
    with pytest.raises(TypeError, match=r"such as \[0\]"):
        heads[0]


@pytest.mark.parametrize("subdirectory", ["", "POSE"])
def test_cas_peal_boxes_have_one_size_per_subject(tmp_path, subdirectory):
    down, middle, up = (CAS_STEM.format(pose) for pose in ("PD-45", "PM+00", "PU+15"))
    for stem in (down, middle, up):
        write_file(tmp_path, f"POSE/000401/{stem}.tif")
    write_file(
        tmp_path, "POSE/000401/FaceFP_2.txt", f"{down} 90 100 130 100\n{middle} 70 90 130 90\n\n"
    )
    heads = load_database(tmp_path / subdirectory)
    np.testing.assert_array_equal(heads.angles, [[45, -30, NAN], [0, 0, NAN], [-15, 30, NAN]])
    np.testing.assert_allclose(heads.xywh, [[50, 73, 120, 120], [40, 63, 120, 120], [NAN] * 4])
    assert set(heads.subject) == {401}


def test_multi_pie_skips_the_overhead_cameras(tmp_path):
    for camera in ("051", "081", "110", "191", "200"):
        directory = f"session01/multiview/007/01/{camera[:2]}_{camera[2]}"
        write_file(tmp_path, f"{directory}/007_01_01_{camera}_07.png")
    heads = load_database(tmp_path)
    assert (heads.yaw.tolist(), heads.skipped, set(heads.subject)) == ([0, 90, -60], 2, {7})
    assert np.isnan(heads.xywh).all()
    assert np.isnan(heads.angles[:, 1:]).all()


def test_ncku_skips_the_synthetic_images(tmp_path):
    for name in ("A_03_+05", "A_03_-90", "A_03_0", "B_03_+05"):
        write_file(tmp_path, f"Subject03/{name}.Jpg")
    heads = load_database(tmp_path)
    assert (heads.yaw.tolist(), heads.skipped, set(heads.subject)) == ([5, -90, 0], 1, {3})


def test_aflw2000_converts_through_the_rotation_and_filters(tmp_path):
    write_mat(tmp_path, "image00002.jpg")
    write_mat(tmp_path, "image00004.jpg", (0, 99, 0), pt2d=[[-1], [-1]])
    write_mat(tmp_path, "image00006.jpg", (-100, 0, 0))
    heads = load_database(tmp_path)
    assert (heads.name, heads.scored_in_300wlp, heads.skipped) == ("AFLW2000", True, 1)
    np.testing.assert_allclose(angles_to_matrices(heads.angles[0]), MATRIX, atol=1e-4)
    np.testing.assert_array_equal(heads.xywh, [[10, 20, 40, 60], [NAN] * 4])
    assert heads.subject[0] != heads.subject[1]


def test_300wlp_copies_of_a_face_share_a_subject(tmp_path):
    for name in ("AFW/AFW_1_1_0", "AFW/AFW_1_1_12", "AFW/AFW_1_2_0", "AFW_Flip/AFW_1_1_3"):
        write_mat(tmp_path, f"{name}.jpg")
    write_mat(tmp_path, "IBUG/IBUG_image_092 _01_0.jpg")
    assert load_database(tmp_path).subject.tolist() == [0, 0, 1, 0, 2]


def test_biwi_repeated_recordings_share_a_subject(tmp_path):
    for recording in range(1, 25):
        write_biwi(tmp_path, f"hpdb/{recording:02}")
    heads = load_database(tmp_path)
    assert (heads.name, len(heads), len(set(heads.subject))) == ("BIWI", 24, 20)
    np.testing.assert_allclose(angles_to_matrices(heads.angles[0]), MATRIX, atol=1e-4)


def test_multi_pie_camera_12_0_sees_the_nose_point_left(tmp_path):
    for camera in ("120", "010"):
        write_file(tmp_path, f"multiview/007/01/{camera[:2]}_0/007_01_01_{camera}_07.png")
    heads = load_database(tmp_path)
    assert {path.parent.name: yaw for path, yaw in zip(heads.paths, heads.yaw, strict=True)} == {
        "12_0": 75,
        "01_0": -75,
    }


def test_300wlp_boxes_come_from_the_rotated_faces_landmarks(tmp_path):
    for subset in ("AFW", "AFW_Flip"):
        write_mat(tmp_path, f"{subset}/AFW_1_1_5.jpg")
    path = write_file(tmp_path, "landmarks/AFW/AFW_1_1_5_pts.mat")
    scipy.io.savemat(path, {"pts_2d": [[100, 150], [250, 200], [120, 330]]})
    assert load_database(tmp_path).xywh.tolist() == [[100, 150, 150, 180], [200, 150, 150, 180]]


def test_yaw_sign_follows_the_images_unless_it_is_given(tmp_path, monkeypatch, caplog):
    paths = [write_file(tmp_path, f"Subject01/A_01_{yaw}.Jpg") for yaw in ("+30", "+60", "-45")]
    assert load_database(tmp_path).yaw.tolist() == [30, 60, -45]
    assert "found no turned head" in caplog.text

    def estimate_opposite_yaws(paths):
        return [-int(path.stem[-3:]) for path in paths]

    monkeypatch.setattr(_yaw_sign, "_estimate_yaws", estimate_opposite_yaws)
    assert load_database(tmp_path).yaw.tolist() == [-30, -60, 45]
    assert "3 of 3 images, so the labels are negated" in caplog.text
    assert datasets.load_ncku(tmp_path, flip_yaw=True).yaw.tolist() == [-30, -60, 45]
    with pytest.raises(InputError, match=r"3 of 3 images.*flip_yaw=True"):
        datasets.load_ncku(tmp_path, flip_yaw=False)

    paths[0].unlink()
    with pytest.raises(InputError, match=r"2 of 2 images.*flip_yaw=True"):
        load_database(tmp_path)


@pytest.mark.parametrize(
    ("image", "label", "text", "cause"),
    [
        ("Person01/person01100+0+0.jpg", "Person01/person01100+0+0.txt", None, "no such file"),
        ("Person01/person01100+0+0.jpg", "Person01/person01100+0+0.txt", "1 2 x 4", "centre x"),
        ("Person01/person01100+0+0.jpg", "Person01/person01100+0+0.txt", "1 2 nan 4", "centre x"),
        ("Person01/person01100+0+0.jpg", "Person01/person01100+0+0.txt", "1 2 0 4", "positive"),
        (f"000401/{CAS_STEM.format('PM+00')}.tif", "000401/FaceFP_2.txt", "a 1 2", "eyes"),
        (f"000401/{CAS_STEM.format('PM+00')}.tif", "000401/FaceFP_2.txt", "a 1 2 1 2", "same"),
        ("image00002.jpg", "image00002.mat", None, "no such file"),
        ("image00002.jpg", "image00002.mat", "", "MATLAB"),
        ("image00002.jpg", "image00002.mat", "words " * 50, "MATLAB"),
        ("01/frame_00003_rgb.png", "01/frame_00003_pose.txt", "1 0 0", "three rows"),
        ("01/frame_00003_rgb.png", "01/frame_00003_pose.txt", "1 0 0 0 1 0 0 0 -1", "not a rot"),
    ],
)
def test_invalid_label_file_is_reported_with_path_and_cause(tmp_path, image, label, text, cause):
    write_file(tmp_path, image)
    if text is not None:
        write_file(tmp_path, label, text)
    with pytest.raises(HeadwiseError, match=cause) as caught:
        load_database(tmp_path)
    assert str(caught.value).startswith(str(tmp_path / label))
    assert "\n" not in str(caught.value)


def test_unknown_directory_is_reported_with_the_known_layouts(tmp_path):
    write_file(tmp_path, "holiday/beach.jpg")
    with pytest.raises(InputError, match=r"Pointing'04, CAS-PEAL, .*BIWI") as caught:
        load_database(tmp_path)
    assert str(tmp_path) in str(caught.value)
    with pytest.raises(InputError, match="no such directory"):
        load_database(tmp_path / "absent")
    with pytest.raises(InputError, match="no BIWI images, such as"):
        datasets.load_biwi(tmp_path)


@pytest.mark.parametrize("layout", LOADERS, ids=lambda layout: layout.name)
@given(data=st.data())
def test_any_file_name_loads_or_raises_input_error(layout, data, tmp_path_factory):
    directory, _, example = layout.example.rpartition("/")
    position = data.draw(st.integers(0, len(example)))
    noise = st.text("0123456789+-_. Aa\u0663\u00e9\n", max_size=25)
    damaged = noise.map(lambda text: example[:position] + text + example[position + 1 :])
    valid = st.from_regex(f"(?a){layout.name_pattern}", fullmatch=True, alphabet=NAME_CHARACTERS)
    name = data.draw((damaged | valid).filter(lambda name: len(name) < 100))

    root = tmp_path_factory.mktemp("names")
    image = write_file(root / directory, name)
    if layout.parse(name):
        write_file(image.parent, f"{image.stem}.txt", "50 50 20 20")
        write_mat(image.parent, name)
        write_file(image.parent, f"{name[:11]}_pose.txt", "1 0 0 0 1 0 0 0 1")
    try:
        heads = LOADERS[layout](root)
    except InputError as error:
        assert layout.name in str(error)  # noqa: PT017
    else:
        assert heads.paths.tolist() == [image]
        assert abs(heads.yaw[0]) < 100
