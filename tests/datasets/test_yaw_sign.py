import shutil

import pytest

from headwise.datasets import load_ncku, load_pointing04
from headwise.errors import InputError


@pytest.mark.accuracy
def test_default_model_confirms_the_yaw_sign_of_real_heads(shared_data, tmp_path, caplog):
    heads = load_pointing04(shared_data / "pointing04")
    level = heads[(heads.subject == 3) & (heads.pitch == 0)]
    (tmp_path / "Subject03").mkdir()
    for path, yaw in zip(level.paths, level.yaw, strict=True):
        shutil.copyfile(path, tmp_path / "Subject03" / f"A_03_{yaw:+03.0f}.Jpg")
    (tmp_path / "Subject03" / "A_03_+30.Jpg").write_bytes(b"not an image")
    assert set(load_ncku(tmp_path).yaw) == set(level.yaw)
    assert not caplog.records
    with pytest.raises(InputError, match="sign of yaw is contradicted"):
        load_ncku(tmp_path, flip_yaw=True)
