"""Messages in the GenAI conventions' parts, and the reader of the shape that most APIs share with LangChain.

That shape is a "role" with "content", which is text or a list of typed blocks, and perhaps "tool_calls".
"""

import contextlib
import json
from collections.abc import Callable, Sequence
from typing import Any

from handoff_trace.model.repeats import ReadOnce
from handoff_trace.providers.endings import ending_of
from handoff_trace.providers.roles import role_of

Json = dict[str, Any]

_MESSAGE_KEYS = frozenset({"role", "content", "tool_calls", "parts"})
_TEXT_BLOCKS = frozenset({None, "text", "input_text", "output_text", "summary_text", "reasoning_text"})
_CALL_BLOCKS = frozenset({"function_call", "tool_use", "tool_call", "custom_tool_call"})
_MODALITIES = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("audio", "input_audio"), "audio"),
    "video": "video",
    **dict.fromkeys(("file", "input_file", "document"), "document"),
}
BLOCKS = _TEXT_BLOCKS | _MODALITIES.keys()
_KEPT_MESSAGES = 20_000
# By reader and default role.
_conversions: dict[object, ReadOnce[Json]] = {}


def converted(read: Callable[[Any, str], Json], items: Sequence[Any], default_role: str) -> list[Json]:
    """`read(item, default_role)` for each, done once for an item that many requests share."""
    kept = _conversions.get((read, default_role))
    if kept is None or len(kept) >= _KEPT_MESSAGES:
        kept = _conversions[read, default_role] = ReadOnce()
    return list(kept.read(items, lambda item: (read(item, default_role),)))


def text_part(text: str, kind: str = "text") -> Json:
    return {"type": kind, "content": text}


def call_part(identity: object, name: object, arguments: object) -> Json:
    return {"type": "tool_call", "id": identity, "name": name, "arguments": parsed_input(arguments)}


