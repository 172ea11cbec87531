"""A recorded call as a request for either kind of server. Only known settings are taken from the trace."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from handoff_runners.models.choice import TOP_LEVEL
from handoff_trace.model.trace import Message

Settings = Mapping[str, Any]

_SAMPLING = ("temperature", "top_p", "seed", "stop", "frequency_penalty", "presence_penalty")
_OPENAI = (*_SAMPLING, "max_tokens", "max_completion_tokens", "response_format", "tool_choice", "reasoning_effort")
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant"}


def temperature_of(recorded: Settings) -> object:
    return _part(recorded, "options").get("temperature", recorded.get("temperature"))


def ollama_request(recorded: Settings, messages: Sequence[Message], model: str, given: Settings) -> dict[str, Any]:
    limit = recorded.get("max_tokens") or recorded.get("max_completion_tokens") or recorded.get("max_output_tokens")
    options = {**_known(recorded, _SAMPLING), **({"num_predict": limit} if limit else {})}
    options |= {**_part(recorded, "options"), **given}
    if isinstance(options.get("stop"), str):
        options["stop"] = [options["stop"]]
    wanted = _part(recorded, "response_format")
    schema = _part(wanted, "json_schema").get("schema") or ("json" if wanted.get("type") == "json_object" else None)
    request = {
        "model": model,
        "messages": [_message(message, for_openai=False) for message in messages],
        "format": recorded.get("format") or schema,
        "tools": _tools(recorded),
        "think": recorded.get("think"),
        **{name: options.pop(name) for name in TOP_LEVEL if name in options},
        "options": options,
    }
    return _known(request, [*request])


def openai_request(recorded: Settings, messages: Sequence[Message], model: str) -> dict[str, Any]:
    request = {
        "model": model,
        "messages": [_message(message, for_openai=True) for message in messages],
        "tools": _tools(recorded),
        **_known(recorded, _OPENAI),
    }
    return _known(request, [name for name in request if request["tools"] or name != "tool_choice"])


def _known(settings: Settings, names: Sequence[str]) -> dict[str, Any]:
    return {name: settings[name] for name in names if settings.get(name) is not None}


def _part(settings: Settings, name: str) -> Settings:
    part = settings.get(name)
    return part if isinstance(part, dict) else {}


def _tools(recorded: Settings) -> list[dict[str, Any]] | None:
    """Function tools alone: a server would itself run any other kind, such as a search or a remote MCP tool."""
    tools = recorded.get("tools")
    functions = [
        _part(tool, "function") or _known(tool, ("name", "description", "parameters"))
        for tool in (tools if isinstance(tools, list) else ())
        if isinstance(tool, dict) and tool.get("type", "function") == "function"
    ]
    return [{"type": "function", "function": function} for function in functions if function.get("name")] or None


def _message(message: Message, *, for_openai: bool) -> dict[str, Any]:
    role = _ROLES.get(message.role, message.role)
    sent: dict[str, Any] = {
        "role": "system" if role == "developer" and not for_openai else role,
        "content": message.text,
    }
    for place, call in enumerate(message.tool_calls):
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        function = {"name": call.name, "arguments": json.dumps(arguments) if for_openai else arguments}
        sent.setdefault("tool_calls", []).append(
            {"id": call.id or f"call_{place}", "type": "function", "function": function}
        )
    if message.tool_call_id and for_openai:
        sent["tool_call_id"] = message.tool_call_id
    return sent
