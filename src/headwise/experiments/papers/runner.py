"""Parallel execution of cross-validation folds, with progress reporting."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from joblib import Parallel, delayed, parallel_config

from headwise.experiments.papers.folds import Fold
from headwise.progress import ProgressCallback, ignore_progress


class FoldRunner(NamedTuple):
    """Runs tasks in `jobs` single-threaded processes."""

    jobs: int = 1
    progress: ProgressCallback = ignore_progress

    def run_tasks[Key, Result](
        self, stage: str, tasks: Mapping[Key, Callable[[Fold], Result]], folds: Sequence[Fold]
    ) -> dict[Key, list[Result]]:
        """Run every task on every fold, and return each task's results in fold order."""
        calls = [delayed(task)(fold) for task in tasks.values() for fold in folds]
        with parallel_config("loky", inner_max_num_threads=1):
            pending = Parallel(self.jobs, return_as="generator", batch_size=1)(calls)
            completed = list(self.track_progress(stage, pending, len(calls)))
        results = iter(completed)
        return {key: [next(results) for _ in folds] for key in tasks}

    def track_progress[Item](self, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        """Yield `items`, reporting each one as a completed step of `stage`."""
        self.progress(stage, 0, total)
        for completed_count, item in enumerate(items, 1):
            self.progress(stage, completed_count, total)
            yield item