def parsed_input(arguments: object) -> Any:
    """A tool's arguments, which may come as JSON text. Those of a cut reply stay text."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    return arguments


def result_part(identity: object, response: Any, read: Callable[[Any], Json] | None = None) -> Json:
    """A result given as a list of blocks becomes its text, or parts where it holds more than text."""
    if isinstance(response, list) and response and (read or all(map(_is_block, response))):
        parts = [(read or block_part)(block) for block in response]
        response = texts({"parts": parts}) if all(part.get("type") == "text" for part in parts) else parts
    return {"type": "tool_call_response", "id": identity, "response": response}


def server_call_part(identity: object, name: object, arguments: object) -> Json:
    """A call of a tool that the server runs itself, so the program has nothing to answer."""
    return {"type": "server_tool_call", "id": identity, "name": name, "arguments": arguments}


def server_result_part(identity: object, response: object) -> Json:
    return {"type": "server_tool_call_response", "id": identity, "response": response}


def media_part(modality: str, mime_type: object, data: object = None, uri: object = None) -> Json:
    known = {"modality": modality} | ({"mime_type": mime_type} if mime_type else {})
    return {"type": "blob", **known, "content": data} if data else {"type": "uri", **known, "uri": uri}


def total(*counts: Any) -> int | None:
    """Of those that are known. None if none is."""
    return int(sum(known)) if (known := [count for count in counts if count is not None]) else None


def choice(parts: list[Json], reason: object) -> Json:
    return {"role": "assistant", "parts": parts, "finish_reason": ending_of(reason)}


def parts_of(message: Json, kind: str) -> list[Json]:
    return [part for part in message["parts"] if part.get("type") == kind]


def texts(message: Json, kind: str = "text") -> str:
    return "\n".join(str(part.get("content") or "") for part in parts_of(message, kind))


def genai_message(message: Any, default_role: str) -> Json:
    """Convert one snapshotted message. Bare text, and anything unrecognised, is kept as the content."""
    if isinstance(message, list) and len(message) == 2 and all(isinstance(item, str) for item in message):
        message = {"role": message[0], "content": message[1]}
    elif not isinstance(message, dict) or _MESSAGE_KEYS.isdisjoint(message):
        message = {"content": message}
    if "parts" in message:
        return {"role": default_role, **message}
    role = message.get("role") or message.get("type")
    role = role_of(role) if isinstance(role, str) else default_role
    content = message.get("content")
    if role == "tool":
        parts = [result_part(message.get("tool_call_id"), content)]
    else:
        parts = [block_part(block) for block in (content if isinstance(content, list) else [content]) if block]
    return {"role": role, "parts": _with_what_lies_beside(parts, message)}


def block_part(block: Any) -> Json:
    """One block of content as a part. An unknown block stays as it is."""
    if not isinstance(block, dict):
        return text_part(str(block))
    kind = block.get("type") if isinstance(block.get("type"), str) else None
    if kind in _CALL_BLOCKS:
        return _call(block)
    if kind == "tool_result":
        return result_part(block.get("tool_use_id"), block.get("content"))
    if kind in ("thinking", "reasoning"):
        thought = block.get(kind) or block.get("summary") or ""
        if isinstance(thought, list):
            thought = "\n".join(item.get("text", "") for item in thought if isinstance(item, dict))
        return text_part(thought, "reasoning")
    if kind in _MODALITIES:
        return _media(block, kind)
    if kind == "refusal":
        return text_part(block.get(kind) or "")
    return text_part(block["text"]) if kind in _TEXT_BLOCKS and "text" in block else block


def _with_what_lies_beside(parts: list[Json], message: Json) -> list[Json]:
    extras = (message.get("additional_kwargs") or {}) | message
    thoughts = (
        message.get("thinking"),
        message.get("reasoning"),
        message.get("tool_plan"),
        extras.get("reasoning_content"),
    )
    if thinking := next(filter(None, thoughts), None):
        parts.insert(0, text_part(thinking, "reasoning"))
    if refusal := message.get("refusal"):
        parts.append(text_part(refusal))
    if isinstance(audio := message.get("audio"), dict) and audio.get("data"):
        parts += [text_part(audio.get("transcript") or ""), media_part("audio", None, audio["data"])]
    parts += [block_part(i) if _is_block(i) else media_part("image", None, i) for i in message.get("images") or ()]
    # LangChain gives some providers' calls both in the content and beside it.
    made = {part.get("id") for part in parts if part.get("type") == "tool_call"} - {None}
    calls = [*(message.get("tool_calls") or ()), *(message.get("invalid_tool_calls") or ())]
    calls = calls or [message.get("function_call")]
    return parts + [_call(call) for call in calls if isinstance(call, dict) and call.get("id") not in made]


def _is_block(item: object) -> bool:
    kind = item.get("type") if isinstance(item, dict) else None
    return isinstance(kind, str) and kind in BLOCKS


def _call(call: Json) -> Json:
    function = call.get("function") or call.get("custom") or call
    arguments = next((function[name] for name in ("arguments", "args", "input") if name in function), None)
    return call_part(call.get("call_id") or call.get("id"), function.get("name"), arguments)


def _media(block: Json, kind: str) -> Json:
    inner = next((block[key] for key in (kind, "source") if isinstance(block.get(key), dict)), block)
    if inner is not block and inner.get("type") == "text":
        return text_part(inner.get("data") or "")
    data = inner.get("data") or inner.get("base64")
    uri = next(filter(None, map(inner.get, ("url", "uri", "image_url", "file_data", "file_url", "file_id"))), None)
    mime_type = inner.get("media_type") or inner.get("mime_type")
    if isinstance(uri, str) and uri.startswith("data:") and ";base64," in uri[:200]:
        mime_type, _, data = uri.removeprefix("data:").partition(";base64,")
    return media_part(_MODALITIES[kind], mime_type, data, uri) if data or uri else block
