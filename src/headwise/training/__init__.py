"""Training of a pose model on a user's labels, with subject-disjoint validation."""

from headwise.training.methods import METHODS
from headwise.training.trainer import TrainingResult, train

__all__ = ["METHODS", "TrainingResult", "train"]
