"""One sending of a request, and what came back."""

import time
from collections.abc import Callable

from handoff_trace.record.guard import guarded

# Clients send a request again after these, and after any status from 500.
_RETRIED = frozenset({408, 409, 429})


class Attempt:
    """A client's file passes it each piece of the response, and closes it at the end or when the program stops."""

    def __init__(self, on_close: Callable[["Attempt", BaseException | None], object]) -> None:
        # 0 until the server has answered.
        self.status = 0
        self.content = b""
        self.last_ns = time.time_ns()
        self._pieces: list[bytes] | None = []
        self._on_close = on_close

    @property
    def may_be_retried(self) -> bool:
        return not self.status or self.status in _RETRIED or self.status >= 500

    def responded(self, status: int, whole: bytes | None = None) -> None:
        """`whole` is the content, if the client has read it already."""
        self.status = status
        self.hear(whole or b"")
        if whole is not None:
            self.close()

    def hear(self, piece: bytes) -> None:
        if self._pieces is not None:
            self._pieces.append(piece)
            self.last_ns = time.time_ns()

    @guarded
    def close(self, error: BaseException | None = None, decode: Callable[[bytes], bytes] = bytes) -> None:
        """A GeneratorExit says that the program stopped reading. `decode` undoes the content's compression."""
        pieces, self._pieces = self._pieces, None
        if pieces is None:
            return
        if error and not isinstance(error, GeneratorExit):
            self.last_ns = time.time_ns()
        try:
            self.content = decode(b"".join(pieces))
        finally:
            self._on_close(self, error)
