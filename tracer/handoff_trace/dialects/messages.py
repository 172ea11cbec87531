"""Chat messages, in the shapes of the GenAI conventions, the model APIs, LangChain and Vercel's AI SDK."""

from collections.abc import Iterator

from handoff_trace.dialects.langchain import unwrapped
from handoff_trace.model.payloads import as_text, parsed
from handoff_trace.model.trace import Message, ToolCall
from handoff_trace.providers.roles import role_of
from handoff_trace.spans.payload import Payload, is_unknown

Fields = dict[str, Payload]

# What each type of part is. Gemini's parts have no type, and a field of that name instead.
_TYPES = {
    "text": ("text", "input_text", "output_text", "refusal"),
    "thought": ("reasoning", "thinking", "redacted_thinking", "compaction"),
    # A server ran these itself, so the program had nothing to answer or to pass on.
    "served": ("server_tool_call", "server_tool_call_response", "server_tool_use"),
    "call": ("tool_call", "tool_use", "tool-call", "function_call", "functionCall", "custom_tool_call", "toolUse"),
    "result": (
        *("tool_call_response", "tool_result", "tool-result", "function_response", "functionResponse"),
        *("function_call_output", "custom_tool_call_output", "toolResult"),
    ),
    "media": (
        *("blob", "uri", "file", "image", "image_url", "input_image", "audio", "input_audio", "input_file"),
        *("document", "video", "inline_data", "inlineData", "file_data", "fileData"),
    ),
}
_KINDS = {name: kind for kind, names in _TYPES.items() for name in names}
_UNTYPED = frozenset({"text", "toolUse", "toolResult"})
# The fields under which a media part keeps its data or its address, or an object that does.
_MEDIA_FIELDS = (
    *("content", "uri", "url", "data", "base64", "file_data", "file_id", "file_url", "file_uri", "fileUri"),
    *("source", "image_url", "image", "input_audio", "audio", "file"),
)
_CALL_IDS = ("call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
# smolagents records these roles, and sends the others.
_SENT_AS = {"tool-call": "assistant", "tool-response": "user"}


def read_messages(items: Payload, default_role: str = "user") -> tuple[Message, ...]:
    """Each tool result becomes a message of its own."""
    listed = items if isinstance(items, list) else ()
    return tuple(message for item in listed if isinstance(item, dict) for message in _read(item, default_role))


def result_in(value: Payload) -> Payload:
    """A tool's result without the envelope in which ADK or Vercel's AI SDK hands it to the model."""
    if isinstance(value, dict) and value.keys() in ({"result"}, {"type", "value"}):
        return value.get("result", value.get("value"))
    return value


def _read(item: Fields, default_role: str) -> Iterator[Message]:
    match item:
        # Most messages are one text, and this takes a fifth of the time.
        case {"role": "user" | "assistant" | "system", "parts": [{"type": "text", "content": str(text)} as part]} if (
            len(item) == len(part) == 2
        ):
            yield Message(item["role"], text)
            return
    item = unwrapped(_inner(item, "message"))
    role, body = _role_and_parts(item, default_role)
    found: dict[str, list[Fields]] = {kind: [] for kind in _TYPES}
    for part in body:
        kind, fields = _classified(part)
        found[kind].append(fields)
    calls = {
        call.id or place: call for place, call in enumerate(map(_tool_call, [*found["call"], *_listed_calls(item)]))
    }
    yield from map(_result, found["result"])
    text, thoughts = ("\n".join(filter(None, map(_words, found[kind]))) for kind in ("text", "thought"))
    thoughts = "\n".join(filter(None, [thoughts, *map(as_text, found["served"])]))
    if text or calls or thoughts or found["media"] or not found["result"]:
        answers = _text(item.get("tool_call_id") or (item.get("id") if role == "tool" else None)) or None
        yield Message(role, text, tuple(calls.values()), answers, thoughts, tuple(map(_media, found["media"])))


def _role_and_parts(item: Fields, default_role: str) -> tuple[str, list[Payload]]:
    name = _text(item.get("role"))
    if not name and ("toolName" in item or _KINDS.get(_text(item.get("type")))):
        # The Responses API has calls, results and reasoning beside its messages.
        return default_role if _classified(item)[0] in ("text", "media") else "assistant", [item]
    body = item.get("parts") or item.get("contents") or item.get("content")
    role = role_of(_SENT_AS.get(name, name) or _text(item.get("type")).replace("message", "") or default_role)
    if role == "tool" and isinstance(body, list) and not all(map(_is_part, body)):
        return role, [as_text(body)]
    return role, body if isinstance(body, list) else [body]


def _classified(part: Payload) -> tuple[str, Fields]:
    if not isinstance(part, dict):
        return "text", {"text": part}
    part = _inner(part, "message_content")
    if kind := _KINDS.get(_text(part.get("type"))):
        return kind, part
    if "type" not in part:
        if name := next((name for name in part if name in _KINDS and part[name] is not None), None):
            return "thought" if part.get("thought") and name == "text" else _KINDS[name], _inner(part, name)
        if "toolName" in part:
            return "call", part
    return "text", {"text": None if is_unknown(part) else part}


def _is_part(part: Payload) -> bool:
    """Bedrock's parts have no type, and one field that is named for it."""
    return isinstance(part, dict) and (
        _text(part.get("type")) in _KINDS or (len(part) == 1 and not _UNTYPED.isdisjoint(part))
    )


def _words(part: Fields) -> str:
    if isinstance(summary := part.get("summary"), list) and summary:
        return "\n".join(_text(item.get("text")) for item in summary if isinstance(item, dict))
    return _text(_first(part, "content", "text", "thinking", "reasoning", "refusal"))


def _listed_calls(item: Fields) -> list[Fields]:
    listed = item.get("tool_calls") or _inner(item, "additional_kwargs").get("tool_calls")
    return [call for call in listed if isinstance(call, dict)] if isinstance(listed, list) else []


def _tool_call(call: Fields) -> ToolCall:
    call = _inner(call, "tool_call")
    function = _inner(call, "function")
    name, arguments = _first(function, "name", "toolName"), _first(function, "arguments", "input", "args")
    return ToolCall(_text(_first(call, *_CALL_IDS)) or None, _text(name), parsed(arguments))


def _result(part: Fields) -> Message:
    """A result given as parts, as a tool's image is, reads like any message. Any other list is the tool's own data."""
    result = _first(part, "response", "result", "content", "output")
    if isinstance(result, dict) and result.get("type") == "function_result":
        # Microsoft's Agent Framework wraps it once more.
        result = result.get("result")
    result = result if part.get("type") in ("tool_call_response", "tool_result") else result_in(result)
    call_id = _text(_first(part, *_CALL_IDS)) or None
    if (
        isinstance(result, list)
        and result
        and all(_is_part(p) and _classified(p)[0] in ("text", "media") for p in result)
    ):
        return next(_read({"role": "tool", "tool_call_id": call_id, "parts": result}, "tool"))
    return Message("tool", _text(result), (), call_id)


def _media(part: Payload) -> str:
    """Its URL or base64 data; empty if that was not recorded."""
    while isinstance(part, dict):
        part = next((part[name] for name in _MEDIA_FIELDS if part.get(name)), "")
    text = part if isinstance(part, str) else ""
    return text.partition(";base64,")[2] or text if text.startswith("data:") else text


def _first(fields: Fields, *names: str) -> Payload:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _inner(item: Fields, name: str) -> Fields:
    inner = item.get(name)
    return inner if isinstance(inner, dict) else item


def _text(value: Payload) -> str:
    return "" if value is None else as_text(value)
