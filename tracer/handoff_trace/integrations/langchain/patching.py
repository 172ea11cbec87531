"""Wrapping the methods of LangChain's classes."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from handoff_trace.integrations.frameworks.hooking import for_each_subclass
from handoff_trace.record.relay import Watch
from handoff_trace.spans import keys

Method = Callable[..., Any]
Hook = Callable[[Method], Method]
_MARK = "_handoff_trace_watched"


def patch(owner: object, name: str, hook: Hook) -> None:
    """Put `hook(method)` in the place of a method or a function, once."""
    method = inspect.getattr_static(owner, name)
    if inspect.isfunction(method) and not hasattr(method, _MARK):
        wrapper = functools.wraps(method)(hook(method))
        setattr(wrapper, _MARK, True)
        setattr(owner, name, wrapper)


def patch_subclasses(base: type, hooks: Mapping[str, Hook]) -> None:
    """Patch what each subclass, present or future, has in place of the base's methods.

    The base's own stay as they are: LangChain compares with them to see what a subclass can do.
    """

    def patch_class(cls: type) -> None:
        for name, hook in hooks.items():
            if inspect.getattr_static(cls, name) is not vars(base)[name]:
                patch(cls, name, hook)

    for_each_subclass(base, patch_class)


class RunWatch(Watch):
    """LangGraph pauses, and hands over to a parent graph, by raising. Neither fails the spans on the way."""

    def finish(self, error: BaseException | None) -> None:
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if self.scope and "GraphBubbleUp" in kinds:
            self.scope.set({keys.STATUS: None if "ParentCommand" in kinds else "paused"})
            error = None
        super().finish(error)


def followed_by(begin: Callable[..., Watch | None]) -> Hook:
    """A hook for a plain or an async method. `begin` gets its arguments, and returns None to leave the call alone."""

    def hook(method: Method) -> Method:
        def call(*args: Any, **kwargs: Any) -> Any:
            watch = begin(*args, **kwargs)
            return watch.run(method, *args, **kwargs) if watch else method(*args, **kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            watch = begin(*args, **kwargs)
            return await (watch.run_async(method, *args, **kwargs) if watch else method(*args, **kwargs))

        return call_async if inspect.iscoroutinefunction(method) else call

    return hook
