"""Serving recorded replies to a pipeline's own `ollama` or `openai` client.

The reply is given in place of the HTTP response, so every layer above, LangChain included, runs and is traced as usual.
"""

import importlib
import importlib.util
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from types import ModuleType
from typing import Any

from handoff_runners.errors import NotRecorded
from handoff_runners.models import asking
from handoff_runners.models.wire import response_body
from handoff_trace.record.scope import Scope, current
from handoff_trace.spans import keys

# Newer releases of `openai` use the second, which has the same interface.
_HTTP_PACKAGES = ("httpx", "httpx2")
_PATHS = ("/api/chat", "/api/generate", "/chat/completions", "/completions", "/responses")


@contextmanager
def serving_own_clients() -> Iterator[None]:
    with ExitStack() as patches:
        for name in filter(importlib.util.find_spec, _HTTP_PACKAGES):
            _patch(importlib.import_module(name), patches)
        yield


def _patch(http: ModuleType, patches: ExitStack) -> None:
    send, send_async = http.Client.send, http.AsyncClient.send

    def served(client: Any, request: Any, **options: Any) -> Any:
        if (response := _recorded(http, request)) is None:
            return send(client, request, **options)
        if not options.get("stream"):
            response.read()
        return response

    async def served_async(client: Any, request: Any, **options: Any) -> Any:
        if (response := _recorded(http, request)) is None:
            return await send_async(client, request, **options)
        if not options.get("stream"):
            await response.aread()
        return response

    for owner, stand_in, original in ((http.Client, served, send), (http.AsyncClient, served_async, send_async)):
        owner.send = stand_in
        patches.callback(setattr, owner, "send", original)


def _recorded(http: ModuleType, request: Any) -> Any:
    """The response to a traced LLM call, or None for a request that must go to its server."""
    caller, scope = asking.active_caller, current()
    path = next((path for path in _PATHS if request.url.path.endswith(path)), None)
    if not (caller and path and isinstance(scope, Scope) and scope.kind == "llm") or asking.is_asking.get():
        return None
    try:
        body = json.loads(request.content)
    except (ValueError, http.RequestNotRead):
        return None
    try:
        if path in ("/completions", "/responses") and caller.source.replayed:
            raise NotRecorded(f"A recording cannot answer a call to {path}, only chat completions and Ollama's calls.")
        reply = None if path in ("/completions", "/responses") else caller.source.recorded(body, caller.place())
    except NotRecorded as error:
        # Raised here, it would be retried as a broken connection. The harness raises it when the task ends.
        caller.unanswered.append(error)
        return http.Response(400, json={"error": str(error)}, request=request)
    if reply is None:
        return None
    scope.set({keys.LLM_SERVED: reply.served, keys.LLM_RECORDED_MS: reply.latency_ms})
    content_type, content = response_body(path, body, reply)
    response = http.Response(
        200, headers={"content-type": content_type}, stream=http.ByteStream(content), request=request
    )
    response.elapsed = timedelta()
    return response
