"""Following a runnable through `invoke`, `stream` and `batch`, and their async forms."""

import functools
import inspect
import operator
from collections.abc import AsyncIterator, Iterator
from types import ModuleType
from typing import Any

from handoff_trace.integrations.hooking import Method, followed_by, patch
from handoff_trace.integrations.langchain.batches import install_batches
from handoff_trace.integrations.langchain.chains import PlannedStep, RunWatch, plan_step
from handoff_trace.integrations.langchain.templates import note_unfilled, read_template
from handoff_trace.record.guard import guarded
from handoff_trace.record.relay import async_relaying, relaying
from handoff_trace.record.scope import active
from handoff_trace.record.watch import operations


def install(runnables: ModuleType) -> None:
    # Every other runnable runs through these four methods of the base.
    for name in ("_call_with_config", "_acall_with_config"):
        patch(runnables.Runnable, name, followed_by(_calling))
    for name in ("_transform_stream_with_config", "_atransform_stream_with_config"):
        patch(runnables.Runnable, name, _streaming)
    for kind in (runnables.RunnableSequence, runnables.RunnableParallel):
        _follow_invoke(kind)
    install_batches(runnables)
    operations.template_readers.append(read_template)


def install_branch(branch: ModuleType) -> None:
    _follow_invoke(branch.RunnableBranch)


def install_classic(chains: ModuleType) -> None:
    """`AgentExecutor`, `LLMChain` and the other chains from before runnables."""
    _follow_invoke(chains.Chain)


def _follow_invoke(kind: type) -> None:
    for name in ("invoke", "ainvoke"):
        patch(kind, name, followed_by(_invoking))


def _invoking(runnable: Any, input: Any = None, config: Any = None, **kwargs: Any) -> Any:
    return _calling(runnable, None, input, config)


def _calling(runnable: Any, /, func: Any, input_: Any, config: Any, run_type: Any = None, *_: Any, **__: Any) -> Any:
    if run_type == "prompt":
        note_unfilled(runnable, input_)
    step = plan_step(runnable, config, run_type)
    return step and RunWatch(step.start(input_))


def _streaming(method: Method) -> Method:
    is_async = inspect.isasyncgenfunction(method)

    def stream(runnable: Any, /, inputs: Any, transformer: Any, config: Any, run_type: Any = None, **kw: Any) -> Any:
        if (step := plan_step(runnable, config, run_type)) is None:
            return method(runnable, inputs, transformer, config, run_type, **kw)
        watch = _StreamedStep(step, waits=step.role == "parser" or type(runnable).__name__ == "RunnableLambda")
        relay: Any = async_relaying if is_async else relaying
        chunks = watch.taking_async(inputs) if is_async else watch.taking(inputs)
        return relay(method, lambda *_, **__: watch)(runnable, chunks, transformer, config, run_type, **kw)

    return stream


class _StreamedStep(RunWatch):
    """A runnable in a stream pulls its input from the one before it, whose work is no part of this step.

    So its span starts with its first chunk, or with its last if it `waits` for the whole, as a function does.
    """

    def __init__(self, step: PlannedStep, *, waits: bool) -> None:
        super().__init__(None)
        self._step, self._waits = step, waits
        self._taken: list[Any] = []
        self._given: list[Any] = []

    def taking(self, chunks: Iterator[Any]) -> Iterator[Any]:
        for chunk in chunks:
            yield self._take(chunk)
        self._begin()

    async def taking_async(self, chunks: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for chunk in chunks:
            yield self._take(chunk)
        self._begin()

    def _take(self, chunk: Any) -> Any:
        self._taken.append(chunk)
        if not self._waits:
            self._begin()
        return chunk

    def _begin(self) -> None:
        if self.scope is None and (scope := self._step.start(_joined(self._taken))):
            self.scope, self._inner, self._outer = scope, scope, active.get()
            active.set(scope)
            self.may_be_abandoned()

    def yielded(self, item: Any) -> None:
        self._given.append(item)

    def finish(self, error: BaseException | None) -> None:
        if self.scope and self._given:
            self.scope.set_output(_joined(self._given))
        super().finish(error)


@guarded
def _joined(chunks: list[Any]) -> Any:
    """The sum of the chunks. Those that cannot be added are each the whole so far, as a JSON parser's are."""
    if chunks and isinstance(chunks[0], str) and all(isinstance(chunk, str) for chunk in chunks):
        return "".join(chunks)
    if len(chunks) > 1 and type(chunks[0]).__name__.endswith(("Chunk", "AddableDict")):
        return functools.reduce(operator.add, chunks)
    return chunks[-1] if chunks else None
