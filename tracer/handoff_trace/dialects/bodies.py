"""A model call whose span holds its request and reply as the program had them, from whichever client or framework.

These are objects that someone dumped, in snake case or camel case and often in part, and no URL says whose they are.
So they are searched for what any API calls each thing.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from handoff_trace.dialects.messages import read_messages
from handoff_trace.model.payloads import as_text, parsed
from handoff_trace.model.trace import Message
from handoff_trace.providers.endings import worst_ending
from handoff_trace.spans.payload import Payload, is_unknown

_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction")
_HISTORY = ("messages", "contents", "input", "prompt", "prompts")
_CHOICES = ("generations", "choices", "candidates", "output", "outputs", "messages")
_ENDINGS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
# Where a reply keeps its choices, and the facts about itself and about them.
_INSIDE = (
    *(*_CHOICES, "message", "kwargs", "generation_info", "response_metadata", "llm_output", "raw"),
    *("usage_metadata", "usageMetadata", "usage", "token_usage", "tokenUsage"),
    *("input_token_details", "input_tokens_details", "prompt_tokens_details"),
)
_COUNTS = {
    "input_tokens": ("input_tokens", "prompt_tokens", "promptTokens", "prompt_token_count", "promptTokenCount"),
    "output_tokens": (
        *("output_tokens", "completion_tokens", "completionTokens"),
        *("candidates_token_count", "candidatesTokenCount"),
    ),
    "cached_tokens": (
        *("cache_read", "cached_tokens", "cache_read_input_tokens"),
        *("cached_content_token_count", "cachedContentTokenCount"),
    ),
}


def call_fields(request: Payload, reply: Payload) -> dict[str, Any]:
    """The fields of a `Call` that these two show."""
    settings = request if isinstance(request, dict) else {}
    return {
        "messages": prompt_in(request),
        "replies": replies_in(reply),
        "finish_reason": ending_in(reply),
        "response_id": next(filter(None, (_text(place.get("id")) for place in _places(reply))), None),
        **history_fields(settings),
        **counts_in(reply),
    }


def history_fields(settings: dict[str, Payload]) -> dict[str, Any]:
    """What a request's settings say of the history that the server adds or cuts."""
    return {
        "previous_response_id": _text(settings.get("previous_response_id") or settings.get("previous_interaction_id")),
        "server_may_cut": settings.get("truncation") == "auto",
        "partial": any(map(settings.get, ("conversation", "cachedContent", "cached_content", "thread"))),
    }


def prompt_in(request: Payload) -> tuple[Message, ...]:
    """Empty for a shape that is not known."""
    if isinstance(request, dict) and "role" not in request:
        if request.keys() >= {"args", "kwargs"} and isinstance(request["args"], list):
            return prompt_in(request["kwargs"]) or prompt_in(request["args"][:1])
        config = request.get("config")
        settings = (config if isinstance(config, dict) else {}) | request
        system = [_as_message(settings[name], "system") for name in _SYSTEM if settings.get(name)]
        asked = prompt_in(next((request[name] for name in _HISTORY if request.get(name)), None))
        return (*read_messages(system), *asked) if asked else ()
    items = [_as_message(item, "user") for item in _flat(request)]
    messages = read_messages([item for item in items if not _is_tool_definition(item)])
    # Langfuse's JavaScript gives a tool's result the tool's name as its role.
    tools = {call.name for message in messages for call in message.tool_calls} - {"user", "assistant", "system"}
    return tuple(replace(message, role="tool") if message.role in tools else message for message in messages)


def replies_in(reply: Payload) -> tuple[Message, ...]:
    return read_messages([_as_reply(choice) for choice in _choices(reply)], "assistant")


def ending_in(reply: Payload) -> str | None:
    places = list(_places(reply))
    reasons = [place.get(name) for place in places for name in _ENDINGS]
    for place in places:
        if place.get("status") == "incomplete":
            details = place.get("incomplete_details")
            reasons += [details.get("reason") if isinstance(details, dict) else None, "incomplete"]
    return worst_ending(reasons)


def counts_in(reply: Payload) -> dict[str, int | None]:
    places = list(_places(reply))
    counts = {
        field: next((n for place in places for name in names if _is_count(n := place.get(name))), None)
        for field, names in _COUNTS.items()
    }
    # Anthropic alone leaves out of its input tokens those that went through the cache.
    usage = reply.get("usage") if isinstance(reply, dict) else None
    if isinstance(usage, dict) and "input_tokens" in usage and counts["input_tokens"] is not None:
        cached = (usage.get(f"cache_{way}_input_tokens") for way in ("read", "creation"))
        counts["input_tokens"] += sum(filter(_is_count, cached))  # type: ignore[arg-type]
    return counts


def _choices(reply: Payload) -> Iterator[Payload]:
    for item in _flat(reply):
        is_holder = isinstance(item, dict) and "role" not in item and "call_id" not in item
        inner = next((item[name] for name in _CHOICES if name in item), item) if is_holder else item
        yield from [item] if inner is item else _choices(inner)


def _as_reply(choice: Payload) -> Payload:
    if not isinstance(choice, dict):
        return {"content": choice}
    if isinstance(content := choice.get("content"), dict) and "parts" in content:
        return content
    if not choice.keys().isdisjoint(("message", "role", "content", "parts", "kwargs", "toolName", "tool_calls")):
        return choice
    if "type" in choice and not choice.keys().isdisjoint(("call_id", "summary", "status", "data")):
        return choice
    if isinstance(choice.get("text"), str):
        return {"content": choice["text"]}
    # What is left is a structured answer, or an API's reply with nothing in it.
    return {"content": as_text(choice) if choice.keys().isdisjoint((*_ENDINGS, *_INSIDE)) else None}


def _as_message(item: Payload, role: str) -> Payload:
    if isinstance(item, dict) and (role != "system" or "parts" in item):
        return item if role != "system" else item | {"role": role}
    return {"role": role, "content": item}


def _is_tool_definition(item: Payload) -> bool:
    """Langfuse lists the tools that a model may call among its messages."""
    content = parsed(item.get("content")) if item.get("role") == "tool" and "tool_call_id" not in item else None
    return isinstance(content, dict) and not content.keys().isdisjoint(("function", "input_schema", "parameters"))


def _flat(value: Payload) -> Iterator[Payload]:
    """LangChain batches its lists of messages, and takes a message as a pair of a role and a text."""
    if isinstance(value, list) and len(value) == 2 and value[0] in ("system", "user", "human", "assistant", "ai"):
        yield {"role": value[0], "content": value[1]}
    elif isinstance(value, list):
        yield from (item for inner in value for item in _flat(inner))
    elif value not in (None, "", {}) and not is_unknown(value):
        yield value


def _places(reply: Payload) -> Iterator[dict[str, Payload]]:
    for item in _flat(reply):
        if isinstance(item, dict):
            yield item
            yield from _places([item[name] for name in _INSIDE if isinstance(item.get(name), dict | list)])


def _is_count(value: Payload) -> bool:
    return type(value) is int and 0 <= value < 2**53


def _text(value: Payload) -> str | None:
    return value if isinstance(value, str) and value else None
