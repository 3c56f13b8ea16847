"""Build the wheel, install it into a new environment elsewhere, and run each model there."""

import csv
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]
_MAX_NETWORK_BYTES = 10e6


def check_contents(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
    source_files = (path for path in (_ROOT / "src" / "headwise").rglob("*") if path.is_file())
    expected = {
        path.relative_to(_ROOT / "src").as_posix()
        for path in source_files
        if "__pycache__" not in path.parts
    }
    assert expected <= sizes.keys(), expected - sizes.keys()
    assert sum(size for name, size in sizes.items() if name.endswith(".onnx")) < _MAX_NETWORK_BYTES


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)

        def run_command(*command: object) -> str:
            arguments = [str(argument) for argument in command]
            return subprocess.check_output(arguments, cwd=directory, text=True)

        run_command(sys.executable, "-m", "build", "--wheel", "--outdir", directory, _ROOT)
        (wheel,) = directory.glob("*.whl")
        check_contents(wheel)
        venv.create(directory / "env", with_pip=True)
        programs = directory / "env" / "bin"
        run_command(programs / "pip", "install", "--quiet", "--no-compile", wheel)
        run_command(programs / "headwise", "demo")
        for model in ("default", "accurate", "cwgdd", "lbif"):
            arguments = "estimate", "headwise-demo.png", "--model", model
            (row,) = csv.DictReader(run_command(programs / "headwise", *arguments).splitlines())
            assert abs(float(row["yaw"])) < 25, row


if __name__ == "__main__":
    main()
