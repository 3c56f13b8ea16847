"""The ``/file`` WebSocket: a photo or video in, its table, overlay and report out.

The query gives the file's `name` and `size`, and optionally `model`, `region` and `anonymize=true`.
After the server's `ready`, the client sends the content as binary messages. `FileJob` describes the
responses, unless the file is rejected with an `error`. Closing the connection stops the work.
"""

from collections.abc import AsyncIterator
from contextlib import closing

from starlette.concurrency import iterate_in_threadpool
from starlette.websockets import WebSocket

from headwise.errors import InputError
from headwise.web.file_job import FileJob
from headwise.web.limits import ConcurrencyLimiter, Limits
from headwise.web.messages import accept_connection, receive_message
from headwise.web.registry import ModelRegistry
from headwise.web.uploads import create_upload


class FileEndpoint:
    """Receives one file on each connection, and runs a `FileJob` on it.

    With `anonymize`, every result is anonymized, whatever the client requests.
    """

    def __init__(self, registry: ModelRegistry, limits: Limits, anonymize: bool) -> None:
        self._anonymize = anonymize
        self._registry = registry
        self._limits = limits
        self._limiter = ConcurrencyLimiter(limits.files.max_concurrent, "files")

    async def handle_connection(self, socket: WebSocket) -> None:
        """Receive the file, send the job's messages, and delete the file."""
        query = socket.query_params
        async with accept_connection(socket):
            model_name, config = self._registry.parse_query(query)
            anonymize = self._anonymize or query.get("anonymize") == "true"
            name, byte_count = query.get("name") or "the file", _parse_size(query.get("size", ""))
            with self._limiter.acquire(), create_upload(name, self._limits.files) as upload:
                upload.check_byte_count(byte_count)
                await socket.send_json({"ready": True})
                chunks = _receive_chunks(socket, byte_count)
                await upload.write_chunks(chunks, self._limits.upload_timeout_s)
                job = FileJob(upload, config, model_name, anonymize)
                with closing(job.iter_messages()) as messages:
                    async for message in iterate_in_threadpool(messages):
                        if isinstance(message, bytes):
                            await socket.send_bytes(message)
                        else:
                            await socket.send_json(message)
            # The client may start another job on this message, so release the slot first.
            await socket.send_json(job.build_final_message())


def _parse_size(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InputError(f"size must be the file's length in bytes; got {text!r}") from None


async def _receive_chunks(socket: WebSocket, byte_count: int) -> AsyncIterator[bytes]:
    while byte_count > 0:
        chunk = await receive_message(socket)
        if not isinstance(chunk, bytes):
            raise InputError("a file must be sent as binary messages")
        byte_count -= len(chunk)
        yield chunk
