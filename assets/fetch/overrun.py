"""Noticing an HTTP body that is longer than its Content-Length.

httpx reads ahead, and silently drops what follows the stated length. This keeps it from reading
ahead, so that any such bytes are still on the connection when the body ends.
"""

from contextlib import suppress
from typing import Any

import httpcore
import httpx

# The request says `Connection: close`, so only a server that ignores it is waited for this long.
_WAIT_S = 1.0
_MOST_BLANKS = 16


class Overrun:
    """Give `trace` to a request as the extension of that name. `found` is about its last answer."""

    def __init__(self) -> None:
        self.found = False
        self._left: int | None = None
        """How much httpx may still read, or None for no limit. At 0 it gets a byte at a time."""

    def trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
            stream = info["return_value"]
            self._read, stream.read, self._left = stream.read, self._read_no_further, None
        elif event == "http11.receive_response_headers.started":
            self.found, self._left = False, 0
        elif event == "http11.receive_response_headers.complete":
            _, status, _, pairs = info["return_value"]
            headers = httpx.Headers(pairs)
            length = "" if "transfer-encoding" in headers else headers.get("content-length", "")
            self._left = int(length) if status == httpx.codes.OK and length.isdecimal() else None
        elif event == "http11.receive_response_body.complete" and self._left == 0:
            self.found = self._goes_on()

    def _read_no_further(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._left is not None:
            max_bytes = min(max_bytes, self._left or 1)
        data: bytes = self._read(max_bytes, timeout)
        if self._left:
            self._left -= len(data)
        return data

    def _goes_on(self) -> bool:
        """Some servers add a line break, which loses nothing."""
        with suppress(httpcore.ReadTimeout, httpcore.ReadError):
            for _ in range(_MOST_BLANKS):
                if (byte := self._read(1, _WAIT_S)) not in (b"\r", b"\n"):
                    return bool(byte)
            return True
        return False
