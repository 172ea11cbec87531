"""The two calls through which a pipeline reaches its model."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from handoff_runners.errors import NotRecorded
from handoff_runners.models.choice import ModelChoice
from handoff_runners.models.source import CallPlace, Reply, Request, Source
from handoff_trace.errors import InputError
from handoff_trace.integrations.http.exchange import begin_request
from handoff_trace.providers import APIS
from handoff_trace.providers.api import ModelRequest
from handoff_trace.providers.framing import refusal_in
from handoff_trace.record.scope import Scope, current
from handoff_trace.record.snapshot import snapshot
from handoff_trace.runtime.interventions.answering import marked_steps
from handoff_trace.runtime.interventions.replay import named_step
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


# No context variable: tasks run one at a time, and a thread that a pipeline starts must find it too.
_caller: Caller | None = None


@contextmanager
def calling(caller: Caller) -> Iterator[None]:
    """Raises the first reply that a recording lacked, even where the pipeline's client hid or survived it."""
    global _caller
    outer, _caller = _caller, caller
    refusals = caller.source.replay.refusals if caller.source.replay else []
    refusals.clear()
    try:
        yield
    except Exception:
        if not refusals:
            raise
    finally:
        _caller = outer
    if refusals:
        raise NotRecorded(refusals[0])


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
    if (caller := _caller) is None:
        raise InputError(
            "ask() and chat() work only inside a pipeline. Start it with `handoff-trace run module:function`."
        )
    around = list(marked_steps(scope if isinstance(scope := current(), Scope) else None))
    place = CallPlace(caller.task, step or next(iter(around), caller.pipeline))
    model = caller.choice.model_for([place.step, *around]) or caller.source.default_model(place)
    parts = {"model": model, "messages": [*map(_with_images, messages)], "format": schema, "tools": [*tools]}
    request = {key: value for key, value in parts.items() if value} | caller.choice.settings(caller.repeat, max_tokens)
    named = named_step.set(step)
    try:
        return _through_the_recorder(caller.source, snapshot(request), place)
    finally:
        named_step.reset(named)


def _with_images(message: Mapping[str, Any]) -> dict[str, Any]:
    """Ollama's client takes an image as a path or as bytes, too."""
    if not message.get("images"):
        return dict(message)
    import ollama

    images = (each if isinstance(each, ollama.Image) else ollama.Image(value=each) for each in message["images"])
    return dict(message) | {"images": [image.model_dump() for image in images]}


def _through_the_recorder(source: Source, request: Request, place: CallPlace) -> Reply:
    """It is recorded in Ollama's shape whatever the source, so that one replay file serves any."""
    asked = ModelRequest(_API, "/api/chat", {**request, "stream": False})
    if not (exchange := begin_request(asked, source.url + asked.path, source.provider)):
        return source.answer(request, place)
    reply, content = None, b""
    with exchange as attempt:
        if not exchange.served:
            reply = source.answer({key: exchange.request.body[key] for key in request}, place)
            exchange.scope.set({keys.LLM_OVERFLOW: reply.overflow or None, keys.LLM_WINDOW: reply.context_window})
            content = json.dumps(_API.compose(reply.in_parts, asked.model)).encode()
            exchange.screen(200, "application/json", content)
    assert exchange.served
    status, _, given = exchange.served
    attempt.responded(status, given)
    if status != 200:
        raise NotRecorded(refusal_in(given))
    if reply and given == content:
        return reply
    reply = Reply.read(_API.read(json.loads(given)))
    if known := exchange.recorded:
        reply = replace(reply, served=known.served, overflow=known.overflow, context_window=known.context_window)
    return replace(reply, latency_ms=known.ms if known else None, load_ms=None)
