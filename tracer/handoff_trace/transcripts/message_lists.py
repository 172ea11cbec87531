"""Plain lists of OpenAI's or Anthropic's messages: a conversation to a file or to a line, or a message to a line."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from handoff_trace.model.payloads import as_text
from handoff_trace.providers.messages import Json, genai_message, result_part
from handoff_trace.transcripts.files import Files, Format
from handoff_trace.transcripts.session import Event, Reply, Result, Said, Session, count_of, parts_in

_REBUILT = "the requests themselves: each prompt is taken to be all the messages before its reply"
# The Responses API lists these beside its messages.
_ITEMS = ("function_call", "function_call_output", "reasoning")


def _recognises(value: Any) -> bool:
    return _is_message(value) or _messages_in(value) is not None


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return value.get("type") in _ITEMS or ("role" in value and any(f in value for f in ("content", "tool_calls")))


def _messages_in(value: Any) -> list[Any] | None:
    """Anthropic's requests have the instructions beside the messages."""
    messages = value.get("messages") if isinstance(value, dict) else value
    if not isinstance(messages, list) or not any(map(_is_message, messages[:3])):
        return None
    system = value.get("system") if isinstance(value, dict) else None
    return [{"role": "system", "content": system}, *messages] if system else messages


def _read(paths: Sequence[Path], files: Files) -> Iterator[Session]:
    for path in paths:
        # A log of requests repeats the conversation so far on each line. By a digest of each line's messages, its key.
        keys: dict[bytes, str] = {}
        single: list[tuple[int, Any]] = []
        for line, value in files.values(path):
            listed = value if isinstance(value, list) and not _recognises(value) else [value]
            for number, each in enumerate(listed):
                if messages := _messages_in(each):
                    yield _session(path, files, [(line, message) for message in messages], keys, number)
                elif _is_message(each):
                    single.append((line, each))
                else:
                    files.unknown[str(each.get("type", "untyped") if isinstance(each, dict) else "untyped")] += 1
        if single:
            yield _session(path, files, single, keys, 0)


def _session(path: Path, files: Files, messages: list[tuple[int, Any]], keys: dict[bytes, str], number: int) -> Session:
    """Messages have no ids, so a conversation is known by its place and by how it begins."""
    session, digest, continued = Session(path=path, title=path.name, unseen=[_REBUILT]), hashlib.sha256(), None
    events = session.events
    for line, message in messages:
        continued = keys.get(digest.digest(), continued)
        digest.update(ascii(message).encode())
        with files.row(path, line):
            _add(events, message, line, digest.hexdigest()[:24])
    replies = [event for event in events if isinstance(event, Reply)]
    first = replies[0].id if replies else digest.hexdigest()
    session.key = continued or ascii((str(path.resolve()), messages[0][0], number, first))
    if replies:
        keys[digest.digest()] = session.key
    for reply in replies:
        reply.id = hashlib.sha256(f"{session.key}{reply.id}".encode()).hexdigest()[:24]
    return session


def _add(events: list[Event], message: Json, line: int, digest: str) -> None:
    kind, last = message.get("type"), events[-1] if events else None
    if kind == "function_call_output":
        role, parts = "tool", [result_part(message.get("call_id"), message.get("output"))]
    elif kind in _ITEMS:
        role, parts = "assistant", parts_in([message])
    else:
        converted = genai_message(message, "user")
        role, parts = converted["role"], [part for part in converted["parts"] if isinstance(part, dict)]
    if role != "assistant":
        results = [part for part in parts if part.get("type") == "tool_call_response"]
        events += (Result(call_id=str(part["id"]), parts=_response(part["response"]), line=line) for part in results)
        if rest := [part for part in parts if part not in results]:
            events.append(Said(role=str(role), parts=rest, line=line))
    elif kind and kind != "message" and isinstance(last, Reply):
        last.parts += parts
        last.rows += 1
    else:
        events.append(_reply(message, digest, parts, line))


def _response(response: Any) -> list[Json]:
    is_parts = isinstance(response, list) and all(isinstance(part, dict) and "type" in part for part in response)
    return response if is_parts else parts_in(as_text("" if response is None else response))


def _reply(message: Json, reply_id: str, parts: list[Json], line: int) -> Reply:
    """Anthropic's replies are often logged whole, with their model and usage."""
    usage = message.get("usage") or {}
    reply = Reply(id=reply_id, parts=parts, line=line, model=str(message.get("model") or ""))
    reply.finish_reason = str(message.get("stop_reason") or "") or None
    reply.output_tokens = count_of(usage.get("output_tokens", usage.get("completion_tokens")))
    reply.cached_tokens = count_of(usage.get("cache_read_input_tokens"))
    if (uncached := count_of(usage.get("input_tokens", usage.get("prompt_tokens")))) is not None:
        reply.input_tokens = (
            uncached + (reply.cached_tokens or 0) + (count_of(usage.get("cache_creation_input_tokens")) or 0)
        )
    return reply


MESSAGE_LISTS = Format(_recognises, _read)
