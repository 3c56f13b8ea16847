"""The HTTP server, which listens on loopback only."""

import os
import socket

import uvicorn
from starlette.types import ASGIApp

from headwise.errors import InputError, format_cause
from headwise.web.limits import MAX_MESSAGE_BYTES

_LOOPBACK_ADDRESS = "127.0.0.1"
_SHUTDOWN_TIMEOUT_S = 5


class LocalServer:
    """A server that binds its port on construction, so `url` can be opened before `run`.

    Parameters
    ----------
    app : ASGIApp
    port : int
        0 selects any free port.

    Attributes
    ----------
    port : int
    url : str

    Raises
    ------
    InputError
        If the port is unavailable.
    """

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._socket = _create_listener(port)
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://{_LOOPBACK_ADDRESS}:{self.port}"
        config = uvicorn.Config(
            app,
            lifespan="off",
            log_config=None,
            # Request URLs contain the names of users' files.
            access_log=False,
            proxy_headers=False,
            ws="websockets-sansio",
            ws_max_size=MAX_MESSAGE_BYTES,
            # Compressing a frame would take longer than estimating its poses.
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_S,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until `stop`, SIGINT or SIGTERM. Each lets requests delete their files first."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        """Make `run` return. It is safe to call from any thread or a signal handler."""
        self._server.should_exit = True


def _create_listener(port: int) -> socket.socket:
    # asyncio disables Nagle's algorithm, which delays a response by 40 ms, only if proto is TCP.
    listener = socket.socket(proto=socket.IPPROTO_TCP)
    try:
        # This allows an immediate restart. On Windows it would also allow binding a port in use.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind((_LOOPBACK_ADDRESS, port))
        listener.listen()
    except OSError as error:
        listener.close()
        message = f"port {port}: {format_cause(error)}; choose another with --port"
        raise InputError(message) from error
    return listener
