"""Read a text file that a user or another program wrote."""

import logging
from pathlib import Path

from headwise.errors import InputError
from headwise.files import translate_read_errors

# Statistics cannot tell other code pages apart from the few names that a table holds.
LEGACY_ENCODINGS = ("cp1252", "iso8859-1")
_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    *LEGACY_ENCODINGS,
)

_logger = logging.getLogger(__name__)


def read_text(path: Path) -> str:
    """Return the content of a Unicode or Windows-1252 file, with its line endings unchanged.

    Raises
    ------
    InputError
        If the content is not text.
    MediaError
        If the file cannot be read.
    """
    import chardet  # A run that reads no text file starts faster without it.

    with translate_read_errors(path):
        content = path.read_bytes()
    encoding = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, compat_names=False
    )["encoding"]
    if encoding in LEGACY_ENCODINGS:
        message = (
            "%s: not UTF-8, so read as Western European text; if names are wrong, save as UTF-8"
        )
        _logger.warning(message, path)
    try:
        return content.decode(encoding or "utf-8")
    except UnicodeError:
        raise InputError("not a text file in UTF-8 or UTF-16", path=path) from None
