"""Numbers and text in table cells, as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable, Set
from enum import Enum, auto

_MISSING_VALUES = frozenset({"", "na", "n/a", "#n/a", "nan", "none", "null"})
_TYPOGRAPHIC_FORMS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "°": None})
# 1,234 and 1.234 are each a fraction in some locales and a thousands grouping in others.
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_SEPARATOR = re.compile("[.,]")
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


class NumberKind(Enum):
    """What a column holds, which decides how a cell such as 1,234 is read."""

    INTEGER = auto()
    """The separator groups thousands."""
    SMALL = auto()
    """The value is under 1000, so the separator is a decimal mark."""
    GENERAL = auto()
    """The decimal marks of the table's other cells decide."""


def find_decimal_marks(cells: Iterable[str], kind: NumberKind) -> set[str]:
    """Return the characters that `cells` unambiguously use as decimal marks."""
    marks = set()
    for cell in () if kind is NumberKind.INTEGER else cells:
        if kind is NumberKind.SMALL or not _AMBIGUOUS_NUMBER.fullmatch(cell.strip()):
            marks.update(_SEPARATOR.findall(cell)[-1:])
    return marks


def parse_number(cell: str, kind: NumberKind, decimal_marks: Set[str]) -> float:
    """Return the finite number in `cell`, or NaN if it is empty.

    Raises
    ------
    ValueError
        If the cell is not a number or is ambiguous. The message continues "COLUMN is ".
    """
    text = "".join(cell.translate(_TYPOGRAPHIC_FORMS).split())
    if text.lower() in _MISSING_VALUES:
        return math.nan
    *group_marks, last_mark = _SEPARATOR.findall(text) or ["."]
    if kind is not NumberKind.SMALL and _AMBIGUOUS_NUMBER.fullmatch(text):
        if kind is NumberKind.INTEGER or (decimal_marks and last_mark not in decimal_marks):
            text = text.replace(last_mark, "")
        elif last_mark == "," and decimal_marks != {","}:
            raise ValueError(
                f"{text}, which may be thousands or a fraction; "
                f"write {text.replace(',', '')} or {text.replace(',', '.')}"
            )
    elif group_marks and last_mark not in group_marks:
        text = text.replace(group_marks[0], "")
    text = text.replace(",", ".")
    if not _NUMBER.fullmatch(text) or math.isinf(value := float(text)):
        raise ValueError(f"{cell.strip()[:40]!r}, which is not a number")
    return value


def escape_csv_text(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if text.startswith(_FORMULA_PREFIXES) and not _NUMBER.fullmatch(text.replace(",", ".")):
        return f"'{text}"
    return text


def unescape_csv_text(cell: str) -> str:
    """Invert `escape_csv_text`."""
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_PREFIXES) else cell
