"""Plain lists of OpenAI's or Anthropic's messages: a conversation to a file or to a line, or a message to a line."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from handoff_trace.model.payloads import as_text
from handoff_trace.providers.messages import Json, genai_message, result_part, total
from handoff_trace.transcripts.files import Files, Format
from handoff_trace.transcripts.session import Event, Reply, Result, Said, Session, count_of, parts_in

_REBUILT = "the requests themselves: each prompt is taken to be all the messages before its reply"
# The Responses API lists these beside its messages.
_ITEMS = ("function_call", "function_call_output", "reasoning")
# By one of these, a log of single messages tells its conversations apart.
_SESSION_KEYS = ("session_id", "sessionId", "conversation_id", "thread_id")


def _recognises(value: Any) -> bool:
    return _message_in(value) is not None or bool(_lists_in(value))


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return value.get("type") in _ITEMS or ("role" in value and any(f in value for f in ("content", "tool_calls")))


def _is_reply(value: Any) -> bool:
    return _is_message(value) and value.get("role", "assistant") == "assistant" and "output" not in value


def _message_in(row: Any) -> Json | None:
    """A message, bare or in a row of a log or in a completion. It is given the row's model and usage."""
    if _is_message(row) or not isinstance(row, dict):
        return row if _is_message(row) else None
    choices = row.get("choices")
    holder = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else row
    message: Any = holder.get("message")
    if not _is_message(message):
        return None
    return {"model": row.get("model"), "usage": row.get("usage"), "stop_reason": holder.get("finish_reason"), **message}


def _lists_in(row: Any, depth: int = 2) -> list[list[Any]]:
    """The lists of messages under any key of a row or its request. One that opens with a reply continues the last."""
    if isinstance(row, list):
        return [row] if any(map(_is_message, row[:3])) else []
    if not isinstance(row, dict) or not depth or _is_message(row):
        return []
    lists: list[list[Any]] = []
    for name, value in ({"messages": row["messages"]} if _lists_in(row.get("messages"), 0) else row).items():
        for found in _lists_in(value, depth - 1) if name != "response" else ():
            goes_on = lists and _is_reply(found[0]) and not _is_reply(lists[-1][-1])
            lists.append([*lists.pop(), *found] if goes_on else found)
    return [_completed(lists[0], row)] if len(lists) == 1 else lists


def _completed(messages: list[Any], row: Json) -> list[Any]:
    """With the instructions, the reply and the usage that stand beside them in a row."""
    system: list[Any] = [{"role": "system", "content": row["system"]}] if row.get("system") else []
    response = row.get("response", row)
    reply = {"role": "assistant", "content": response} if isinstance(response, str) else _message_in(response)
    replies: list[Any] = [reply] if reply else next(iter(_lists_in(row.get("response"), 1)), [])
    *before, last = system + messages + replies
    usage = row.get("usage") or (response.get("usage") if isinstance(response, dict) else None)
    is_uncounted = _is_reply(last) and not last.get("usage")
    return [*before, last | {"usage": usage} if is_uncounted else last]


def _read(paths: Sequence[Path], files: Files) -> Iterator[Session]:
    for path in paths:
        log = _Log(path, files)
        singles: dict[str, list[tuple[int, Any]]] = {}
        for line, value in files.values(path):
            listed = value if isinstance(value, list) and not _lists_in(value) else [value]
            numbers = count()
            for each in listed:
                if lists := _lists_in(each):
                    for messages in lists:
                        yield log.session([(line, message) for message in messages], next(numbers))
                elif message := _message_in(each):
                    name = next((str(each[key]) for key in _SESSION_KEYS if key in each), "")
                    singles.setdefault(name, []).append((line, message))
                else:
                    files.unknown[str(each.get("type", "untyped") if isinstance(each, dict) else "untyped")] += 1
        yield from (log.session(messages, number) for number, messages in enumerate(singles.values()))


