"""The context window of a model on an Ollama server, which cuts a longer prompt without a word."""

import http.client
import json
import time
from typing import Any

from handoff_trace.spans import keys

# A shorter prompt fits any window that is in use, so the server is not asked.
_LEAST_CHARS = 1000
_TIMEOUT_SECONDS = 0.5
_KEPT_SECONDS = 300
_known: dict[tuple[str, str, object], tuple[float, int | None]] = {}


def window_attributes(client: Any, url: Any, request: dict[str, Any], input_tokens: int | None) -> dict[str, Any]:
    """The evidence of an overflow. `client` is the httpx client that made the call, and is not used to ask."""
    asked = (request.get("options") or {}).get("num_ctx")
    window = asked
    chars = sum(len(str(request.get(name) or "")) for name in ("messages", "prompt", "system", "input"))
    # A test's mock transport has no server behind it.
    if chars >= _LEAST_CHARS and type(client._transport).__name__.endswith("HTTPTransport"):
        key = (str(url), str(request.get("model")), asked)
        if key not in _known or time.monotonic() - _known[key][0] > _KEPT_SECONDS:
            _known[key] = (time.monotonic(), _ask(url, key[1]))
        window = _known[key][1] or asked
    if not isinstance(window, int) or window <= 0:
        return {}
    return {keys.LLM_WINDOW: window, keys.LLM_OVERFLOW: (input_tokens or 0) >= window or None}


def _ask(url: Any, model: str) -> int | None:
    """The server may load a model with another window than the one asked for, so its word comes first."""
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    connection = kind(url.host, url.port, timeout=_TIMEOUT_SECONDS)
    try:
        connection.request("GET", f"{url.path.rstrip('/').removesuffix('/v1')}/api/ps")
        loaded = json.load(connection.getresponse())["models"]
        return next(int(entry["context_length"]) for entry in loaded if entry["name"] in (model, f"{model}:latest"))
    except Exception:
        return None
    finally:
        connection.close()
