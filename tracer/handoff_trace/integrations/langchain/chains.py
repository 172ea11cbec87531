"""Which runnables are steps: a parser, one that the user named, and a chain that no step is around."""

from collections.abc import Mapping
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple

from handoff_trace.integrations.hooking import kinds_of
from handoff_trace.integrations.langchain.functions import function_of, user_code
from handoff_trace.record.callers.runs import RunScope
from handoff_trace.record.callers.stack import source_of_frame, user_frames
from handoff_trace.record.guard import guarded
from handoff_trace.record.relay import Watch
from handoff_trace.record.scope import Recording, Scope, current
from handoff_trace.record.snapshot import payload_attributes, snapshot
from handoff_trace.spans import keys

# The runnable that a graph is running as a node, which is a step already.
node_runnable: ContextVar[object] = ContextVar("handoff_trace.langchain.node", default=None)
# The names that LangChain gives to parts of its own chains.
_PLUMBING = frozenset(
    {"RunnableWithMessageHistory", "insert_history", "load_history", "check_sync_or_async", "format_inputs"}
)
ASKS = ("invoke", "stream")
_STRUCTURED_OUTPUT = "_oai_structured_outputs_parser"
_CONVERSATION_KEYS = ("thread_id", "session_id", "conversation_id")


class PlannedStep(NamedTuple):
    """A step whose span starts once its input is known."""

    parent: Scope | Recording
    name: str
    role: keys.StepRole | None
    attributes: dict[str, Any]

    @guarded
    def start(self, given: Any, *, alone: bool = False) -> Scope:
        """`alone`: it is one of a batch."""
        attributes = {keys.STEP_ROLE: self.role, **self.attributes}
        if self.role != "container":
            attributes |= payload_attributes(keys.INPUT, _reply_of(given) if self.role == "parser" else given)
            return Scope("step", self.name, self.parent, attributes, loose=True)
        copy, is_turn = snapshot(given), bool(attributes[keys.CONVERSATION])
        # Several chains may have the name of the one function that invokes them.
        return RunScope(
            self.name, self.parent, attributes, copy, is_turn=is_turn, is_batch=alone, may_repeat=True, methods=ASKS
        )


class RunWatch(Watch):
    """LangGraph pauses, and hands over to a parent graph, by raising. Neither fails the spans on the way."""

    def finish(self, error: BaseException | None) -> None:
        kinds = kinds_of(error)
        if self.scope and "GraphBubbleUp" in kinds:
            self.scope.set({keys.STATUS: None if "ParentCommand" in kinds else "paused"})
            error = None
        super().finish(error)


@guarded
def plan_step(runnable: Any, config: Mapping[str, Any] | None, run_type: str | None = None) -> PlannedStep | None:
    parent = current()
    if parent is None or runnable is node_runnable.get():
        return None
    function, settings = function_of(runnable), config or {}
    source, own = user_code(function), getattr(runnable, "name", None)
    # A function of the framework's own lends its name to its runnable too.
    name = settings.get("run_name") or (own if source or not function else None)
    name = None if name in _PLUMBING else name
    if run_type == "parser":
        return PlannedStep(parent, name or type(runnable).__name__, "parser", {})
    if own == _STRUCTURED_OUTPUT:
        return PlannedStep(parent, "structured output", "parser", {})
    if (isinstance(parent, Scope) and parent.kind not in ("run", "task")) or not _is_chain(runnable):
        return PlannedStep(parent, name, None, source) if name else None
    frame = next((each.frame for each in user_frames()), None)
    attributes = (source or (source_of_frame(frame) if frame else {})) | {keys.CONVERSATION: conversation_in(settings)}
    return PlannedStep(parent, name or _callers_name(runnable, frame) or "chain", "container", attributes)


def _callers_name(runnable: object, frame: FrameType | None) -> str | None:
    """The user's function that invokes a chain; outside any function, the variable that holds the chain."""
    if frame is None:
        return None
    if frame.f_code.co_name.isidentifier():
        return frame.f_code.co_name
    return next((name for name, value in frame.f_globals.copy().items() if value is runnable), None)


def conversation_in(config: Mapping[str, Any]) -> str | None:
    given = {**(config.get("metadata") or {}), **(config.get("configurable") or {})}
    return next((str(given[key]) for key in _CONVERSATION_KEYS if given.get(key) is not None), None)


def _is_chain(runnable: Any) -> bool:
    """A prompt template alone is none, and nor is a model with a parser, as `with_structured_output` makes."""
    kinds = kinds_of(runnable)
    if "RunnableSequence" in kinds:
        first = getattr(runnable.first, "bound", runnable.first)
        return bool(runnable.middle) or not hasattr(first, "generate_prompt")
    return not kinds.isdisjoint(("RunnableParallel", "RunnableBranch", "RunnableLambda", "RunnableAssign", "Chain"))


def _reply_of(given: Any) -> Any:
    """What a parser has to work on: a message's tool calls, or else its content."""
    if calls := getattr(given, "tool_calls", None):
        return [{"name": call["name"], "args": call["args"]} for call in calls]
    return getattr(given, "content", given)
