"""Validate settings. Each function returns the value, or raises an error that names the setting."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from headwise.errors import UsageError


def check_integer(name: str, value: Any, minimum: int, maximum: float = math.inf) -> int:
    """Return `value` as an int; raise `UsageError` unless it is an integer within the bounds."""
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if is_integer and minimum <= int(value) <= maximum:
        return int(value)
    raise UsageError(f"{name} must be an integer {_format_bounds(minimum, maximum)}, got {value!r}")


def check_number(name: str, value: Any, minimum: float, maximum: float = math.inf) -> float:
    """Return `value` as a float; raise `UsageError` unless it is finite and within the bounds."""
    if isinstance(value, Real) and math.isfinite(value) and minimum <= float(value) <= maximum:
        return float(value)
    bounds = _format_bounds(minimum, maximum)
    raise UsageError(f"{name} must be a finite number {bounds}, got {value!r}")


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value`; raise `UsageError` unless it is one of `choices`."""
    if isinstance(value, str) and value in choices:
        return value
    raise UsageError(f"{name} must be {' or '.join(map(repr, choices))}, got {value!r}")


def _format_bounds(minimum: float, maximum: float) -> str:
    if maximum < math.inf:
        return f"from {minimum:g} to {maximum:g}"
    return f"of at least {minimum:g}"
