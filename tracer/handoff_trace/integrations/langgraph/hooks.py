"""The places where LangGraph is patched.

A callback handler would be the public way in, but it sees neither the reducers, the values after a superstep, cache
hits nor the keys that a node asks for, and it costs more than the node's own span.
"""

import functools
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from langgraph._internal._runnable import RunnableCallable
from langgraph.pregel._loop import AsyncPregelLoop, PregelLoop, SyncPregelLoop

from handoff_trace.integrations.langgraph.graph_run import GraphRun, start_graph
from handoff_trace.integrations.langgraph.node_run import running
from handoff_trace.integrations.langgraph.threads import note_edits

_RUN = "_handoff_trace_run"
_lock = threading.Lock()
_patched = False

Method = Callable[..., Any]


def install(pregel: ModuleType) -> None:
    """Trace every graph from now on, compiled already or not. While nothing is recording, the hooks do nothing."""
    global _patched
    with _lock:
        if _patched:
            return
        _patched = True
        hooks: list[tuple[type, str, Callable[[Method], Method]]] = [
            (SyncPregelLoop, "__enter__", _enter),
            (SyncPregelLoop, "__exit__", _exit),
            (AsyncPregelLoop, "__aenter__", _async_enter),
            (AsyncPregelLoop, "__aexit__", _async_exit),
            (PregelLoop, "tick", _tick),
            (PregelLoop, "after_tick", _after_tick),
            (PregelLoop, "accept_push", _late_task),
            (RunnableCallable, "invoke", _invoke),
            (RunnableCallable, "ainvoke", _async_invoke),
            (pregel.Pregel, "bulk_update_state", _update),
            (pregel.Pregel, "abulk_update_state", _async_update),
        ]
        if hasattr(SyncPregelLoop, "schedule_error_handler"):
            hooks += [
                (SyncPregelLoop, "schedule_error_handler", _late_task),
                (AsyncPregelLoop, "aschedule_error_handler", _async_late_task),
            ]
        # All are looked up first, so that a version which lacks one is left wholly alone.
        for (owner, name, hook), original in [(entry, getattr(*entry[:2])) for entry in hooks]:
            setattr(owner, name, functools.wraps(original)(hook(original)))


def _run(loop: object) -> GraphRun | None:
    return loop.__dict__.get(_RUN)


def _enter(original: Method) -> Method:
    def enter(loop: Any) -> Any:
        if (run := start_graph(loop)) is None:
            return original(loop)
        try:
            entered = original(loop)
        except BaseException as error:
            run.end(loop, error)
            raise
        setattr(loop, _RUN, run)
        run.loaded(loop)
        return entered

    return enter


def _async_enter(original: Method) -> Method:
    async def enter(loop: Any) -> Any:
        if (run := start_graph(loop)) is None:
            return await original(loop)
        try:
            entered = await original(loop)
        except BaseException as error:
            run.end(loop, error)
            raise
        setattr(loop, _RUN, run)
        run.loaded(loop)
        return entered

    return enter


def _exit(original: Method) -> Method:
    def leave(loop: Any, kind: Any, error: BaseException | None, trace: Any) -> Any:
        try:
            return original(loop, kind, error, trace)
        except BaseException as raised:
            error = raised
            raise
        finally:
            if run := _run(loop):
                run.end(loop, error)

    return leave


def _async_exit(original: Method) -> Method:
    async def leave(loop: Any, kind: Any, error: BaseException | None, trace: Any) -> Any:
        try:
            return await original(loop, kind, error, trace)
        except BaseException as raised:
            error = raised
            raise
        finally:
            if run := _run(loop):
                run.end(loop, error)

    return leave


def _tick(original: Method) -> Method:
    def tick(loop: Any, *args: Any, **kwargs: Any) -> Any:
        more = original(loop, *args, **kwargs)
        if more and (run := _run(loop)):
            for task in loop.tasks.values():
                run.adopt(loop, task)
        return more

    return tick


def _after_tick(original: Method) -> Method:
    def after_tick(loop: Any, *args: Any, **kwargs: Any) -> Any:
        if (run := _run(loop)) is None:
            return original(loop, *args, **kwargs)
        run.folding(loop)
        try:
            result = original(loop, *args, **kwargs)
        except BaseException as error:
            run.folded(loop, error)
            raise
        run.folded(loop, None)
        return result

    return after_tick


def _late_task(original: Method) -> Method:
    """For tasks that join a superstep which has begun: error handlers, and calls of the functional API."""

    def schedule(loop: Any, *args: Any, **kwargs: Any) -> Any:
        task = original(loop, *args, **kwargs)
        if task is not None and (run := _run(loop)):
            run.adopt(loop, task)
        return task

    return schedule


def _async_late_task(original: Method) -> Method:
    async def schedule(loop: Any, *args: Any, **kwargs: Any) -> Any:
        task = await original(loop, *args, **kwargs)
        if task is not None and (run := _run(loop)):
            run.adopt(loop, task)
        return task

    return schedule


def _update(original: Method) -> Method:
    def update(graph: Any, config: Any, supersteps: Any) -> Any:
        updated = original(graph, config, supersteps)
        note_edits(graph, config, supersteps)
        return updated

    return update


def _async_update(original: Method) -> Method:
    async def update(graph: Any, config: Any, supersteps: Any) -> Any:
        updated = await original(graph, config, supersteps)
        note_edits(graph, config, supersteps)
        return updated

    return update


def _invoke(original: Method) -> Method:
    """A node's function, its routers and the writer that takes its return value are each a RunnableCallable."""

    def invoke(self: Any, input: Any, config: Any = None, **kwargs: Any) -> Any:
        node = running.get()
        if node is None or id(self) not in node.shape.parts or (part := node.entering(self, input)) is None:
            return original(self, input, config, **kwargs)
        try:
            return part.unwatched(original(self, part.state, config, **kwargs))
        finally:
            node.left(part)

    return invoke


def _async_invoke(original: Method) -> Method:
    async def ainvoke(self: Any, input: Any, config: Any = None, **kwargs: Any) -> Any:
        node = running.get()
        # Without an async function it calls `invoke`, which does the watching.
        ours = node is not None and id(self) in node.shape.parts and self.afunc
        if node is None or not ours or (part := node.entering(self, input)) is None:
            return await original(self, input, config, **kwargs)
        try:
            return part.unwatched(await original(self, part.state, config, **kwargs))
        finally:
            node.left(part)

    return ainvoke
