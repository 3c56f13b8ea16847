"""Context managers that change OpenCV's process-wide settings for the duration of a call."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import cv2

from headwise.checks import check_integer

# Reentrant, because garbage collection can close an abandoned context while the lock is held.
_lock = threading.RLock()
# The thread count to restore, for each active `limit_threads` context.
_original_counts: dict[object, int] = {}


@contextmanager
def silence_opencv() -> Iterator[None]:
    """Disable OpenCV's log, around calls whose failures are reported as exceptions."""
    logging = cv2.utils.logging
    previous_level = logging.getLogLevel()
    try:
        logging.setLogLevel(logging.LOG_LEVEL_SILENT)
        yield
    finally:
        logging.setLogLevel(previous_level)


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Set OpenCV's thread count for the duration of the block.

    The count is process-wide, so contexts that nest or overlap across threads share it: the first
    to enter sets it, and the last to exit restores it. If an interrupt prevents the call of
    `__exit__`, the count is restored when the generator is collected.
    """
    token = object()
    try:
        with _lock:
            _original_counts[token] = next(iter(_original_counts.values()), cv2.getNumThreads())
            if len(_original_counts) == 1:
                cv2.setNumThreads(count)
        yield
    finally:
        try:
            _release_limit(token)
        except KeyboardInterrupt:
            _release_limit(token)
            raise


def _release_limit(token: object) -> None:
    """End one `limit_threads` context. It is idempotent."""
    with _lock:
        if _original_counts.keys() == {token}:
            cv2.setNumThreads(_original_counts[token])
        _original_counts.pop(token, None)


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
