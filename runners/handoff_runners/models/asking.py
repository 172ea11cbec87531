"""The two calls through which a pipeline reaches its model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, cast

from handoff_runners.errors import NotRecorded
from handoff_runners.models.choice import ModelChoice
from handoff_runners.models.source import CallPlace, Reply, Request, Source
from handoff_trace.errors import InputError
from handoff_trace.providers import APIS
from handoff_trace.providers.api import ModelRequest, Recorded
from handoff_trace.providers.messages import Json
from handoff_trace.record.callers.call_scope import CallScope, Prompt
from handoff_trace.record.callers.functions import FunctionStep
from handoff_trace.record.calls import is_call
from handoff_trace.record.relay import Watch
from handoff_trace.record.scope import Recording, Scope, current
from handoff_trace.record.snapshot import snapshot
from handoff_trace.spans import keys

_MAX_TOKENS = 1024
_API = APIS["ollama_chat"]


@dataclass(frozen=True, slots=True)
class Caller:
    """One task's access to the model."""

    source: Source
    choice: ModelChoice
    pipeline: str
    task: str
    repeat: int = 0
    unanswered: list[NotRecorded] = field(default_factory=list)

    def place(self, step: str | None = None) -> CallPlace:
        """Where a call made now belongs. Outside any step, the pipeline stands for it."""
        return CallPlace(self.task, step or next(_open_steps(), self.pipeline), self.repeat)


# No context variable: tasks run one at a time, and a thread that a pipeline starts must find it too.
active_caller: Caller | None = None


@contextmanager
def calling(caller: Caller) -> Iterator[None]:
    """Raises the first reply that a recording lacked, even where the pipeline's client hid or survived it."""
    global active_caller
    outer, active_caller = active_caller, caller
    try:
        yield
    except Exception:
        if not caller.unanswered:
            raise
    finally:
        active_caller = outer
    if caller.unanswered:
        raise caller.unanswered[0]


def ask(
    prompt: str, *, schema: Mapping[str, Any] | None = None, max_tokens: int = _MAX_TOKENS, step: str | None = None
) -> str:
    """The text of the model's reply to one prompt. With `schema`, a JSON Schema, the model is held to it."""
    return chat([{"role": "user", "content": prompt}], schema=schema, max_tokens=max_tokens, step=step).text


def chat(
    messages: Sequence[Mapping[str, Any]],
    *,
    schema: Mapping[str, Any] | None = None,
    tools: Sequence[Mapping[str, Any]] = (),
    max_tokens: int = _MAX_TOKENS,
    step: str | None = None,
) -> Reply:
    """The model's reply to a conversation. Messages and tools have Ollama's shape.

    `step` is the name that `--model STEP=M` and replay lines go by; by default, that of the step making the call.
    """
    caller = active_caller
    if caller is None:
        raise InputError(
            "ask() and chat() work only inside a pipeline. Start it with `handoff-trace run module:function`."
        )
    place = caller.place(step)
    model = caller.choice.model_for([place.step, *_open_steps()]) or caller.source.default_model(place)
    parts = {"model": model, "messages": [dict(message) for message in messages], "format": schema, "tools": [*tools]}
    request = {key: value for key, value in parts.items() if value} | caller.choice.settings(place.repeat, max_tokens)
    if (parent := current()) is None or is_call(parent):
        return _answer(caller, request, place)
    return _recorded_answer(parent, caller, request, place)


def _recorded_answer(parent: Scope | Recording, caller: Caller, request: Request, place: CallPlace) -> Reply:
    asked = ModelRequest(_API, "/api/chat", cast(Json, snapshot(request)))
    call = CallScope(parent, Prompt.on_the_wire(asked).by(caller.source.provider), "request")
    try:
        with Watch(call):
            sent, recorded = call.ask(asked)
            reply = _reused(recorded) if recorded else _answer(caller, request if sent is asked else sent.body, place)
        recorded = recorded or reply.as_recorded(sent)
        call.answered(_API.read(recorded.body), recorded.body, recorded if reply.served else None)
        call.set({keys.LLM_OVERFLOW: reply.overflow or None, keys.LLM_WINDOW: reply.context_window})
    except BaseException as error:
        call.end(error)
        raise
    call.end()
    return reply


def _answer(caller: Caller, request: Request, place: CallPlace) -> Reply:
    try:
        return caller.source.answer(request, place)
    except NotRecorded as error:
        caller.unanswered.append(error)
        raise


def _reused(recorded: Recorded) -> Reply:
    reply = replace(Reply.read(_API.read(recorded.body)), latency_ms=recorded.ms, load_ms=None, served=recorded.served)
    return replace(reply, overflow=recorded.overflow, context_window=recorded.context_window)


def _open_steps() -> Iterator[str]:
    """The names of the marked steps and nodes around the caller, innermost first."""
    scope = current()
    while isinstance(scope, Scope):
        if scope.kind == "step" and not isinstance(scope, FunctionStep):
            yield scope.name
        scope = scope.parent
