"""The context window of a model on an Ollama server, which cuts a longer prompt without a word."""

import json
import time
from collections.abc import Mapping
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from handoff_trace.providers.api import ModelReply, ModelRequest
from handoff_trace.providers.ollama import overflowed_window, window_of
from handoff_trace.record.callers.placing import text_in
from handoff_trace.record.guard import suppressed
from handoff_trace.spans import keys

_PORT = 11434
# A shorter prompt fits any window that is in use, so the server is not asked.
_LEAST_CHARS = 1000
_TIMEOUT_SECONDS = 0.5
_KEPT_SECONDS = 300
_known: dict[tuple[str, str | None, object], tuple[float, int | None]] = {}


class OllamaServer:
    """The server of a call, should it turn out to be Ollama. Without `headers`, it is a mock and is not asked."""

    def __init__(self, url: str, headers: Mapping[str, str] | None) -> None:
        self._url, self._headers = urlsplit(url), headers
        self.provider = "ollama" if self._url.port == _PORT else None

    def window_attributes(self, request: ModelRequest, reply: ModelReply) -> dict[str, Any]:
        # Its endpoints for other APIs ignore a request's options.
        options = request.api.sampling(request.body) if request.api.provider == "ollama" else {}
        asked = options.get("num_ctx")
        chars = sum(len(text_in(message["parts"])) for message in request.messages)
        # The server may load a model with another window than the one asked for, so its word comes first.
        window = (self._window(request, asked) if chars >= _LEAST_CHARS else None) or asked
        window = window if isinstance(window, int) and window > 0 else None
        overflowed = overflowed_window(reply.input_tokens or 0, chars, window, options.get("num_keep"))
        return {keys.LLM_WINDOW: window or overflowed, keys.LLM_OVERFLOW: bool(overflowed) or None}

    def _window(self, request: ModelRequest, asked: object) -> int | None:
        if self._headers is None:
            return None
        key = (self._url.netloc, request.model, asked)
        if key not in _known or time.monotonic() - _known[key][0] > _KEPT_SECONDS:
            base = self._url.path.removesuffix(request.path).removesuffix("/v1")
            _known[key] = (time.monotonic(), self._ask(f"{base}/api/ps", str(request.model), self._headers))
        return _known[key][1]

    def _ask(self, path: str, model: str, headers: Mapping[str, str]) -> int | None:
        import http.client

        kind = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        # The key goes back only to the server that the program has just sent it to.
        key = {name: value for name, value in headers.items() if name.lower() in ("authorization", "x-api-key")}
        with suppressed(), closing(kind(self._url.hostname or "", self._url.port, timeout=_TIMEOUT_SECONDS)) as server:
            server.request("GET", path, headers=key)
            return window_of(model, json.load(server.getresponse()))
        return None
