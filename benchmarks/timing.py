"""Timing that stays fair on a machine whose speed drifts."""

import statistics
import time
from collections.abc import Callable, Mapping


def measure_median_seconds(
    callables: Mapping[str, Callable[[], object]], *, rounds: int = 15, calls: int = 1
) -> dict[str, float]:
    """Return the median time of one call of each callable, by name.

    The callables are interleaved, `calls` calls at a time, so that drift affects them equally.
    Each is first called once untimed, for compilation and cold caches.
    """
    for function in callables.values():
        function()
    samples: dict[str, list[float]] = {name: [] for name in callables}
    for _ in range(rounds):
        for name, function in callables.items():
            start = time.perf_counter()
            for _ in range(calls):
                function()
            samples[name].append((time.perf_counter() - start) / calls)
    return {name: statistics.median(times) for name, times in samples.items()}
