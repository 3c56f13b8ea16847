"""The inputs that all experiments of one run share."""

from typing import NamedTuple

from headwise.experiments.papers.crops import FaceCrops
from headwise.experiments.papers.database_specs import DatabaseSpec, find_database_spec
from headwise.experiments.papers.folds import Fold
from headwise.experiments.papers.runner import FoldRunner


class SearchBudget(NamedTuple):
    """The sizes of the expensive steps. The first three defaults are the CWGDD paper's."""

    population_size: int = 20
    generation_count: int = 100
    tree_count: int = 500
    clips_per_fold: int = 5
    """The maximum number of a fold's test subjects for whom a video is synthesised."""


QUICK_BUDGET = SearchBudget(population_size=4, generation_count=2, tree_count=10, clips_per_fold=1)


class ExperimentContext(NamedTuple):
    """The face crops, their folds, and the resources for computing on them."""

    crops: FaceCrops
    folds: list[Fold]
    runner: FoldRunner
    budget: SearchBudget = SearchBudget()

    @property
    def axes(self) -> list[str]:
        """The axes that are classified."""
        return list(self.folds[0].labels)

    @property
    def primary_axis(self) -> str:
        """The axis of the parameter sweeps: pan, as in the papers, or tilt if there is no pan."""
        return self.axes[0]

    @property
    def primary_axis_folds(self) -> list[Fold]:
        """The folds with the labels of `primary_axis` only."""
        return [fold.select_axis(self.primary_axis) for fold in self.folds]

    @property
    def database(self) -> DatabaseSpec:
        """The specification of the database that the crops come from."""
        return find_database_spec(self.crops.heads)
