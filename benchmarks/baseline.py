"""Stored figures, and the check that fails when a measurement is worse than its stored figure."""

import json
from pathlib import Path
from typing import NamedTuple

RESULTS_DIRECTORY = Path(__file__).with_name("results")


class Metric(NamedTuple):
    """A measurement. It may be worse than the stored one by `tolerance`, which covers its noise."""

    value: float
    is_higher_better: bool
    tolerance: float = 0


def check_metrics(name: str, metrics: dict[str, Metric], *, store: bool = False) -> bool:
    """Print `metrics` beside the figures in `results/<name>.json`, and return whether all hold.

    A stored figure that was not measured fails too. With `store`, `metrics` replace the file.
    """
    path = RESULTS_DIRECTORY / f"{name}.json"
    stored: dict[str, float] = json.loads(path.read_text()) if path.exists() else {}
    failures = [f"{key} was not measured" for key in stored if key not in metrics]
    for key, (value, is_higher_better, tolerance) in metrics.items():
        expected = stored.get(key, value)
        loss = expected - value if is_higher_better else value - expected
        print(f"{key:64} {value:9.4g}" + (f"   stored {expected:.4g}" if key in stored else ""))
        if not loss <= tolerance + 1e-4:
            failures.append(f"{key} went from {expected:.4g} to {value:.4g}")
    for failure in failures:
        print(f"REGRESSION: {failure}")
    if store:
        values = {key: round(float(metric.value), 4) for key, metric in metrics.items()}
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(values, indent=2) + "\n")
    return store or not failures
