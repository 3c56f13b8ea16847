import itertools
import sys
from contextlib import suppress

import cv2

from headwise.opencv import limit_threads, silence_opencv


def test_overlapping_thread_limits_restore_the_count_once():
    original_count = cv2.getNumThreads()
    first, second = limit_threads(original_count + 2), limit_threads(1)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert cv2.getNumThreads() == original_count + 2
    second.__exit__(None, None, None)
    assert cv2.getNumThreads() == original_count


def run_with_interrupt(event_index, thread_count):
    """Interrupt a limited block at one of the points where Python handles signals."""
    counter = itertools.count()

    def profile(frame, event, argument):
        is_signal_check = event == "call" or (event == "c_return" and "Threads" in repr(argument))
        if is_signal_check and next(counter) == event_index:
            raise KeyboardInterrupt

    try:
        sys.setprofile(profile)
        with limit_threads(thread_count):
            pass
    finally:
        sys.setprofile(None)


def test_interrupt_at_any_point_restores_the_thread_count():
    original_count = cv2.getNumThreads()
    for event_index in itertools.count():
        is_interrupted = True
        with suppress(KeyboardInterrupt):
            run_with_interrupt(event_index, original_count + 2)
            is_interrupted = False
        assert cv2.getNumThreads() == original_count
        if not is_interrupted:
            break
    assert event_index > 6


def test_log_level_is_restored():
    original_level = cv2.utils.logging.getLogLevel()
    with silence_opencv():
        assert cv2.utils.logging.getLogLevel() == cv2.utils.logging.LOG_LEVEL_SILENT
    assert cv2.utils.logging.getLogLevel() == original_level
