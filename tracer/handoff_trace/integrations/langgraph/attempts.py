"""Running a task's attempts, each as the current node and the current scope."""

from collections.abc import AsyncIterator, Callable
from typing import Any

from handoff_trace.integrations.langchain.chains import node_runnable
from handoff_trace.integrations.langgraph.node_run import NodeRun, running
from handoff_trace.record.scope import active


class Attempts:
    """Stands in for a task's runnable. LangGraph calls it once for each attempt."""

    def __init__(self, runnable: Any, begin: Callable[[Any], NodeRun | None]) -> None:
        self.runnable, self._begin = runnable, begin

    def __getattr__(self, name: str) -> Any:
        return getattr(self.runnable, name)

    def invoke(self, input: Any, config: Any = None) -> Any:
        with _Attempt(self._begin(input), input) as attempt:
            return attempt.result(self.runnable.invoke(attempt.input, config))

    async def ainvoke(self, input: Any, config: Any = None) -> Any:
        with _Attempt(self._begin(input), input) as attempt:
            return attempt.result(await self.runnable.ainvoke(attempt.input, config))

    async def astream(self, input: Any, config: Any = None) -> AsyncIterator[Any]:
        with _Attempt(self._begin(input), input) as attempt:
            async for chunk in self.runnable.astream(attempt.input, config):
                yield chunk


class _Attempt:
    def __init__(self, node: NodeRun | None, input: Any) -> None:
        self._node, self.input = node, node.input if node else input
        if node and node.shape.is_lambda and (watch := node.watch_whole(self.input)):
            self.input = watch.state

    def __enter__(self) -> "_Attempt":
        self._outer = running.get(), active.get(), node_runnable.get()
        running.set(self._node)
        if self._node:
            active.set(self._node.place)
            node_runnable.set(self._node.shape.runnable)
        return self

    def result(self, value: Any) -> Any:
        if self._node:
            self._node.returned(value)
        return value

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        running.set(self._outer[0])
        active.set(self._outer[1])
        node_runnable.set(self._outer[2])
        if node := self._node:
            if node.watch:
                node.watch.close()
            node.end(error)
