"""Store an upload in a temporary directory, because the decoders read from files."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from headwise.errors import BatchError, HeadwiseError
from headwise.files import translate_write_errors
from headwise.io.images import estimate_decoding_bytes
from headwise.io.reading import read_frame_size
from headwise.io.sources import Source, SourceKind
from headwise.io.suffixes import MEDIA_SUFFIXES
from headwise.web.limits import MEGABYTE, RequestError, UploadLimits

_MAX_NAME_LENGTH = 255


class Upload(NamedTuple):
    """An uploaded file in a private directory, which may also hold files derived from it."""

    name: str
    """The user's name for the file. It is never used in a path."""
    path: Path
    limits: UploadLimits

    def check_byte_count(self, byte_count: int) -> None:
        """Raise `RequestError` if `byte_count` exceeds the limit."""
        if byte_count > self.limits.max_bytes:
            raise self._create_size_error(
                f"over the limit of {self.limits.max_bytes / MEGABYTE:g} MB"
            )

    def check_pixel_count(self, source: Source) -> None:
        """Raise `RequestError` if the headers of `source`, this file, declare too many pixels."""
        width, height = read_frame_size(source)
        if width * height > self.limits.max_pixels:
            limit = f"{self.limits.max_pixels / 1e6:g} megapixels"
            raise self._create_size_error(f"{width}x{height} is over the limit of {limit}")
        if source.kind is SourceKind.IMAGE:
            byte_count, max_byte_count = (
                estimate_decoding_bytes(self.path),
                self.limits.max_decoding_bytes,
            )
            if byte_count > max_byte_count:
                raise self._create_size_error(
                    f"decoding {width}x{height} in this format needs {byte_count / MEGABYTE:.0f} "
                    f"MB of memory, over the limit of {max_byte_count / MEGABYTE:g} MB"
                )

    async def write_chunks(self, chunks: AsyncIterator[bytes], timeout_s: float) -> None:
        """Write the content, enforcing the size limit whatever size the client declared.

        Raises
        ------
        RequestError
            If the content is too large, or no chunk arrives for `timeout_s`.
        """
        with translate_write_errors(self.path), self.path.open("wb") as file:
            while (chunk := await self._receive_chunk(chunks, timeout_s)) is not None:
                self.check_byte_count(file.tell() + len(chunk))
                file.write(chunk)

    def format_error(self, error: HeadwiseError) -> str:
        """Return an error's message, with the user's file name in place of a temporary path."""
        if isinstance(error, BatchError):
            return "\n".join(map(self.format_error, error.errors))
        if error.path is not None and Path(error.path).parent == self.path.parent:
            return f"{self.name}: {error.reason}"
        return str(error)

    def format_notice(self, notice: str) -> str:
        """Return a run's notice, with the user's file name in place of the temporary path."""
        return self.name + notice.removeprefix(str(self.path))

    async def _receive_chunk(self, chunks: AsyncIterator[bytes], timeout_s: float) -> bytes | None:
        try:
            async with asyncio.timeout(timeout_s):
                return await anext(chunks, None)
        except TimeoutError:
            message = f"{self.name}: the upload sent nothing for {timeout_s:g} s"
            raise RequestError(message, HTTPStatus.REQUEST_TIMEOUT) from None

    def _create_size_error(self, reason: str) -> RequestError:
        message = f"{self.name}: {reason}; `headwise estimate` accepts larger files"
        return RequestError(message, HTTPStatus.CONTENT_TOO_LARGE)


@contextmanager
def create_upload(name: str, limits: UploadLimits) -> Iterator[Upload]:
    """Yield an `Upload` whose directory is deleted when the block ends.

    Raises
    ------
    RequestError
        In place of any `HeadwiseError` in the block. It names the file as the user does.
    """
    name = "".join(char if char.isprintable() else " " for char in name[-_MAX_NAME_LENGTH:])
    suffix = Path(name).suffix.lower()
    with translate_write_errors(name):
        temporary_directory = TemporaryDirectory(prefix="headwise-")
    with temporary_directory as directory:
        # The directory's random name keeps the file's from coinciding with the user's.
        path = Path(directory, Path(directory).name + (suffix if suffix in MEDIA_SUFFIXES else ""))
        upload = Upload(name, path, limits)
        try:
            yield upload
        except RequestError:
            raise
        except HeadwiseError as error:
            raise RequestError(upload.format_error(error)) from error
