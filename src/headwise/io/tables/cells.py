"""Numbers and text in table cells, as people and spreadsheets write them."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto

_MISSING_VALUES = frozenset({"", "na", "n/a", "#n/a", "nan", "none", "null"})
_TYPOGRAPHIC_FORMS = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH FULL STOP}", "---.", "°"
)
# 1,234 and 1.234 are each a fraction in some locales and a thousands grouping in others.
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")  # noqa: RUF001
_FRACTION = re.compile(r"[^.,]*([.,])\d+\s*")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


class NumberKind(Enum):
    """What a column holds."""

    INTEGER = auto()
    SMALL = auto()
    """The values are under 1000, so a separator is always a decimal mark."""
    GENERAL = auto()


def find_decimal_mark(columns: Iterable[tuple[Iterable[object], NumberKind]]) -> str | None:
    """Return the decimal mark that most of the unambiguous cells use, if any cell has one."""
    counts = Counter(
        match[1]
        for cells, kind in columns
        for cell in cells
        if isinstance(cell, str) and (match := _FRACTION.fullmatch(cell))
        if kind is NumberKind.SMALL or not _AMBIGUOUS_NUMBER.fullmatch(cell.strip())
    )
    return max(counts, key=counts.__getitem__, default=None)


def parse_number(cell: str, kind: NumberKind, decimal_mark: str | None, delimiter: str) -> float:
    """Return the finite number in `cell`, or NaN if it is empty.

    Parameters
    ----------
    cell : str
    kind : NumberKind
    decimal_mark : str or None
        The file's decimal mark, if it shows one. It decides only cells such as 1,234 and 1.234.
    delimiter : str
        The file's delimiter. A semicolon suggests a locale in which a point groups thousands.

    Raises
    ------
    ValueError
        If the cell is not a number or is ambiguous. The message continues "COLUMN is ".
    """
    text = "".join(cell.translate(_TYPOGRAPHIC_FORMS).split())
    if text.lower() in _MISSING_VALUES:
        return math.nan
    grouping = _GROUPED_NUMBER.fullmatch(text)
    if ambiguous := _AMBIGUOUS_NUMBER.fullmatch(text):
        mark = ambiguous[1]
        if decimal_mark is None and mark == "." and delimiter != ";":
            decimal_mark = "."
        if kind is NumberKind.SMALL or mark == decimal_mark:
            grouping = None
        elif decimal_mark is None and (kind is NumberKind.GENERAL or text.endswith("000")):
            alternatives = f"{text.replace(mark, '')} or {float(text.replace(',', '.')):g}"
            raise ValueError(f"{text}, which may be thousands or a fraction; write {alternatives}")
    text = (text.replace(grouping[1], "") if grouping else text).replace(",", ".")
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
