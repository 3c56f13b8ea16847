"""Context managers that change OpenCV's process-wide settings for the duration of a call."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import cv2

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
