"""The exceptions that headwise raises for invalid input."""

import os


class HeadwiseError(Exception):
    """An error that the user can correct. The message is one line that names the cause.

    Parameters
    ----------
    reason : str
        The cause, without the path.
    path : path-like, optional
        The file, camera or stream that the error concerns. The message starts with it.

    Attributes
    ----------
    reason : str
    path : str or None
    """

    def __init__(self, reason: str, path: str | os.PathLike[str] | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.path = None if path is None else os.fspath(path)

    def __str__(self) -> str:
        return self.reason if self.path is None else f"{self.path}: {self.reason}"


class InputError(HeadwiseError, ValueError):
    """An image, box, table or setting is invalid."""


class UsageError(InputError):
    """A setting or an output path was rejected before any work started: exit status 2."""


class MediaError(HeadwiseError, OSError):
    """An image, video, camera or output file cannot be read or written."""


class ModelError(HeadwiseError, ValueError):
    """A model or detector cannot be loaded."""


class BatchError(HeadwiseError):
    """A run had several failures, and processed everything else.

    Attributes
    ----------
    errors : list of HeadwiseError
        Each failure.
    """

    def __init__(self, errors: list[HeadwiseError]) -> None:
        super().__init__("\n".join([f"{len(errors)} failures:", *map(str, errors)]))
        self.args = (errors,)  # Pickling calls the constructor with these.
        self.errors = errors


def format_cause(error: BaseException) -> str:
    """Return another library's error message on one line, without its number or path."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    text = " ".join(text.split())
    is_capitalized_word = text[1:2].islower()
    return text[0].lower() + text[1:] if is_capitalized_word else text
