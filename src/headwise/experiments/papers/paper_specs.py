"""One specification record for each paper."""

from collections.abc import Callable
from typing import NamedTuple

from headwise.experiments.papers.context import QUICK_BUDGET, ExperimentContext, SearchBudget
from headwise.experiments.papers.cwgdd import run_cwgdd_experiments
from headwise.experiments.papers.database_specs import DatabaseSpec
from headwise.experiments.papers.lbif import run_lbif_experiments
from headwise.experiments.papers.results import PaperResults


class PaperSpec(NamedTuple):
    """Everything that `reproduce` needs to know about one paper."""

    name: str
    """The value of `paper` in `reproduce`."""
    run_experiments: Callable[[ExperimentContext], PaperResults]
    template: str
    """The report's file in `templates/`."""
    default_fold_count: int = 3
    quick_budget: SearchBudget = SearchBudget()
    """The budget with `quick=True`."""
    detectors: tuple[str, ...] = ()
    """The non-default detectors that the experiments use, which may fail to load."""

    def get_fold_count(self, database: DatabaseSpec) -> int:
        """Return the number of cross-validation folds that the paper uses on `database`."""
        return database.fold_counts.get(self.name, self.default_fold_count)


CWGDD_PAPER = PaperSpec(
    name="cwgdd",
    run_experiments=run_cwgdd_experiments,
    template="cwgdd.html.jinja",
    quick_budget=QUICK_BUDGET,
    detectors=("viola-jones",),
)
LBIF_PAPER = PaperSpec(
    name="lbif", run_experiments=run_lbif_experiments, template="lbif.html.jinja"
)
PAPERS = {paper.name: paper for paper in (CWGDD_PAPER, LBIF_PAPER)}
