"""A framework's run, agent, step or tool while it is under way, as a span that is current wherever it works."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from handoff_trace.record.callers.runs import RunScope
from handoff_trace.record.guard import guarded, suppressed
from handoff_trace.record.holding import HARMLESS_TYPES, held_back, refused
from handoff_trace.record.intervention import Skip
from handoff_trace.record.relay import Watch
from handoff_trace.record.scope import Scope, current
from handoff_trace.record.snapshot import payload_attributes, snapshot
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED

# The exceptions by which frameworks wait for a person or an outside result.
_PAUSES = {"ApprovalRequired", "CallDeferred", "HumanFeedbackPending", "NodeInterruptedError", "WaitingForEvent"}
_open: dict[Scope, "Activity"] = {}


def unchanged(value: Any) -> Any:
    return value


class Activity(Watch):
    scope: Scope

    def __init__(self, scope: Scope, owner: object, output_of: Callable[[Any], Any]) -> None:
        """`output_of` is given the call's result, or each item that it yields, and returns UNRECORDED for no output."""
        super().__init__(scope)
        # The framework's object that is at work.
        self.owner = owner
        self.output_of = output_of
        self.output: Any = UNRECORDED
        # Each is called just before the span ends.
        self.last_things: list[Callable[[], object]] = []
        # What its framework's file keeps for as long as it lasts.
        self.kept: dict[Any, Any] = {}
        self._agent: Activity | None = None
        _open[scope] = self

    @guarded
    def yielded(self, item: Any) -> None:
        if (output := self.output_of(item)) is not UNRECORDED:
            self.output = output

    def returned(self, result: Any) -> Any:
        self.yielded(result)
        self.close()
        return result

    def finish(self, error: BaseException | None) -> None:
        self._complete(error)
        if type(error).__name__ in _PAUSES:
            self.scope.set({keys.STATUS: "paused"})
            error = None
        self.scope.end(error)

    @guarded
    def _complete(self, error: BaseException | None) -> None:
        _open.pop(self.scope, None)
        if self._agent:
            if self._agent.output is UNRECORDED:
                self._agent.output = self.output
            self._agent.close(error)
        for last_thing in self.last_things:
            last_thing()
        if self.output is not UNRECORDED:
            self.scope.set_output(self.output)

    def turn_of(self, name: str, start: Callable[[Scope], "Activity"]) -> "Activity":
        """The step of the agent that has the conversation, in a run where one agent at a time does.

        `start` opens it under the scope given, if this agent has just taken over. The last one has the run's output.
        """
        before = self._agent
        if before and before.scope.name == name:
            return before
        if before:
            before.close()
        self._agent = agent = start(self.scope)
        agent.scope.set({keys.STEP_HANDED_FROM: before and before.scope.name})
        return agent

    @property
    def speaker(self) -> "Activity":
        return self._agent or self


class Within(Watch):
    """One part of a longer piece of work: the span is current during the call, and stays open after it."""

    def returned(self, result: Any) -> Any:
        return result

    def may_be_abandoned(self) -> None:
        pass

    def close(self, error: BaseException | None = None) -> None:
        pass


def around() -> Iterator[Activity]:
    """The activities that the caller is in, innermost first."""
    scope = current()
    while isinstance(scope, Scope):
        if activity := _open.get(scope):
            yield activity
        scope = scope.parent


def is_inside(owner: object) -> bool:
    """Whether this object's activity is the innermost, as when one of its methods calls another, or `super()`."""
    innermost = next(around(), None)
    return innermost is not None and innermost.owner is owner


def start_step(
    framework: str,
    name: str,
    role: keys.StepRole | None,
    *,
    owner: object = None,
    input: object = UNRECORDED,
    output_of: Callable[[Any], Any] = unchanged,
    source: Mapping[str, Any] | None = None,
    settings: Mapping[str, object] | None = None,
    instructions: object = None,
    session: object = None,
    history: str | None = None,
    parent: Scope | None = None,
) -> Activity:
    """Outside any other span it starts a trace. `settings` are those that may cut or filter; None is not set.

    `instructions` are the agent's own, and are recorded where they are a fixed text.
    `session` is the user's id for the conversation. Without one, `history` is ours for what the agent remembers.
    """
    place = parent or current()
    assert place
    conversation = session or history
    stated = [f"{key}={getattr(value, '__name__', value)}" for key, value in (settings or {}).items() if value]
    attributes = {
        keys.STEP_FRAMEWORK: framework,
        keys.STEP_ROLE: role,
        keys.STEP_SETTINGS: stated or None,
        keys.STEP_INSTRUCTIONS: instructions if isinstance(instructions, str) and instructions else None,
        # An agent that another one calls has a session of its own, which is not the user's.
        keys.CONVERSATION: str(conversation) if conversation and not any(around()) else None,
        **(source or {}),
    }
    given = input if input is UNRECORDED else snapshot(input)
    return Activity(RunScope(str(name), place, attributes, given, is_turn=bool(session)), owner, output_of)


def note_handoff_to(step: Activity, produced: object, seen: object, boundary: str, more: Mapping[str, Any]) -> None:
    """Record that `produced` was there for the step, and that its framework passed on only `seen`."""
    about = {keys.CONSUMER: step.scope.name, keys.BOUNDARY: boundary, keys.CHANGED: True, **more}
    about |= payload_attributes(keys.PRODUCED, produced) | payload_attributes(keys.SEEN, seen)
    producer = more.get(keys.PRODUCERS, ["input"])[0]
    Scope("handoff", f"{producer} → {step.scope.name}", step.scope, about, [step.scope.context]).end()


def start_tool(
    name: str,
    arguments: object,
    *,
    owner: object = None,
    call_id: str | None = None,
    output_of: Callable[[Any], Any] = unchanged,
    source: Mapping[str, Any] | None = None,
    tool_type: str | None = None,
    result_for: Callable[[Any], Any] | None = unchanged,
) -> Activity:
    """`result_for` puts a recorded result in the framework's form, for an experiment. None says that it cannot."""
    place = current()
    assert place
    attributes = {
        keys.OPERATION: "execute_tool",
        keys.TOOL_NAME: name,
        keys.TOOL_CALL_ID: call_id,
        keys.TOOL_TYPE: tool_type,
        **(source or {}),
        **({} if arguments is UNRECORDED else payload_attributes(keys.INPUT, arguments)),
    }
    tool = Activity(Scope("tool", str(name), place, attributes, loose=True), owner, output_of)
    if tool_type not in HARMLESS_TYPES:
        # Should `result_for` fail, the tool must still not run.
        tool.skip = skip = held_back(tool.scope, arguments) if result_for else refused(tool.scope)
        if skip and result_for and not skip.error:
            with suppressed():
                tool.skip = Skip(result_for(skip.result))
    return tool
