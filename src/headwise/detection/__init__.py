"""Face detection: images to boxes, and each detector's search strategy for video."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from headwise.detection.base import DEFAULT_CONFIG, Detector, DetectorConfig
from headwise.detection.default import DefaultDetector
from headwise.detection.plugins import FunctionDetector, YuNet
from headwise.detection.viola_jones import ViolaJones
from headwise.errors import ModelError
from headwise.geometry.crops import Image
from headwise.models import NetworkEnsemble

__all__ = [
    "DETECTORS",
    "DefaultDetector",
    "Detector",
    "DetectorChoice",
    "DetectorConfig",
    "ViolaJones",
    "load_detector",
]

DETECTORS = ("default", "viola-jones")

type DetectorChoice = str | os.PathLike[str] | Callable[[Image], Any] | Detector


def load_detector(
    detector: DetectorChoice,
    config: DetectorConfig = DEFAULT_CONFIG,
    network: NetworkEnsemble | None = None,
) -> Detector:
    """Load a detector.

    Parameters
    ----------
    detector : str, path, callable or Detector
        One of `DETECTORS`, the path of a YuNet ONNX file, or a function from an image to boxes.
        An object that implements `Detector` is returned unchanged.
    config : DetectorConfig
    network : NetworkEnsemble, optional
        The default pose network if it is already loaded, for the default detector to share.

    Returns
    -------
    Detector

    Raises
    ------
    ModelError
        If there is no such detector, or its file cannot be loaded.
    """
    if detector == "default":
        return DefaultDetector(network or NetworkEnsemble(config.threads), config)
    if detector == "viola-jones":
        return ViolaJones(config)
    if isinstance(detector, str | os.PathLike) and Path(detector).is_file():
        return YuNet(Path(detector), config)
    if isinstance(detector, Detector):
        return detector
    if callable(detector):
        return FunctionDetector(detector, config)
    raise ModelError(f"{detector}: no such detector; use {', '.join(DETECTORS)} or a YuNet file")
