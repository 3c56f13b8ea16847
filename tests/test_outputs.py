import errno
import os
import pickle
import stat
from pathlib import Path

import pytest
from run_helpers import read_tree

from headwise.errors import BatchError, MediaError, UsageError
from headwise.files import write_all_atomically, write_atomically
from headwise.outputs import (
    Output,
    claim_outputs,
    drop_generated_files,
    record_generated_file,
    replace_output_group,
)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("input.csv").write_text("input")
    Path("earlier.csv").write_text("earlier")


@pytest.mark.parametrize(
    ("names", "overwrite", "message"),
    [
        (["earlier.csv"], False, "earlier.csv: the file exists"),
        (["stopped.csv"], False, "stopped.csv.partial: an unfinished run"),
        (["dangling.csv"], False, "dangling.csv: the file exists"),
        (["input.csv"], True, "input.csv: this output is also an input"),
        (["symlink.csv"], True, "symlink.csv: this output is also an input"),
        (["hardlink.csv"], True, "hardlink.csv: this output is also an input"),
        (["linked.csv"], True, "linked.csv.partial: this output is also an input"),
        (["a.csv", "directory.csv/../A.csv"], True, "A.csv: two outputs"),
        (["a.parquet"], True, "a.parquet: the suffix must be .csv"),
        (["directory.csv"], True, "directory.csv: not a regular file"),
        (["input.csv/a.csv"], True, "input.csv: not a writable directory"),
        (["new/a.csv", "earlier.csv"], False, "earlier.csv: the file exists"),
        ([f"{'a' * 300}.csv"], False, "cannot be written"),
    ],
)
def test_claim_rejects_output_and_changes_nothing(names, overwrite, message):
    Path("stopped.csv.partial").write_text("rows")
    Path("symlink.csv").symlink_to("input.csv")
    Path("dangling.csv").symlink_to("missing.csv")
    Path("hardlink.csv").hardlink_to("input.csv")
    Path("linked.csv.partial").hardlink_to("input.csv")
    Path("directory.csv").mkdir()
    expected = sorted(Path().rglob("*")), read_tree()
    outputs = [Output(name, (".csv",)) for name in names]
    with (
        pytest.raises(UsageError, match=message),
        claim_outputs(outputs, ["default", None, "input.csv"], overwrite),
    ):
        pass
    assert (sorted(Path().rglob("*")), read_tree()) == expected


def test_output_has_one_owner_at_a_time():
    Path("link.csv").symlink_to("earlier.csv")
    with claim_outputs([Output("earlier.csv")], overwrite=True):
        for name in ("earlier.csv", "link.csv"):
            with (
                pytest.raises(UsageError, match="another run"),
                claim_outputs([Output(name)], overwrite=True),
            ):
                pass
    with claim_outputs([Output("earlier.csv")], overwrite=True):
        pass
    assert list(read_tree()) == ["earlier.csv", "input.csv", "link.csv"]


@pytest.mark.parametrize("error_name", ["ENOLCK", "EOPNOTSUPP", "ENOSYS"])
def test_file_system_without_locks_is_written_and_keeps_no_lock_file(monkeypatch, error_name):
    def reject_lock(*_):
        raise OSError(getattr(errno, error_name), "not supported")

    monkeypatch.setattr(pytest.importorskip("fcntl", reason="needs flock"), "flock", reject_lock)
    with claim_outputs([Output("new.csv")]), write_atomically(Path("new.csv")) as partial_path:
        partial_path.write_text("new")
    assert list(read_tree()) == ["earlier.csv", "input.csv", "new.csv"]


@pytest.mark.parametrize("overwrite", [False, True])
def test_replacing_a_group_removes_only_its_unmodified_earlier_files(overwrite):
    paths = [Path(name) for name in ("current", "stale", "edited", "linked", "input.csv")]
    for path in (*paths, Path("other"), Path("unrecorded")):
        path.write_text("first")
    replace_output_group(Path(), "group", paths, [], overwrite=False)
    replace_output_group(Path(), "other group", [Path("other")], [], overwrite=True)
    Path("edited").write_text("FIRST")
    Path("linked").unlink()
    Path("linked").symlink_to("unrecorded")
    names = set(read_tree())
    replace_output_group(Path(), "group", paths[:1], ["input.csv"], overwrite)
    assert names - set(read_tree()) == ({"stale"} if overwrite else set())


@pytest.mark.parametrize("mode", [0o600, 0o666, 0o440])
def test_replacement_keeps_permissions_and_symlink(mode):
    Path("earlier.csv").chmod(mode)
    Path("link.csv").symlink_to("earlier.csv")
    with write_atomically(Path("link.csv")) as partial_path:
        assert not partial_path.stat().st_mode & 0o077 & ~mode
        partial_path.write_text("new")
    assert Path("link.csv").is_symlink()
    assert Path("earlier.csv").read_text() == "new"
    assert stat.S_IMODE(Path("earlier.csv").stat().st_mode) == mode


def test_failed_write_replaces_none_of_the_files():
    expected = read_tree()

    def write_until_full():
        with write_all_atomically([Path("earlier.csv"), Path("new.csv")]) as (first_path, _):
            first_path.write_text("new")
            raise OSError(28, os.strerror(28))

    with pytest.raises(MediaError, match="cannot be written: no space"):
        write_until_full()
    assert read_tree() == expected


def test_failed_rename_keeps_and_names_the_partial_file(monkeypatch):
    def reject_rename(*_):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", reject_rename)
    with (
        pytest.raises(MediaError, match=r"the result is in earlier\.csv\.partial"),
        write_atomically(Path("earlier.csv")) as partial_path,
    ):
        partial_path.write_text("new")
    assert Path("earlier.csv.partial").read_text() == "new"


def test_generated_file_is_dropped_until_the_user_replaces_it():
    paths = ["earlier.csv", "input.csv"]
    record_generated_file(Path("earlier.csv"), len("earlier"))
    assert drop_generated_files(paths) == ["input.csv"]
    assert drop_generated_files(paths[:1]) == ["earlier.csv"]
    Path("earlier.csv").write_text("the user's own file")
    assert drop_generated_files(paths) == paths


def test_errors_keep_their_path_through_pickling():
    batch = pickle.loads(pickle.dumps(BatchError([MediaError("is empty", path=Path("a.png"))] * 2)))
    error = batch.errors[0]
    assert (type(error), error.path, error.reason) == (MediaError, "a.png", "is empty")
    assert str(batch) == "2 failures:\na.png: is empty\na.png: is empty"
