"""Track ids and smoothed poses for the heads in a video."""

from headwise.tracking.tracker import Tracker

__all__ = ["Tracker"]
