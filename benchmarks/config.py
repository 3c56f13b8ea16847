"""The benchmarks' configuration, their report lines, and the measurement of whole commands."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small process runs the command.
_MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


class BenchmarkConfig(NamedTuple):
    """The options of `python -m benchmarks`, and an empty `scratch` directory."""

    scratch: Path
    data: Path
    peers: Path
    coco: Path | None
    clips: Path | None
    mediapipe_python: Path | None
    fairface_groups: Path | None
    long: bool


class CommandUsage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def report(title: str, measurement: str, target: str = "") -> None:
    print(f"{title:64} {measurement}" + (f"   (target: {target})" if target else ""), flush=True)


def run_python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def run_headwise(*arguments: object) -> CommandUsage:
    """Run the `headwise` command, and measure its time and memory."""
    command = [sys.executable, "-m", "headwise", *map(str, arguments)]
    wrapper = [sys.executable, "-S", "-c", _MEASUREMENT_SCRIPT]
    output = subprocess.check_output([*wrapper, *command], stderr=subprocess.PIPE)
    return CommandUsage(*map(float, output.split()))
