"""The JSON records and the WebSocket conventions that the endpoints share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from headwise.errors import HeadwiseError
from headwise.export.colours import get_track_colour
from headwise.geometry import Frame, Heads
from headwise.io.tables.rows import COLUMNS, build_rows, get_columns

type Record = dict[str, Any]

_HEAD_COLUMNS = slice(COLUMNS.index("track_id"), None)


def build_head_records(heads: Heads, positions: bool) -> list[Record]:
    """Return a record for each head, with the table's column names and rounding."""
    if not len(heads):
        return []
    names = get_columns(positions)[_HEAD_COLUMNS]
    rows = build_rows(Frame("", 0, None, heads), positions)
    return [dict(zip(names, row[_HEAD_COLUMNS], strict=True)) for row in rows]


def build_display_records(heads: Heads) -> list[Record]:
    """Return head records with the `label` and the CSS `color` that overlays give each head."""
    records = build_head_records(heads, positions=False)
    for index, record in enumerate(records):
        track_id = record["track_id"]
        record |= describe_track(index if track_id is None else track_id)
        if track_id is None:
            record["label"] = str(index + 1)
    return records


def describe_track(track_id: int) -> Record:
    """Return the `label` and the CSS `color` that overlays give a track."""
    return {"label": f"#{track_id}", "color": "#" + bytes(get_track_colour(track_id)).hex()}


async def receive_message(socket: WebSocket) -> str | bytes:
    """Return the next message; raise `WebSocketDisconnect` if the client has disconnected."""
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return message["bytes"] if message.get("text") is None else message["text"]


@asynccontextmanager
async def accept_connection(socket: WebSocket) -> AsyncIterator[None]:
    """Keep `socket` open during the block, and send any exception as an `error` message."""
    with suppress(WebSocketDisconnect):
        await socket.accept()
        try:
            yield
        except HeadwiseError as error:
            await socket.send_json({"error": str(error)})
        except WebSocketDisconnect:
            raise
        except Exception:
            # Without a message, the page would report that the server has stopped.
            with suppress(WebSocketDisconnect):
                await socket.send_json({"error": "the server failed; its terminal shows why"})
            raise
        await socket.close()
