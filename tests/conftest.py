import csv
import signal
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import synthetic_images
from hypothesis import settings
from PIL import Image

import headwise
from headwise.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("needs the real photos and clips in ../shared/data")
    return directory


@pytest.fixture(scope="session")
def estimator():
    return headwise.Estimator()


@pytest.fixture
def photo(tmp_path):
    """photo.png: one face at 320x240."""
    path = tmp_path / "photo.png"
    Image.fromarray(synthetic_images.create_walking_frames()[0]).save(path)
    return path


@pytest.fixture
def clip(tmp_path):
    """clip.mp4: 20 frames at 25 fps of one face that moves to the right."""
    return synthetic_images.write_clip(
        tmp_path / "clip.mp4", synthetic_images.create_walking_frames()
    )


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(self.out.splitlines()))


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Return a function that runs `headwise` in this process, in the test's directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["headwise", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CommandResult(exit_info.value.code or 0, *capsys.readouterr())

    return run_command
