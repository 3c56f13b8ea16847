"""Messages and progress bars, which go to standard error."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from headwise.progress import ProgressCallback, ignore_progress

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def print_message(message: str) -> None:
    """Print to standard error, without the control characters that a file name could contain."""
    print(_CONTROL_CHARACTERS.sub("?", message), file=sys.stderr)


class MessageHandler(logging.Handler):
    """Prints log records with `print_message`."""

    def emit(self, record: logging.LogRecord) -> None:
        print_message(record.getMessage())


@contextmanager
def show_progress_bar(enabled: bool = True) -> Iterator[ProgressCallback]:
    """Yield a callback that draws a bar if `enabled` and standard error is a terminal."""
    if not (enabled and sys.stderr.isatty()):
        yield ignore_progress
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    terminal = console.Console(stderr=True)
    with progress.Progress(
        *columns, console=terminal, transient=True, redirect_stdout=False
    ) as bar:
        task_id = bar.add_task("", total=None)

        def update_bar(description: str, completed: float, total: float | None) -> None:
            bar.update(task_id, description=description, completed=completed, total=total)

        yield update_bar
