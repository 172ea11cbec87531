"""Running a task's attempts, each as the current node and the current scope."""

from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from typing import Any

from handoff_trace.integrations.langgraph.node_run import NodeRun
from handoff_trace.record.scope import active

running: ContextVar[NodeRun | None] = ContextVar("handoff_trace.langgraph.node", default=None)


class Attempts:
    """Stands in for a task's runnable. LangGraph calls it once for each attempt."""

    def __init__(self, runnable: Any, begin: Callable[[Any], NodeRun | None]) -> None:
        self._runnable, self._begin = runnable, begin

    def __getattr__(self, name: str) -> Any:
        return getattr(self._runnable, name)

    def invoke(self, input: Any, config: Any = None) -> Any:
        with _Attempt(self._begin(input), input) as attempt:
            return attempt.result(self._runnable.invoke(attempt.input, config))

    async def ainvoke(self, input: Any, config: Any = None) -> Any:
        with _Attempt(self._begin(input), input) as attempt:
            return attempt.result(await self._runnable.ainvoke(attempt.input, config))

    async def astream(self, input: Any, config: Any = None) -> AsyncIterator[Any]:
        with _Attempt(self._begin(input), input) as attempt:
            async for chunk in self._runnable.astream(attempt.input, config):
                yield chunk


class _Attempt:
    def __init__(self, node: NodeRun | None, input: Any) -> None:
        self._node, self.input = node, input
        if node and node.shape.is_lambda and (watch := node.watch_whole(input)):
            self.input = watch.state

    def __enter__(self) -> "_Attempt":
        self._outer = running.get(), active.get()
        running.set(self._node)
        if self._node and self._node.scope:
            active.set(self._node.scope)
        return self

    def result(self, value: Any) -> Any:
        if self._node:
            self._node.returned(value)
        return value

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        running.set(self._outer[0])
        active.set(self._outer[1])
        if node := self._node:
            if node.watch:
                node.watch.close()
            node.end(error)
