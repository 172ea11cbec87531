"""The responses of urllib3, through which requests and botocore read."""

import importlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from handoff_trace.integrations.http.attempt import Attempt
from handoff_trace.integrations.http.exchange import Served
from handoff_trace.record.guard import guarded


def served_response(served: Served) -> Any:
    headers = {"content-type": served.content_type, "content-length": str(len(served.content))}
    response = importlib.import_module("urllib3").HTTPResponse
    return response(io.BytesIO(served.content), headers, served.status, preload_content=False)


@guarded
def listen(attempt: Attempt, status: int, content: object, raw: Any) -> None:
    """`content` is the response's bytes, if the client has read them already."""
    attempt.responded(status, content if isinstance(content, bytes) else None)
    if not isinstance(content, bytes):
        listener = _Listener(attempt, raw)
        raw.stream, raw.read, raw.close = listener.stream, listener.read, listener.close


class _Listener:
    def __init__(self, attempt: Attempt, raw: Any) -> None:
        self._attempt, self._stream, self._read, self._close = attempt, raw.stream, raw.read, raw.close
        # `stream` may call `read`, and either may call `close`.
        self._inside = False

    def stream(self, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        pieces = self._stream(*args, **kwargs)
        while True:
            with self._reading():
                content = next(pieces, None)
            if content is None:
                return self._attempt.close()
            self._attempt.hear(content)
            yield content

    def read(self, amt: int | None = None, *args: Any, **kwargs: Any) -> Any:
        if self._inside:
            return self._read(amt, *args, **kwargs)
        with self._reading():
            content = self._read(amt, *args, **kwargs)
        self._attempt.hear(content or b"")
        if amt is None or (amt and not content):
            self._attempt.close()
        return content

    def close(self) -> None:
        if not self._inside:
            self._attempt.close(GeneratorExit())
        self._close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        self._inside = True
        try:
            yield
        except BaseException as error:
            self._attempt.close(error)
            raise
        finally:
            self._inside = False
