"""Where in a run a model call goes, from the stack that made it: its step, its trace and its conversation."""

import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from handoff_trace.providers.messages import Json
from handoff_trace.record.callers.actors import acting_frames, actor_of, arguments_of
from handoff_trace.record.callers.conversations import Chat, Conversations, Exchange, Site, id_around, id_in
from handoff_trace.record.callers.functions import CallersStep, FunctionStep
from handoff_trace.record.callers.joining import joiner_of
from handoff_trace.record.callers.stack import (
    all_frames,
    handler_of,
    outermost_package_frames,
    owners_of,
    source_of_frame,
    user_source,
    users_among,
)
from handoff_trace.record.callers.strands import APART, Asking, Strand, Strands
from handoff_trace.record.recording import TraceState
from handoff_trace.record.scope import Recording, Scope, recording_of
from handoff_trace.record.snapshot import snapshot
from handoff_trace.spans import keys

# A long history is known by this many messages at each end.
_END_MESSAGES = 4


@dataclass(frozen=True, slots=True)
class Caller:
    """The user's code that made a call, as far as it is known."""

    # FILE and LINE of its line.
    source: dict[str, Any] = field(default_factory=dict)
    site: Site = ()
    # What runs it, then what runs the code that asked for it. With none, the call is given no strand.
    owners: Sequence[object] = ()
    # The function that a server called for this request. None where the program's own code waits for the call.
    handler: object = None
    # Gives its step, under this parent and in this trace.
    step: Callable[[Scope | Recording, TraceState | None], CallersStep] | None = None
    # Gives the text of its arguments.
    arguments: Callable[[], str] = str
    # When it made the call, if that was not just now.
    start_ns: int | None = None
    # What runs the code that will join its branch with others.
    joiner: object = None


# Gives the caller of another process's call, whose stack is not this one, from its prompt as text and as messages.
other_caller: ContextVar[Callable[[str, Sequence[Json]], Caller] | None] = ContextVar(
    "handoff_trace.other_caller", default=None
)


@dataclass(frozen=True, slots=True)
class Placement:
    parent: Scope | Recording
    # As the `Caller` has them. That is not kept, since it holds the function's variables alive.
    source: dict[str, Any]
    site: Site
    handler: object
    start_ns: int | None
    chat: Chat
    # The call that this one carries on from.
    earlier: Exchange | None
    step: CallersStep | None
    strand: Strand | None


def place_call(place: Scope | Recording, messages: Sequence[Json], request: Json) -> Placement:
    """A call in no step gets that of the user's function."""
    kind, recording = place.kind if isinstance(place, Scope) else "run", recording_of(place)
    ends = [*messages[:_END_MESSAGES], *messages[_END_MESSAGES:][-_END_MESSAGES:]]
    prompt = text_in([message["parts"] for message in ends])
    if continues := request.get("previous_response_id"):
        prompt += f"\n{reply_mark(continues)}"
    caller = other(prompt, messages) if (other := other_caller.get()) else _on_the_stack(prompt, kind)
    conversations, named = Conversations.of(recording), id_around(place)
    if named and kind not in ("run", "task"):
        # A framework knows its own turns and their answers.
        chat, earlier = Chat(named), None
    else:
        earlier = conversations.carried_in(messages) or conversations.quoted_in(prompt, caller.handler)
        chat = conversations.chat_of(named or id_in(request), earlier)
    strand = step = None
    if kind == "run" and caller.owners:
        instructions = text_in([each["parts"] for each in messages[:1] if each.get("role") == "system"])
        task, is_turn = _task_of(recording, caller, prompt), bool(earlier or chat.id)
        last = text_in([each["parts"] for each in messages[-1:]])
        answers = call_answered_by(messages)
        asking = Asking(caller.site, prompt, task, chat, is_turn, instructions, last, caller.joiner, answers)
        strand = Strands.of(recording).choose(caller.owners, asking)
    elif isinstance(place, Scope) and not place.pid:
        # A framework's own span, in a run that later ones may go on from.
        strand = Strands.of(recording).with_trace(place.trace)
    if kind in ("run", "task") and caller.step:
        step = caller.step(place, strand.trace if strand else None)
        # A conversation's earlier traces are followed.
        is_followed = chat.id or (earlier and earlier.trace is not step.trace)
        if strand and not is_followed and Strands.of(recording).joins_others(strand, prompt):
            step.set({keys.UNSEEN: list(dict.fromkeys([*(step.get(keys.UNSEEN) or ()), APART]))})
    known = caller.source, caller.site, caller.handler, caller.start_ns
    return Placement(step or place, *known, chat, earlier, step, strand)


def reply_mark(reply_id: object) -> str:
    """Stands in a prompt's text for a reply that the server keeps."""
    return f"{reply_id!s:#>24}"[-24:]


def ids_in(messages: Sequence[Json], kind: str) -> list[object]:
    """Those of the tool calls, or of the answers to them."""
    return [part["id"] for each in messages for part in each["parts"] if part.get("type") == kind and part.get("id")]


def call_answered_by(messages: Sequence[Json]) -> object:
    """The id of the tool call whose result is the last message, if it is one."""
    return next(iter(ids_in(messages[-1:], "tool_call_response")), None)


def text_in(value: Any) -> str:
    if isinstance(value, dict):
        value = [] if value.get("type") == "blob" else [item for key, item in value.items() if key != "type"]
    return "\n".join(map(text_in, value)) if isinstance(value, list) else value if isinstance(value, str) else ""


def _on_the_stack(prompt: str, kind: str) -> Caller:
    # Without this frame, which would hold itself and so keep the user's variables alive.
    every = all_frames()[1:]
    users = users_among(every)
    own = users or (outermost_package_frames() if kind == "run" else [])
    waiting_line = {} if users else user_source()
    if not own:
        return Caller(waiting_line)
    frames = acting_frames(own, prompt)
    frame = frames[0].frame
    return Caller(
        waiting_line or source_of_frame(frame),
        tuple((each.frame.f_code.co_filename, each.frame.f_lineno) for each in frames),
        owners_of(frames) if kind == "run" else (),
        handler_of(own),
        functools.partial(FunctionStep.of, actor_of(every, frame, prompt)) if kind in ("run", "task") else None,
        functools.partial(_arguments_text, frame),
        joiner=joiner_of(every) if kind == "run" else None,
    )


def _arguments_text(frame: FrameType) -> str:
    return text_in(snapshot(arguments_of(frame)))


def _task_of(recording: Recording, caller: Caller, prompt: str) -> str | None:
    intervention = recording.intervention
    return intervention.task_of(prompt) or intervention.task_of(caller.arguments()) if intervention else None
