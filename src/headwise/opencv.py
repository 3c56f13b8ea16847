"""Context managers that change OpenCV's process-wide settings for the duration of a call."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import cv2

from headwise.checks import check_integer

_LOG_LEVEL_SILENT = 0


@contextmanager
def silence_opencv() -> Iterator[None]:
    """Disable OpenCV's log, around calls whose failures are reported as exceptions."""
    # The user's own opencv-python can replace our wheel, and 4.13 moved this function.
    set_log_level = getattr(cv2.utils, "logging", cv2).setLogLevel
    previous_level = set_log_level(_LOG_LEVEL_SILENT)
    try:
        yield
    finally:
        set_log_level(previous_level)


@dataclass(slots=True)
class _ThreadLimitState:
    active_count: int = 0
    original_thread_count: int = 0


_state = _ThreadLimitState()
_state_lock = threading.Lock()


class ThreadLimit:
    """A reusable context manager that sets OpenCV's thread count and then restores it.

    The count is process-wide, so contexts that nest or overlap across threads share it: the first
    to enter sets it, and the last to exit restores it.

    Parameters
    ----------
    count : int
        The maximum number of threads, at least 1.
    """

    def __init__(self, count: int) -> None:
        self.count = check_integer("threads", count, 1)

    def __enter__(self) -> None:
        with _state_lock:
            if not _state.active_count:
                _state.original_thread_count = cv2.getNumThreads()
                cv2.setNumThreads(self.count)
            _state.active_count += 1

    def __exit__(self, *exception_info: object) -> None:
        with _state_lock:
            _state.active_count -= 1
            if not _state.active_count:
                cv2.setNumThreads(_state.original_thread_count)
