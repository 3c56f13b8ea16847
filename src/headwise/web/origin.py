"""Keep other web sites from calling the server, and the page from calling other sites."""

import re
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

# Any port is accepted, because a tunnel may forward one port to another.
_LOOPBACK_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' blob:; media-src blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class OriginMiddleware:
    """Accepts requests from the page's own origin, and from programs, which send no origin."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        rejection_reason = _get_rejection_reason(Headers(scope=scope))
        if rejection_reason is None:
            handler = self._app
        elif scope["type"] == "websocket":
            handler = WebSocketClose()
        else:
            handler = JSONResponse({"error": rejection_reason}, HTTPStatus.FORBIDDEN)
        await handler(scope, receive, send_with_headers)


def _get_rejection_reason(headers: Headers) -> str | None:
    host = headers.get("host", "")
    # Prevent DNS rebinding: a site that resolves its own name to loopback would be same-origin.
    if not _LOOPBACK_HOST_PATTERN.fullmatch(host):
        return "the Host header must be 127.0.0.1 or localhost"
    if any(origin != f"http://{host}" for origin in headers.getlist("origin")):
        return "the Origin header must be that of this server's own page"
    return None
