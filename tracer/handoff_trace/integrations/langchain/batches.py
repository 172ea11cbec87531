"""A chain's `batch`, with a step for each input.

A sequence runs its first runnable on every input, then its second, and so on, all in one context. Only the config says
which input a call is for, so each config carries its input's span, in a callback handler that listens to nothing.
"""

import functools
import inspect
from types import ModuleType
from typing import Any

from handoff_trace.integrations.hooking import Method, patch
from handoff_trace.integrations.langchain.chains import RunWatch, plan_step
from handoff_trace.record.guard import guarded
from handoff_trace.record.relay import Watch
from handoff_trace.record.scope import Scope, current


def install_batches(runnables: ModuleType) -> None:
    for name in ("batch", "abatch"):
        patch(runnables.RunnableSequence, name, _sequence_batch)
        patch(runnables.Runnable, name, _batch)


def install_fakes(fakes: ModuleType) -> None:
    """This model, which stands in for others in tests, has a `batch` of its own."""
    for name in ("batch", "abatch"):
        patch(fakes.FakeListChatModel, name, _batch)


def _sequence_batch(method: Method) -> Method:
    def batch(chain: Any, inputs: Any, config: Any = None, **kwargs: Any) -> Any:
        scopes, configs = _begin(chain, inputs, config) or ([], config)
        try:
            return _end(scopes, method(chain, inputs, configs, **kwargs))
        except BaseException as error:
            _end(scopes, [error] * len(scopes))
            raise

    async def abatch(chain: Any, inputs: Any, config: Any = None, **kwargs: Any) -> Any:
        scopes, configs = _begin(chain, inputs, config) or ([], config)
        try:
            return _end(scopes, await method(chain, inputs, configs, **kwargs))
        except BaseException as error:
            _end(scopes, [error] * len(scopes))
            raise

    return abatch if inspect.iscoroutinefunction(method) else batch


@guarded
def _begin(chain: Any, inputs: Any, config: Any) -> tuple[list[Scope | None], list[Any]] | None:
    from langchain_core.runnables.config import get_config_list, merge_configs

    fits = type(inputs) is list and (not isinstance(config, list) or len(config) == len(inputs))
    if not current() or not fits or not inputs:
        return None
    configs = get_config_list(config, len(inputs))
    steps = [None if _carried(each) else plan_step(chain, each) for each in configs]
    scopes: list[Scope | None] = [
        step and step.start(given, alone=True) for step, given in zip(steps, inputs, strict=True)
    ]
    carriers: Any = [{"callbacks": [_carrier()(scope)]} if scope else None for scope in scopes]
    return scopes, list(map(merge_configs, configs, carriers))


def _end(scopes: list[Scope | None], results: Any) -> Any:
    for scope, result in zip(scopes, results, strict=False):
        if isinstance(result, BaseException):
            RunWatch(scope).close(result)
        else:
            RunWatch(scope).returned(result)
    return results


def _batch(method: Method) -> Method:
    """The base's `batch` does nothing with its runnable but invoke it for each input."""

    def placed(runnable: Any, config: Any) -> Any:
        return _InItsStep(runnable) if isinstance(config, list) and any(map(_carried, config)) else runnable

    def batch(runnable: Any, inputs: Any, config: Any = None, **kwargs: Any) -> Any:
        return method(placed(runnable, config), inputs, config, **kwargs)

    async def abatch(runnable: Any, inputs: Any, config: Any = None, **kwargs: Any) -> Any:
        return await method(placed(runnable, config), inputs, config, **kwargs)

    return abatch if inspect.iscoroutinefunction(method) else batch


class _InItsStep:
    def __init__(self, runnable: Any) -> None:
        self._runnable = runnable

    def invoke(self, input: Any, config: Any, **kwargs: Any) -> Any:
        with Watch(_carried(config)):
            return self._runnable.invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: Any, **kwargs: Any) -> Any:
        with Watch(_carried(config)):
            return await self._runnable.ainvoke(input, config, **kwargs)


@guarded
def _carried(config: Any) -> Scope | None:
    """The span that a config carries, unless the code that is running is inside it already."""
    callbacks = (config or {}).get("callbacks") or ()
    handlers = getattr(callbacks, "handlers", callbacks)
    scope: Scope | None = next((each.scope for each in reversed(handlers) if type(each) is _carrier()), None)
    place = current()
    while isinstance(place, Scope) and place is not scope:
        place = place.parent
    return None if place is scope else scope


@functools.cache
def _carrier() -> Any:
    from langchain_core.callbacks import BaseCallbackHandler

    class StepCarrier(BaseCallbackHandler):
        run_inline = ignore_llm = ignore_chat_model = ignore_chain = ignore_agent = ignore_retriever = True

        def __init__(self, scope: Scope) -> None:
            self.scope = scope

    return StepCarrier
