"""Boxes to angles: the pose networks, the bundled descriptor models and trained models."""

import os
from pathlib import Path

from headwise.errors import ModelError
from headwise.geometry import Poses
from headwise.models.base import PoseModel
from headwise.models.ensemble import NetworkEnsemble
from headwise.models.network import Network
from headwise.models.sessions import WEIGHTS

__all__ = [
    "BUNDLED",
    "ModelChoice",
    "Network",
    "NetworkEnsemble",
    "PoseModel",
    "Poses",
    "load_model",
]

_ENSEMBLES = ("default", "accurate")
BUNDLED = (*_ENSEMBLES, "cwgdd", "lbif")

type ModelChoice = str | os.PathLike[str] | PoseModel


def load_model(model: ModelChoice, threads: int = 1) -> PoseModel:
    """Load a bundled model by name, or a model file. A loaded model is returned as it is.

    Raises
    ------
    ModelError
        If `model` is none of these, or its file is damaged.
    """
    if not isinstance(model, str | os.PathLike):
        if not hasattr(model, "predict"):
            raise ModelError(f"model must be a name, a path or a trained model; got {model!r}")
        return model
    if model in _ENSEMBLES:
        return NetworkEnsemble(threads, is_accurate=model == "accurate")
    path = WEIGHTS / f"{model}.headwise" if model in BUNDLED else Path(model)
    if not path.exists():
        reason = f"no such model file; the bundled models are {', '.join(BUNDLED)}"
        raise ModelError(reason, path=model)
    from headwise.models.fitted import FittedModel  # The pose networks start faster without it.

    return FittedModel.load(path, threads)
