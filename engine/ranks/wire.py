"""Messages between the engine and a relay, over TCP."""

import json
import socket
from contextlib import suppress
from typing import Any

Message = dict[str, Any]

_LENGTH_BYTES = 4
_LONGEST = 1 << 24
# A host that vanishes closes nothing. With these it is missed within a minute.
_KEEP_ALIVE = {socket.TCP_KEEPIDLE: 30, socket.TCP_KEEPINTVL: 10, socket.TCP_KEEPCNT: 3}


class Wire:
    """Its methods raise OSError once the other end has gone."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in {socket.TCP_NODELAY: 1, **_KEEP_ALIVE}.items():
            connection.setsockopt(socket.IPPROTO_TCP, option, value)

    def fileno(self) -> int:
        return self.socket.fileno()

    def send(self, **message: Any) -> None:
        data = json.dumps(message).encode()
        self.socket.sendall(len(data).to_bytes(_LENGTH_BYTES) + data)

    def receive(self) -> Message:
        if (length := int.from_bytes(self._read(_LENGTH_BYTES))) > _LONGEST:
            raise ConnectionError("a message is too long")
        with suppress(ValueError, RecursionError):
            if isinstance(message := json.loads(self._read(length)), dict):
                return message
        raise ConnectionError("a message is garbled")

    def fill(self, view: memoryview) -> None:
        while view.nbytes:
            if not (count := self.socket.recv_into(view)):
                raise ConnectionError("the connection was closed")
            view = view[count:]

    def hang_up(self) -> None:
        """Returns once the other end has cleared up, and closed its own."""
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)
            while self.socket.recv(1 << 20):
                pass

    def close(self) -> None:
        self.socket.close()

    def _read(self, count: int) -> bytearray:
        data = bytearray(count)
        self.fill(memoryview(data))
        return data
