"""Runs with several processes, and on a Dask cluster on the loopback interface."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from run_helpers import collect_rows, read_tree
from synthetic_images import create_background

import headwise
from headwise.pipeline import worker_pools


def create_crashing_detector():
    """Return a detector that ends its process when the image is 64 pixels high."""

    def detect(image):
        if len(image) == 64:
            os._exit(1)
        return [[75, 80, 50, 60]]

    return detect


def collect_until_error(frames):
    collected = []
    with pytest.raises(headwise.HeadwiseError) as error_info:
        collected.extend(frames)
    return collected, error_info.value


@pytest.fixture
def create_cluster():
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    return lambda **options: distributed.LocalCluster(
        threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50, **options
    )


def test_jobs_give_the_same_rows_files_and_errors(album, tmp_path):
    (album / "0.png").touch()
    (album / "5.mov").write_text("text")
    results = []
    for jobs in (1, 2):
        directory = tmp_path / f"jobs{jobs}"
        frames, error = collect_until_error(
            headwise.estimate([album, "missing.jpg"], jobs=jobs, overlay=directory, crops=directory)
        )
        assert [Path(item.path).name for item in error.errors] == ["missing.jpg", "0.png", "5.mov"]
        crop_names = [os.path.relpath(frame.crops[0], directory) for frame in frames]
        results.append((collect_rows(frames), crop_names, read_tree(directory)))
    assert len(results[0][0]) == 17
    assert results[0] == results[1]


def test_file_that_kills_its_process_fails_alone(album):
    detector = create_crashing_detector()
    expected = collect_rows(headwise.estimate(album, detector=detector))
    Image.fromarray(create_background(size=(64, 64))).save(album / "0.png")
    frames, error = collect_until_error(headwise.estimate(album, detector=detector, jobs=2))
    assert collect_rows(frames) == expected
    assert (Path(error.path).name, "worker died" in error.reason) == ("0.png", True)


def test_file_that_kills_its_dask_worker_fails_alone(album, create_cluster):
    detector = create_crashing_detector()
    expected = collect_rows(headwise.estimate(album, detector=detector))
    Image.fromarray(create_background(size=(64, 64))).save(album / "0.png")
    with create_cluster(n_workers=1) as cluster:
        cluster.scheduler.allowed_failures = 0
        frames, error = collect_until_error(
            headwise.estimate(album, detector=detector, cluster=cluster.scheduler_address)
        )
    assert collect_rows(frames) == expected
    assert (Path(error.path).name, "worker died" in error.reason) == ("0.png", True)


def test_cluster_without_workers_warns_and_times_out(photo, create_cluster, monkeypatch, caplog):
    monkeypatch.setattr(worker_pools, "_POLL_INTERVAL_S", 0.02)
    monkeypatch.setattr(worker_pools, "_FIRST_WORKER_TIMEOUT_S", 0.1)
    with (
        create_cluster(n_workers=0) as cluster,
        pytest.raises(headwise.HeadwiseError, match=r"no workers for 0\.1 s"),
    ):
        list(headwise.estimate(photo, cluster=cluster.scheduler_address))
    assert "no workers; waiting" in caplog.text


def test_lost_scheduler_raises_one_error(photo, create_cluster, monkeypatch):
    monkeypatch.setattr(worker_pools, "_POLL_INTERVAL_S", 0.02)
    with create_cluster(n_workers=0) as cluster:
        # The warning about the missing workers marks the moment at which the run is waiting.
        monkeypatch.setattr(worker_pools._logger, "warning", lambda *_: cluster.close())
        with pytest.raises(headwise.HeadwiseError, match="connection to the Dask scheduler"):
            list(headwise.estimate(photo, cluster=cluster.scheduler_address))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", ["ctrl-c", "kill", "close the pipe"])
def test_stopping_the_command_stops_its_workers_quietly(tmp_path, photo, stop):
    for number in range(1000):
        (tmp_path / f"{number}.png").symlink_to(photo)
    with subprocess.Popen(
        [sys.executable, "-m", "headwise", "estimate", tmp_path, "--jobs", "2"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background would pass on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline().startswith("source,")
        if stop == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        elif stop == "kill":
            process.kill()
        else:
            process.stdout.close()
        # The workers inherit standard error, so it closes only when they have all exited.
        _, messages = process.communicate(timeout=120)
    assert process.returncode == {"ctrl-c": 130, "kill": -signal.SIGKILL}.get(stop, 1)
    assert "Traceback" not in messages
    assert messages == "" or stop == "kill"
