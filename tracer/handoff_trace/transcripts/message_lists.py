"""Plain lists of OpenAI's or Anthropic's messages: a conversation to a file or to a line, or a message to a line."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from handoff_trace.model.payloads import as_text
from handoff_trace.providers.messages import Json, genai_message, result_part, total
from handoff_trace.providers.roles import role_of
from handoff_trace.transcripts.files import Files, Format
from handoff_trace.transcripts.session import Event, Reply, Result, Said, Session, Window, count_of, parts_in

_REBUILT = "the requests themselves: each prompt is taken to be all the messages before its reply"
# The Responses API lists these beside its messages.
_ITEMS = ("function_call", "function_call_output", "reasoning")
# By one of these, a log of single messages tells its conversations apart.
_SESSION_KEYS = ("session_id", "sessionId", "conversation_id", "thread_id")
# Many conversations end in the same words. A window is compared with so many of those, the latest first.
_MOST_TRIED = 100


def _recognises(value: Any) -> bool:
    return _message_in(value) is not None or bool(_lists_in(value))


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return value.get("type") in _ITEMS or ("role" in value and any(f in value for f in ("content", "tool_calls")))


def _is_list(value: Any) -> bool:
    return isinstance(value, list) and any(map(_is_message, value[:3]))


def _role_of(message: Json) -> str:
    if (kind := message.get("type")) in _ITEMS:
        return "tool" if kind == "function_call_output" else "assistant"
    return role_of(str(message.get("role") or "user"))


def _is_reply(value: Any) -> bool:
    return _is_message(value) and _role_of(value) == "assistant"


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
    if _is_list(row):
        return [row]
    if not isinstance(row, dict) or not depth or _is_message(row):
        return []
    lists: list[list[Any]] = []
    for name, value in ({"messages": row["messages"]} if _is_list(row.get("messages")) else row).items():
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


@dataclass(frozen=True, slots=True)
class _Message:
    line: int
    fields: Json
    role: str
    parts: list[Json]

    @property
    def identity(self) -> bytes:
        """What stays the same from one request to the next, in which old results may be trimmed."""
        said = [part.get("id") if part.get("type") == "tool_call_response" else part for part in self.parts]
        return hashlib.sha256(ascii((self.role, said)).encode()).digest()[:8]


def _read(paths: Sequence[Path], files: Files) -> Iterator[Session]:
    """A file is read twice, so that a conversation is held in memory only until its last request."""
    for path in paths:
        log = _Log()
        links = [log.link(messages) for messages in _lists(path, files, Counter())]
        ends = {link.first: number for number, link in enumerate(links)}
        sessions: dict[int, Session] = {}
        for number, (link, messages) in enumerate(zip(links, _lists(path, files, files.unknown), strict=False)):
            session = sessions.setdefault(link.first, Session(path=path, title=path.name, unseen=[_REBUILT]))
            _extend(session, messages, link, number, files)
            if ends[link.first] == number:
                _pair(session.events)
                yield sessions.pop(link.first)


def _lists(path: Path, files: Files, unknown: Counter[str]) -> Iterator[list[_Message]]:
    """Each list of messages in the file, and then each conversation that is logged a message to a row."""
    singles: dict[str, list[_Message]] = {}

    def converted(line: int, message: Any) -> list[_Message]:
        with files.row(path, line):
            return [_Message(line, message, _role_of(message), _parts_of(message))]
        return []

    for line, value in files.values(path):
        for row in value if isinstance(value, list) and not _is_list(value) else [value]:
            if lists := _lists_in(row):
                yield from ([one for message in each for one in converted(line, message)] for each in lists)
            elif message := _message_in(row):
                name = next((str(row[key]) for key in _SESSION_KEYS if key in row), "")
                singles.setdefault(name, []).extend(converted(line, message))
            else:
                unknown[str(row.get("type", "untyped") if isinstance(row, dict) else "untyped")] += 1
    yield from singles.values()


@dataclass(frozen=True, slots=True)
class _Link:
    # The number of its conversation's first list.
    first: int
    # So many of its messages repeat an earlier list.
    repeated: int = 0
    # They are not the conversation's latest list: a window has slid, or the request goes back to an earlier one.
    has_moved: bool = False


class _Log:
    """A log of requests repeats the conversation so far in each, or its end. Messages have no ids to tell that by."""

    def __init__(self) -> None:
        self._count = 0
        # By a list's last message, alone and together with its first: its conversation, and all its messages.
        self._ending: dict[tuple[bytes, ...], list[tuple[int, list[bytes]]]] = {}
        self._latest: dict[int, list[bytes]] = {}

    def link(self, messages: list[_Message]) -> _Link:
        """The instructions are not compared, since they may hold the time."""
        places = [place for place, message in enumerate(messages) if message.role not in ("system", "developer")]
        said = [messages[place].identity for place in places]
        reply = next((at for at, place in enumerate(places) if messages[place].role == "assistant"), len(said))
        link, self._count = _Link(self._count), self._count + 1
        for end in range(len(said) - 1, reply, -1):
            if (first := self._continued(said, end)) is not None:
                link = _Link(first, places[end - 1] + 1, said[:end] != self._latest[first])
                break
        self._latest[link.first] = said
        for ending in ((*said[-1:],), (*said[:1], *said[-1:])):
            self._ending.setdefault(ending, []).append((link.first, said))
        return link

    def _continued(self, said: list[bytes], end: int) -> int | None:
        """The conversation of a list that ends as `said[:end]` does, and has all of those in that order."""
        same_ends, same_last = (self._ending.get(key, []) for key in ((said[0], said[end - 1]), (said[end - 1],)))
        for first, earlier in chain(reversed(same_ends), reversed(same_last[-_MOST_TRIED:])):
            rest = iter(earlier)
            if all(each in rest for each in said[:end]):
                return first
        return None


def _extend(session: Session, messages: list[_Message], link: _Link, number: int, files: Files) -> None:
    """A conversation is known by its file and by how it begins, and a reply by its place and what came before it."""
    digest = hashlib.sha256(ascii((str(session.path.resolve()), messages[0].line if messages else 0)).encode())
    repeated: list[Event] = []
    for place, message in enumerate(messages):
        if place == link.repeated and link.has_moved:
            history = [event.message for event in repeated if isinstance(event, Said | Reply | Result)]
            session.events.append(Window(history=history))
        digest.update(message.identity)
        reply_id = f"{digest.hexdigest()[:24]}-{number}"
        with files.row(session.path, message.line):
            _add(repeated if place < link.repeated else session.events, message, reply_id)
        session.key = session.key or (reply_id if message.role == "assistant" else "")


def _parts_of(message: Json) -> list[Json]:
    kind = message.get("type")
    if kind == "function_call_output":
        return [result_part(message.get("call_id"), message.get("output"))]
    if kind in _ITEMS:
        return parts_in([message])
    return [part for part in genai_message(message, "user")["parts"] if isinstance(part, dict)]


def _add(events: list[Event], message: _Message, reply_id: str) -> None:
    parts, line, last = message.parts, message.line, events[-1] if events else None
    if message.role != "assistant":
        results = [part for part in parts if part.get("type") == "tool_call_response"]
        events += (
            Result(call_id=str(part["id"] or ""), parts=_response(part["response"]), line=line) for part in results
        )
        if rest := [part for part in parts if part not in results]:
            events.append(Said(role=message.role, parts=rest, line=line))
    elif message.fields.get("type") in _ITEMS and isinstance(last, Reply):
        last.parts += parts
        last.rows += 1
    else:
        events.append(_reply(message.fields, reply_id, parts, line))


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
