"""LangChain chat models, at the four methods that every provider implements. A cache hit calls none of them."""

import inspect
import time
from types import ModuleType
from typing import Any

from handoff_trace.integrations.hooking import Method, followed_by, patch_subclasses
from handoff_trace.providers.api import ModelReply
from handoff_trace.record.callers.call_scope import CallScope
from handoff_trace.record.calls import choice_of, is_call, start_call
from handoff_trace.record.guard import guarded
from handoff_trace.record.relay import Watch
from handoff_trace.record.scope import current
from handoff_trace.spans import keys


def install(chat_models: ModuleType) -> None:
    hooks = {"_generate": followed_by(_begin), "_agenerate": _agenerate, "_stream": _stream, "_astream": _astream}
    patch_subclasses(chat_models.BaseChatModel, hooks)


def _agenerate(method: Method) -> Method:
    # Under a decorator, a plain function may return the coroutine.
    async def wait(*args: Any, **kwargs: Any) -> Any:
        return await method(*args, **kwargs)

    return followed_by(_begin)(method if inspect.iscoroutinefunction(method) else wait)


def _stream(method: Method) -> Method:
    # A provider may return any iterator from a plain function.
    def iterate(*args: Any, **kwargs: Any) -> Any:
        yield from method(*args, **kwargs)

    return followed_by(_begin)(method if inspect.isgeneratorfunction(method) else iterate)


def _astream(method: Method) -> Method:
    async def iterate(*args: Any, **kwargs: Any) -> Any:
        async for chunk in method(*args, **kwargs):
            yield chunk

    return followed_by(_begin)(method if inspect.isasyncgenfunction(method) else iterate)


def _begin(model: Any, /, *args: Any, **kwargs: Any) -> "_ChatCall | None":
    parent = current()
    if parent is None or is_call(parent):
        return None
    request, provider = _request(model, args, kwargs) or ({}, None)
    call = start_call(parent, request, provider, "hook")
    return _ChatCall(call) if call else None


@guarded
def _request(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
    given = dict(zip(("messages", "stop"), args, strict=False)) | kwargs
    given.pop("run_manager", None)
    fields = vars(model)
    named = (fields.get(field) for field in ("model", "model_name", "model_id"))
    name = next((name for name in named if isinstance(name, str)), type(model).__name__)
    # Read as fields: a model's own description of itself is code that may fail, and may hold its key.
    settings = {field: fields.get(field) for field in ("temperature", "top_p", "top_k", "seed", "max_tokens")}
    request = {key: value for key, value in ({"model": name} | settings | given).items() if value is not None}
    package = type(model).__module__.partition(".")[0]
    is_provider = package.startswith("langchain_") and package not in ("langchain_core", "langchain_community")
    return request, package.removeprefix("langchain_") if is_provider else None


class _ChatCall(Watch):
    """If the call turns out to use HTTP, what passed there is recorded instead of the reply that is gathered here."""

    def __init__(self, call: CallScope) -> None:
        super().__init__(call)
        self._call = call
        self._last_ns: int | None = None
        self._streamed = False
        self._pieces: list[Any] = []
        self._usage: dict[str, Any] = {}

    def returned(self, result: Any) -> Any:
        self.yielded(result)
        self.close()
        return result

    @guarded
    def yielded(self, item: Any) -> None:
        self._last_ns = time.time_ns()
        if not self._call.has_request:
            self._streamed = not hasattr(item, "generations")
            self._pieces += [item] if self._streamed else item.generations
            if not self._streamed:
                self._usage = (item.llm_output or {}).get("token_usage") or {}

    def finish(self, error: BaseException | None) -> None:
        if not self._call.has_request:
            self._record(error)
        # A stream that is dropped may be closed long after its last piece.
        self._call.end(error, self._last_ns if error is None or isinstance(error, GeneratorExit) else None)

    @guarded
    def _record(self, error: BaseException | None) -> None:
        self._call.answered(reply := self._reply())
        if isinstance(error, GeneratorExit) and not any(each["finish_reason"] for each in reply.choices):
            self._call.set({keys.LLM_ABANDONED: True})

    def _reply(self) -> ModelReply:
        generations = self._pieces
        if self._streamed and len(generations) > 1:
            generations = [generations[0] + generations[1:]]
        choices = [choice_of(generation.message, _finish_reason(generation)) for generation in generations]
        usage = (getattr(generations[0].message, "usage_metadata", None) if generations else None) or {}
        return ModelReply(
            choices,
            usage.get("input_tokens", self._usage.get("prompt_tokens")),
            usage.get("output_tokens", self._usage.get("completion_tokens")),
            (usage.get("input_token_details") or {}).get("cache_read"),
        )


def _finish_reason(generation: Any) -> str | None:
    details = (generation.generation_info or {}) | generation.message.response_metadata
    reasons = (details.get(name) for name in ("finish_reason", "done_reason", "stop_reason", "stopReason"))
    return next((reason for reason in reasons if isinstance(reason, str) and reason), None)
