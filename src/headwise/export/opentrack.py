"""One person's pose, as the packets of opentrack's "UDP over network" input."""

import socket
import struct
from urllib.parse import urlsplit

import numpy as np

from headwise.errors import MediaError, UsageError, format_cause
from headwise.geometry import Heads
from headwise.geometry.heads import NO_TRACK

_DEFAULT_PORT = 4242
# x, y, z in centimetres, then yaw, pitch, roll in degrees.
_PACKET = struct.Struct("<6d")


class OpentrackSender:
    """Sends the pose of the largest head, and stays with that track while it is visible.

    Parameters
    ----------
    address : str
        ``host`` or ``host:port``.

    Raises
    ------
    InputError
        If `address` is malformed or cannot be resolved.
    """

    def __init__(self, address: str) -> None:
        self._name = address
        try:
            url = urlsplit(f"//{address.removeprefix('udp://')}")
            if not url.hostname:
                raise ValueError("no host")
            port = url.port or _DEFAULT_PORT
            candidates = socket.getaddrinfo(url.hostname, port, type=socket.SOCK_DGRAM)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"{address}: not an address such as 127.0.0.1:4242 ({format_cause(error)})"
            ) from error
        # opentrack listens on IPv4, which has the lowest family number.
        family, _, _, _, socket_address = min(candidates, key=lambda candidate: candidate[0])
        self._address = socket_address
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._track_id = NO_TRACK

    def send(self, heads: Heads) -> None:
        """Send one packet. Without a head nothing is sent, and opentrack holds the last pose.

        Raises
        ------
        MediaError
            If the operating system rejects the packet.
        """
        if not len(heads):
            return
        matches = np.flatnonzero((heads.track_id == self._track_id) & (heads.track_id != NO_TRACK))
        head = heads[matches[0] if len(matches) else heads.xywh[:, 3].argmax()]
        self._track_id = int(head.track_id)
        right_cm, down_cm, away_cm = np.nan_to_num(head.position) / 10
        packet = _PACKET.pack(right_cm, -down_cm, away_cm, *head.angles)
        try:
            self._socket.sendto(packet, self._address)
        except OSError as error:
            raise MediaError(f"{self._name}: {format_cause(error)}") from error

    def close(self) -> None:
        """Close the socket."""
        self._socket.close()
