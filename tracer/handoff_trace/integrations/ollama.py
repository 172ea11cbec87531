"""The `ollama` client's chat and generate, at the method through which both send."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from handoff_trace.integrations.model_call import ModelCall
from handoff_trace.integrations.window import window_attributes
from handoff_trace.record.calls import reply_attributes
from handoff_trace.record.relay import async_relaying, relaying
from handoff_trace.record.scope import Recording, Scope, current
from handoff_trace.record.snapshot import snapshot
from handoff_trace.spans import keys


def install(module: ModuleType) -> None:
    send, send_async = module.Client._request, module.AsyncClient._request

    @functools.wraps(send)
    def request(client: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (parent := _parent(args, kwargs)):
            return send(client, *args, **kwargs)
        begin: Callable[[], _Call] = functools.partial(_Call, parent, client, kwargs["json"])
        if kwargs.get("stream"):
            # Nothing is sent until the stream is first read, and the span starts then.
            stream = send(client, *args, **kwargs)
            return relaying(lambda: stream, begin)()
        return begin().run(send, client, *args, **kwargs)

    @functools.wraps(send_async)
    async def request_async(client: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (parent := _parent(args, kwargs)):
            return await send_async(client, *args, **kwargs)
        begin: Callable[[], _Call] = functools.partial(_Call, parent, client, kwargs["json"])
        if kwargs.get("stream"):
            stream = await send_async(client, *args, **kwargs)
            return async_relaying(lambda: stream, begin)()
        return await begin().run_async(send_async, client, *args, **kwargs)

    module.Client._request, module.AsyncClient._request = request, request_async


def _parent(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope | Recording | None:
    body = kwargs.get("json") or {}
    is_prompt = args[2:3] in (("/api/chat",), ("/api/generate",))
    # With no prompt, the request only loads or unloads the model.
    return current() if is_prompt and (body.get("messages") or body.get("prompt")) else None


class _Call(ModelCall):
    def __init__(self, parent: Scope | Recording, client: Any, request: dict[str, Any]) -> None:
        super().__init__(parent, request, "ollama")
        self._client, self._request = client, request
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._tool_calls: list[Any] = []
        self._last: Any = None

    def gather(self, item: Any) -> None:
        self._last = item
        message = getattr(item, "message", item)
        self._text.append(getattr(message, "content", None) or getattr(item, "response", None) or "")
        self._thinking.append(getattr(message, "thinking", None) or "")
        self._tool_calls += snapshot(getattr(message, "tool_calls", None) or [])

    def attributes(self, complete: bool) -> dict[str, Any]:
        if (last := self._last) is None:
            return {}
        message = {"content": "".join(self._text), "thinking": "".join(self._thinking), "tool_calls": self._tool_calls}
        # The server gives up on a reply that repeats itself, and says only `done: false`.
        reason = last.done_reason or ("unfinished" if complete and last.done is False else None)
        return (
            reply_attributes([(message, reason)], last.prompt_eval_count, last.eval_count)
            | window_attributes(
                self._client._client, self._client._client.base_url, self._request, last.prompt_eval_count
            )
            | {keys.LLM_LOAD_MS: last.load_duration and last.load_duration / 1e6}
        )
