"""LangChain chat models, at the four methods that every provider implements. A cache hit calls none of them."""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from handoff_trace.integrations.model_call import ModelCall
from handoff_trace.record.calls import is_call, reply_attributes
from handoff_trace.record.guard import guarded
from handoff_trace.record.relay import async_relaying, relaying
from handoff_trace.record.scope import current
from handoff_trace.record.snapshot import snapshot

_METHODS = ("_generate", "_agenerate", "_stream", "_astream")
_MARK = "_handoff_trace_watched"


def install(chat_models: ModuleType) -> None:
    base = chat_models.BaseChatModel
    inherited = vars(base).get("__init_subclass__")

    def on_subclass(cls: type, /, **kwargs: Any) -> None:
        (inherited.__get__(None, cls) if inherited else super(base, cls).__init_subclass__)(**kwargs)
        _watch_class(cls, base)

    base.__init_subclass__ = classmethod(on_subclass)
    classes = base.__subclasses__()
    for cls in classes:
        _watch_class(cls, base)
        classes += cls.__subclasses__()


@guarded
def _watch_class(cls: type, base: type) -> None:
    for name in _METHODS:
        owner = next(parent for parent in cls.__mro__ if name in vars(parent))
        method = vars(owner)[name]
        # The base's own stay as they are: LangChain compares with them to see whether a model can stream.
        if owner is not base and inspect.isfunction(method) and not hasattr(method, _MARK):
            wrapper = functools.wraps(method)(_watching(name, method))
            setattr(wrapper, _MARK, True)
            setattr(cls, name, wrapper)


def _watching(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    def generate(*args: Any, **kwargs: Any) -> Any:
        return _begin(*args, **kwargs).run(method, *args, **kwargs)

    async def agenerate(*args: Any, **kwargs: Any) -> Any:
        return await _begin(*args, **kwargs).run_async(method, *args, **kwargs)

    # A provider may return any iterator from a plain function.
    def iterate(*args: Any, **kwargs: Any) -> Any:
        yield from method(*args, **kwargs)

    async def aiterate(*args: Any, **kwargs: Any) -> Any:
        async for chunk in method(*args, **kwargs):
            yield chunk

    if name == "_stream":
        return relaying(method if inspect.isgeneratorfunction(method) else iterate, _begin)
    if name == "_astream":
        return async_relaying(method if inspect.isasyncgenfunction(method) else aiterate, _begin)
    return generate if name == "_generate" else agenerate


def _begin(model: Any, /, *args: Any, **kwargs: Any) -> "_Call":
    parent = current()
    if parent is None or is_call(parent):
        return _Call(None, None, None)
    request, provider = _request(model, args, kwargs) or ({}, None)
    return _Call(parent, request, provider)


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


class _Call(ModelCall):
    on_the_wire = False

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._streamed = False
        self._pieces: list[Any] = []
        self._usage: dict[str, Any] = {}

    def gather(self, item: Any) -> None:
        self._streamed = not hasattr(item, "generations")
        self._pieces += [item] if self._streamed else item.generations
        if not self._streamed:
            self._usage = (item.llm_output or {}).get("token_usage") or {}

    def attributes(self, complete: bool) -> dict[str, Any]:
        generations = self._pieces
        if self._streamed and len(generations) > 1:
            generations = [generations[0] + generations[1:]]
        choices = [(snapshot(generation.message), _finish_reason(generation)) for generation in generations]
        usage = (getattr(generations[0].message, "usage_metadata", None) if generations else None) or {}
        return reply_attributes(
            choices,
            usage.get("input_tokens", self._usage.get("prompt_tokens")),
            usage.get("output_tokens", self._usage.get("completion_tokens")),
        )


def _finish_reason(generation: Any) -> str | None:
    details = (generation.generation_info or {}) | generation.message.response_metadata
    reasons = (details.get(name) for name in ("finish_reason", "done_reason", "stop_reason", "stopReason"))
    return next((reason for reason in reasons if isinstance(reason, str) and reason), None)
