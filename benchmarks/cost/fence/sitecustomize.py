"""Python loads this into each of the peer's processes, which can then reach only the mock."""

import os
import sys

_MOCK = "127.0.0.1", int(os.environ["COST_MOCK_PORT"])


def _check(event: str, arguments: tuple) -> None:
    if event in ("socket.connect", "socket.sendto"):
        address = arguments[1]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments[:2]
    else:
        return
    if address not in (_MOCK, (_MOCK[0].encode(), _MOCK[1])):
        raise PermissionError(f"{address} is not the benchmark's mock")


sys.addaudithook(_check)
