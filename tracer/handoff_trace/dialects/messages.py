"""Chat messages, in the GenAI conventions' shape of parts or in the older shapes that copy OpenAI's."""

from collections.abc import Iterator

from handoff_trace.model.payloads import as_text, parsed
from handoff_trace.model.trace import Message, ToolCall
from handoff_trace.providers.roles import role_of
from handoff_trace.spans.payload import Payload, is_unknown

_MEDIA = frozenset(
    {
        "blob",
        "uri",
        "file",
        "image",
        "image_url",
        "input_image",
        "audio",
        "input_audio",
        "input_file",
        "document",
        "video",
    }
)
# The fields under which a media part keeps its data or its address, or an object that does.
_MEDIA_FIELDS = (
    *("content", "uri", "url", "data", "base64", "file_data", "file_id", "file_url"),
    *("source", "image_url", "image", "input_audio", "audio", "file"),
)


def read_messages(items: Payload, default_role: str = "user") -> tuple[Message, ...]:
    """Each tool result becomes a message of its own."""
    listed = items if isinstance(items, list) else ()
    return tuple(message for item in listed if isinstance(item, dict) for message in _read(item, default_role))


def finish_reason(items: Payload) -> str | None:
    reasons = (
        item.get("finish_reason") for item in (items if isinstance(items, list) else ()) if isinstance(item, dict)
    )
    return next((reason for reason in reasons if isinstance(reason, str) and reason), None)


def continues_on_server(request: Payload) -> bool:
    """Whether the request names a conversation that the server keeps, and so holds only its latest turn."""
    return isinstance(request, dict) and bool(request.get("previous_response_id") or request.get("conversation"))


def _read(item: dict[str, Payload], default_role: str) -> Iterator[Message]:
    item = _inner(item, "message")
    role = _text(item.get("role")) or default_role
    body = item.get("parts") or item.get("contents") or item.get("content")
    texts, thoughts, results, media = [], [], [], []
    listed = item.get("tool_calls")
    calls = [_tool_call(call) for call in (listed if isinstance(listed, list) else ()) if isinstance(call, dict)]
    for part in body if isinstance(body, list) else [body]:
        if not isinstance(part, dict):
            texts.append(_text(part))
            continue
        part = _inner(part, "message_content")
        kind = part.get("type")
        if kind in ("tool_call", "tool_use"):
            calls.append(_tool_call(part))
        elif kind in ("tool_call_response", "tool_result"):
            result = part.get("response", part.get("result", part.get("content")))
            results.append(_result(result, _text(part.get("id")) or None))
        elif (found := _media(part)) is not None:
            media.append(found)
        elif kind in ("reasoning", "thinking"):
            thoughts.append(_text(part.get("content", part.get("text"))))
        elif _is_text(part) or (kind is None and "text" in part):
            texts.append(_text(part.get("content", part.get("text"))))
        elif not is_unknown(part):
            texts.append(as_text(part))
    yield from results
    text = "\n".join(filter(None, texts))
    if text or calls or thoughts or media or not results:
        answers = _text(item.get("tool_call_id") or (item.get("id") if role == "tool" else None)) or None
        yield Message(role_of(role), text, tuple(calls), answers, "\n".join(thoughts), tuple(media))


def _result(result: Payload, call_id: str | None) -> Message:
    """A result given as parts, as a tool's image is, reads like any message. Any other list is the tool's own data."""
    if isinstance(result, list) and result and all(_is_text(part) or _media(part) is not None for part in result):
        return next(_read({"role": "tool", "tool_call_id": call_id, "parts": result}, "tool"))
    return Message("tool", _text(result), (), call_id)


def _is_text(part: Payload) -> bool:
    return isinstance(part, dict) and part.get("type") in ("text", "input_text", "output_text")


def _media(part: Payload) -> str | None:
    """An image's, sound's or file's URL or base64 data; empty if it was not recorded, and None for any other part."""
    if not isinstance(part, dict) or not isinstance(kind := part.get("type"), str) or kind not in _MEDIA:
        return None
    while isinstance(part, dict):
        part = next((part[name] for name in _MEDIA_FIELDS if part.get(name)), "")
    text = part if isinstance(part, str) else ""
    return text.partition(";base64,")[2] or text if text.startswith("data:") else text


def _tool_call(call: dict[str, Payload]) -> ToolCall:
    call = _inner(call, "tool_call")
    function = _inner(call, "function")
    arguments = function.get("arguments", function.get("input"))
    return ToolCall(_text(call.get("id")) or None, _text(function.get("name")), parsed(arguments))


def _inner(item: dict[str, Payload], name: str) -> dict[str, Payload]:
    inner = item.get(name)
    return inner if isinstance(inner, dict) else item


def _text(value: Payload) -> str:
    return "" if value is None else as_text(value)
