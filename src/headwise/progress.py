"""The callback through which a long computation reports its progress."""

from collections.abc import Callable

type ProgressCallback = Callable[[str, float, float | None], None]
"""Receives the description of the current stage, the amount completed, and the total if known."""


def ignore_progress(description: str, completed: float, total: float | None) -> None:
    """Ignore a progress report."""
