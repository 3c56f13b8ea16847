"""A property test: runs that are interrupted, killed and resumed at random lines of code."""

import contextlib
import errno
import gc
import os
import random
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image
from run_helpers import read_tree
from synthetic_images import create_walking_frames, write_clip

import headwise
from headwise.outputs import record_group_member
from headwise.pipeline import OutputConfig, Run

SOURCES = ["in/a.png", "in/b.mp4", "in/=c.png", "boxes.csv", "in/d.png"]
BOXES = "source,frame,x,y,w,h\n" + "in/e.png,0,9,9,30,30\nin/f.png,0,9,9,30,30\n" * 2
REPLACEABLE_NAMES = ["t.csv", "drawn/a.png", "drawn/b.mp4", "drawn/f.png", "crops/d_000000_0.jpg"]
TRACED_FILES = tuple(
    str(Path(headwise.__file__).parent / name)
    for name in ("pipeline", "files.py", "outputs/records.py")
)


class Stop:
    """Raises KeyboardInterrupt at one line; to imitate a kill, also restores that line's files."""

    def __init__(self, line_number=0, is_kill=False):
        self.line_count = 0
        self._line_number = line_number
        self._is_kill = is_kill

    def run(self, run):
        previous_trace = sys.gettrace()
        sys.settrace(self._trace)
        try:
            with contextlib.suppress(KeyboardInterrupt, headwise.HeadwiseError):
                list(run)
        finally:
            sys.settrace(previous_trace)
        if self._is_kill and self.line_count == self._line_number:
            directory = Path.cwd()
            directory.rename(f"{directory}-discarded")
            Path(f"{directory}-killed").rename(directory)
            os.chdir(directory)
            shutil.rmtree(f"{directory}-discarded")

    def _trace(self, frame, event, _):
        if not frame.f_code.co_filename.startswith(TRACED_FILES):
            return None
        if event == "line":
            self.line_count += 1
            if self.line_count == self._line_number:
                if self._is_kill:
                    shutil.copytree(Path.cwd(), f"{Path.cwd()}-killed")
                raise KeyboardInterrupt
        return self._trace


def create_run(estimator, **flags):
    outputs = OutputConfig(table="t.csv", overlay="drawn", crops="crops", **flags)
    return Run(SOURCES, outputs=outputs, estimator=estimator)


@pytest.fixture(scope="module")
def fixed_box_estimator():
    return headwise.Estimator(detector=lambda image: [[9, 9, 30, 30]])


@pytest.fixture(scope="module")
def reference(tmp_path_factory, fixed_box_estimator):
    """Return the directory of inputs, the files after an unbroken run, and its count of lines."""
    inputs = tmp_path_factory.mktemp("inputs")
    images = [image[70:134, 80:144].copy() for image in create_walking_frames()]
    (inputs / "in").mkdir()
    for name, image in zip(["a", "=c", "d", "e", "f"], images, strict=False):
        Image.fromarray(image).save(inputs / "in" / f"{name}.png")
    write_clip(inputs / "in" / "b.mp4", images[:3])
    (inputs / "boxes.csv").write_text(BOXES)
    with contextlib.chdir(shutil.copytree(inputs, f"{inputs}-unbroken")):
        counter = Stop()
        counter.run(create_run(fixed_box_estimator))
        expected = read_tree()
    assert len(expected["t.csv"].splitlines()) == 11
    return inputs, expected, counter.line_count


@contextlib.contextmanager
def inject_failures(rng):
    """Make random sources unreadable, and fill the disk for random images."""
    damaged_paths = [path for path in sorted(Path("in").iterdir()) if rng.random() < 0.1]
    unwritable_stems = tuple(stem for stem in ("a", "=c", "d", "e") if rng.random() < 0.1)
    save_image, open_file = Image.Image.save, Path.open

    def save_or_fail(image, path, *arguments, **options):
        if path.name.startswith(unwritable_stems):
            raise OSError(errno.ENOSPC, "No space left on device")
        save_image(image, path, *arguments, **options)

    def open_or_fail(path, *arguments, **options):
        if path in damaged_paths:
            raise OSError(errno.EIO, "Input/output error")
        return open_file(path, *arguments, **options)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(Image.Image, "save", save_or_fail)
        monkeypatch.setattr(Path, "open", open_or_fail)
        yield


# An exception at an arbitrary line can leave a file or generator for the garbage collector.
@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("HEADWISE_TEST_SEEDS", "15"))))
def test_resumed_run_equals_an_unbroken_one(
    seed, reference, fixed_box_estimator, tmp_path, monkeypatch
):
    rng = random.Random(seed)
    inputs, expected, line_count = reference
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "run"))
    overwrite = rng.random() < 0.6
    for name in rng.sample(REPLACEABLE_NAMES, 3 if overwrite else 0):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("earlier")
    earlier_files = read_tree()
    if overwrite:
        stale_path = Path("crops/b_000009_0.jpg")
        stale_path.parent.mkdir(exist_ok=True)
        stale_path.write_text("an earlier run's crop")
        record_group_member(stale_path, "crops b", stale_path)

    for attempt in range(4):
        stop = Stop(rng.randint(1, int(1.3 * line_count / (attempt + 1))), rng.random() < 0.5)
        run = create_run(fixed_box_estimator, overwrite=overwrite, resume=attempt > 0)
        with inject_failures(rng):
            stop.run(run)
        # Only a run that has processed every source without a failure may replace a file.
        may_replace = not run.errors and run.finished_task_count == run.task_count
        del run
        gc.collect(0)
        files = read_tree()
        for name, content in earlier_files.items():
            assert files[name] == content or (may_replace and files[name] == expected[name])
            earlier_files[name] = files[name]
        # A finished table, even one with failures, is an earlier output for the next attempt.
        overwrite |= "t.csv" in files

    list(create_run(fixed_box_estimator, overwrite=overwrite, resume=True))
    assert read_tree() == expected
