"""Sending a planned call."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from handoff_runners.models.choice import TOP_LEVEL
from handoff_runners.models.sending import send
from handoff_runners.models.server import TIMEOUT_S
from handoff_runners.resend.plan import Resend
from handoff_trace.errors import InputError
from handoff_trace.providers.api import ModelRequest
from handoff_trace.providers.endings import CUT


@dataclass(frozen=True, slots=True)
class Resent:
    """The replies to the recorded prompt and to the restored one. A tool call is shown, never run."""

    before: str
    after: str
    model: str
    # What else might explain a difference.
    caveats: tuple[str, ...] = ()


def send_again(
    resend: Resend, model: str | None = None, *, options: Mapping[str, Any] | None = None, timeout: float = TIMEOUT_S
) -> Resent:
    """With another model or other options than the recorded ones, both prompts are sent, so only the text differs."""
    call, model, caveats = resend.call, model or resend.model, []
    if not model:
        raise InputError("The trace does not say which model was called. Name one with --model.")
    if options and resend.recorded.api.provider != "ollama":
        raise InputError("--option is for calls to Ollama's own API, and this is not one. Leave it out.")
    unchanged, restored = (_adjusted(each, model, options or {}) for each in (resend.recorded, resend.restored))
    after = send(restored, call.provider, timeout)
    if unchanged.key() != resend.recorded.key() or not call.replies:
        first = send(unchanged, call.provider, timeout)
        before = _shown(first.text, first.tool_calls)
        caveats.append(f"Both replies are new, from {model}.")
    else:
        before = _shown(call.reply, (each for reply in call.replies for each in reply.tool_calls))
    if restored.temperature != 0:
        caveats.append("The temperature is not known to be 0, so the replies may differ by chance.")
    if after.overflow:
        caveats.append("The restored prompt does not fit the model's window. Pass a larger --option num_ctx.")
    if after.finish_reason in (*CUT, "unfinished"):
        caveats.append("The new reply stopped unfinished.")
    return Resent(before, _shown(after.text, after.tool_calls), model, tuple(caveats))


def _adjusted(request: ModelRequest, model: str, options: Mapping[str, Any]) -> ModelRequest:
    body = request.body | {name: options[name] for name in TOP_LEVEL if name in options}
    if inner := {name: value for name, value in options.items() if name not in TOP_LEVEL}:
        body["options"] = (body.get("options") or {}) | inner
    return replace(request, body=body).with_model(model)


def _shown(text: str, calls: Iterable[Any]) -> str:
    lines = [f"{call.name}({json.dumps(call.arguments, ensure_ascii=False, default=str)})" for call in calls]
    return "\n".join(filter(None, [text, *lines]))
