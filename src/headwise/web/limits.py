"""The server's resource limits, and the error that rejects a request."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import NamedTuple

from headwise.errors import InputError

MEGABYTE = 1_000_000
MAX_MESSAGE_BYTES = 4 * MEGABYTE
"""The limit on one WebSocket message: a camera frame, or a chunk of a file."""


class UploadLimits(NamedTuple):
    """The limits on one kind of upload."""

    max_concurrent: int
    max_bytes: int
    max_pixels: int
    """Per frame. A small file can hold a huge image."""
    max_decoding_bytes: int = 900 * MEGABYTE
    """For a still image. Some formats need four times as much memory for a pixel as others."""


class Limits(NamedTuple):
    """The limits that bound the server's memory and disk use."""

    max_cameras: int = 4
    # An overlay needs colour copies, at about 13 bytes a pixel; the HTTP API needs about 5.
    files: UploadLimits = UploadLimits(2, 1000 * MEGABYTE, 65_000_000)
    images: UploadLimits = UploadLimits(16, 64 * MEGABYTE, 110_000_000)
    upload_timeout_s: float = 30.0
    """How long an upload may send nothing."""


class RequestError(InputError):
    """A request was rejected. `status` is the HTTP status of the response."""

    def __init__(self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status


class ConcurrencyLimiter:
    """Rejects requests beyond `max_count` instead of queueing them. It is not thread-safe."""

    def __init__(self, max_count: int, plural_noun: str) -> None:
        self._available_count = max_count
        self._busy_message = (
            f"the server is busy with other {plural_noun} (at most {max_count}); try again later"
        )

    @contextmanager
    def acquire(self) -> Iterator[None]:
        """Hold a slot for the duration of the block; raise `RequestError` if none is available."""
        if not self._available_count:
            raise RequestError(self._busy_message, HTTPStatus.SERVICE_UNAVAILABLE)
        self._available_count -= 1
        try:
            yield
        finally:
            self._available_count += 1
