"""Sending a planned call."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from handoff_runners.models.choice import TOP_LEVEL
from handoff_runners.models.server import TIMEOUT_S, Server
from handoff_runners.models.source import CallPlace, Reply
from handoff_runners.resend.destination import destination_of
from handoff_runners.resend.plan import Resend
from handoff_trace.errors import InputError
from handoff_trace.model.trace import Call
from handoff_trace.providers.api import ModelRequest, essentials
from handoff_trace.providers.endings import CUT

# With these a server would act for itself, or add to what it keeps for the user.
_SIDE_EFFECTS = ("mcp_servers", "web_search_options", "container", "conversation")
_FUNCTION_KEYS = frozenset({"function", "parameters", "input_schema", "functionDeclarations", "function_declarations"})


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
    after = _send(call, restored, timeout)
    if unchanged.key() != resend.recorded.key() or not call.replies:
        first = _send(call, unchanged, timeout)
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


def _send(call: Call, request: ModelRequest, timeout: float) -> Reply:
    """A tool call is returned and never run, the server's own tools are left out, and it is asked to keep nothing."""
    body = {name: value for name, value in request.body.items() if name not in _SIDE_EFFECTS}
    if "store" in body or request.api.name == "openai_responses":
        body["store"] = False
    if isinstance(tools := body.get("tools"), list):
        body["tools"] = [tool for tool in tools if isinstance(tool, dict) and not _FUNCTION_KEYS.isdisjoint(tool)]
    dropped = () if body.get("tools") else ("tool_choice", "parallel_tool_calls")
    # Ollama's options on how to run are kept: the user may have given them just now.
    body = {name: body[name] for name in essentials(body) if name not in dropped}
    destination = destination_of(call, request, timeout)
    if isinstance(destination, Server):
        return destination.send(replace(request, body=body))
    return destination.answer(body, CallPlace("", ""))


def _adjusted(request: ModelRequest, model: str, options: Mapping[str, Any]) -> ModelRequest:
    body = request.body | {name: options[name] for name in TOP_LEVEL if name in options}
    if inner := {name: value for name, value in options.items() if name not in TOP_LEVEL}:
        body["options"] = (body.get("options") or {}) | inner
    return replace(request, body=body).with_model(model)


def _shown(text: str, calls: Iterable[Any]) -> str:
    lines = [f"{call.name}({json.dumps(call.arguments, ensure_ascii=False, default=str)})" for call in calls]
    return "\n".join(filter(None, [text, *lines]))
