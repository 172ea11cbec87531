"""One sending of a request, and what came back."""

import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator

from handoff_trace.record.guard import guarded

# Clients send a request again after these, and after any status from 500.
_RETRIED = frozenset({408, 409, 429})
# Undoes the content's compression.
Decode = Callable[[bytes], bytes]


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

    def heard(self, pieces: Iterable[bytes], decode: Decode = bytes) -> Iterator[bytes]:
        """The same pieces. Their end, or whatever stops them, closes it."""
        try:
            for piece in pieces:
                self.hear(piece)
                yield piece
        except BaseException as error:
            self.close(error, decode)
            raise
        self.close(None, decode)

    async def heard_async(self, pieces: AsyncIterable[bytes], decode: Decode = bytes) -> AsyncIterator[bytes]:
        try:
            async for piece in pieces:
                self.hear(piece)
                yield piece
        except BaseException as error:
            self.close(error, decode)
            raise
        self.close(None, decode)

    @guarded
    def close(self, error: BaseException | None = None, decode: Decode = bytes) -> None:
        """A GeneratorExit says that the program stopped reading."""
        pieces, self._pieces = self._pieces, None
        if pieces is None:
            return
        if error and not isinstance(error, GeneratorExit):
            self.last_ns = time.time_ns()
        try:
            self.content = decode(b"".join(pieces))
        finally:
            self._on_close(self, error)