class _Log:
    """One file. A log of requests repeats the conversation so far on each line."""

    def __init__(self, path: Path, files: Files) -> None:
        self._path, self._files = path, files
        # By a digest of each line's messages, the key of its conversation.
        self._keys: dict[bytes, str] = {}
        # By id, the replies whose usage a line gave. The lines that repeat them do not.
        self._counted: dict[str, Reply] = {}

    def session(self, messages: list[tuple[int, Any]], number: int) -> Session:
        """Messages have no ids, so a conversation is known by its place and by how it begins."""
        path, digest, continued = self._path, hashlib.sha256(), None
        session = Session(path=path, title=path.name, unseen=[_REBUILT])
        for line, message in messages:
            continued = self._keys.get(digest.digest(), continued)
            with self._files.row(path, line):
                role, parts = _converted(message)
                digest.update(_identity(role, parts))
                _add(session.events, message, role, parts, line, digest.hexdigest()[:24])
        replies = [event for event in session.events if isinstance(event, Reply)]
        first = replies[0].id if replies else digest.hexdigest()
        session.key = continued or ascii((str(path.resolve()), messages[0][0], number, first))
        if replies:
            self._keys[digest.digest()] = session.key
        for reply in replies:
            reply.id = hashlib.sha256(f"{session.key}{reply.id}".encode()).hexdigest()[:24]
            self._count(reply)
        _pair(session.events)
        return session

    def _count(self, reply: Reply) -> None:
        if reply.output_tokens is not None:
            self._counted[reply.id] = replace(reply, parts=[])
        elif known := self._counted.get(reply.id):
            reply.model, reply.finish_reason, reply.cached_tokens = (
                known.model,
                known.finish_reason,
                known.cached_tokens,
            )
            reply.input_tokens, reply.output_tokens = known.input_tokens, known.output_tokens


def _converted(message: Json) -> tuple[str, list[Json]]:
    kind = message.get("type")
    if kind == "function_call_output":
        return "tool", [result_part(message.get("call_id"), message.get("output"))]
    if kind in _ITEMS:
        return "assistant", parts_in([message])
    converted = genai_message(message, "user")
    return str(converted["role"]), [part for part in converted["parts"] if isinstance(part, dict)]


def _identity(role: str, parts: list[Json]) -> bytes:
    """What stays the same from one request to the next. Instructions may hold the time, and old results be trimmed."""
    said = [part.get("id") if part.get("type") == "tool_call_response" else part for part in parts]
    return ascii((role, [] if role == "system" else said)).encode()


def _add(events: list[Event], message: Json, role: str, parts: list[Json], line: int, digest: str) -> None:
    kind, last = message.get("type"), events[-1] if events else None
    if role != "assistant":
        results = [part for part in parts if part.get("type") == "tool_call_response"]
        events += (
            Result(call_id=str(part["id"] or ""), parts=_response(part["response"]), line=line) for part in results
        )
        if rest := [part for part in parts if part not in results]:
            events.append(Said(role=role, parts=rest, line=line))
    elif kind in _ITEMS and isinstance(last, Reply):
        last.parts += parts
        last.rows += 1
    else:
        events.append(_reply(message, digest, parts, line))


def _pair(events: list[Event]) -> None:
    """Where calls or results have no ids, as Ollama's, each result answers the first call that is still open."""
    waiting: list[str] = []
    for event in events:
        if isinstance(event, Reply):
            for number, call in enumerate(event.calls):
                call["id"] = call.get("id") or f"{event.id}-{number}"
            waiting = [str(call["id"]) for call in event.calls]
        elif isinstance(event, Result):
            event.call_id = event.call_id or next(iter(waiting), "")
            waiting = [each for each in waiting if each != event.call_id]


def _response(response: Any) -> list[Json]:
    is_parts = isinstance(response, list) and all(isinstance(part, dict) and "type" in part for part in response)
    return response if is_parts else parts_in(as_text("" if response is None else response))


def _reply(message: Json, reply_id: str, parts: list[Json], line: int) -> Reply:
    """Replies are often logged whole, with their model and usage."""
    usage = message["usage"] if isinstance(message.get("usage"), dict) else {}
    reply = Reply(id=reply_id, parts=parts, line=line, model=str(message.get("model") or ""))
    reply.finish_reason = str(message.get("stop_reason") or "") or None
    reply.output_tokens = count_of(usage.get("output_tokens", usage.get("completion_tokens")))
    # Anthropic counts cached tokens apart from the input, and OpenAI as a part of it.
    apart = [count_of(usage.get(name)) for name in ("cache_read_input_tokens", "cache_creation_input_tokens")]
    within = count_of((usage.get("prompt_tokens_details") or {}).get("cached_tokens"))
    reply.cached_tokens = within if apart[0] is None else apart[0]
    if (given := count_of(usage.get("input_tokens", usage.get("prompt_tokens")))) is not None:
        reply.input_tokens = total(given, *apart)
    return reply


MESSAGE_LISTS = Format(_recognises, _read)
