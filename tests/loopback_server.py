"""A server on loopback, for tests of network sources."""

import socketserver
import threading
from contextlib import contextmanager


@contextmanager
def serve(handler, tls_context=None):
    """Run a TCP server on loopback, and yield its host and port."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        if tls_context:
            server.socket = tls_context.wrap_socket(server.socket, server_side=True)
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
