"""Which conversation a model call belongs to, on whatever thread, task or request it is made.

An id says so where there is one. Otherwise a prompt that carries an earlier call's message or reply continues that
call's chat. A chat gets an id once it reaches a second trace, and those traces are then its turns.
"""

import itertools
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from handoff_trace.providers.messages import Json, texts
from handoff_trace.record.recording import Recording, TraceState
from handoff_trace.record.scope import Scope
from handoff_trace.spans import keys

# The user's files and lines that led to a call.
Site = tuple[tuple[str, int], ...]

# A text is known by this much of each end, and a shorter one could be in any prompt.
END_CHARS = 24
_KEPT_MARKS = 30_000
# A history that is written out as text is looked for among this many replies.
_KEPT_REPLIES = 256
# An app may edit its latest reply and the question before it. The search gives up after this many.
_REPLIES_BACK = 3


@dataclass(slots=True, eq=False)
class Chat:
    id: str | None = None
    # Where the call was made whose reply one turn last passed to the next. A call made there answers its turn.
    answer_site: Site | None = None


@dataclass(slots=True, eq=False)
class Exchange:
    """One call, as a later prompt may carry it."""

    chat: Chat
    trace: TraceState
    span_id: int
    site: Site
    # The function that a server called for this request. None where the program's own code waits for the call.
    handler: object
    reply_ends: tuple[str, str] = ("", "")
    end_ns: int = 0
    is_continued: bool = False


class Conversations:
    """Those of one run."""

    def __init__(self) -> None:
        self._by_mark: OrderedDict[int, list[Exchange]] = OrderedDict()
        self._by_id: OrderedDict[str, Chat] = OrderedDict()
        self._recent: deque[Exchange] = deque(maxlen=_KEPT_REPLIES)
        # The last prompt, and its latest exchanges.
        self._last: tuple[list[Json], list[tuple[str, str]]] = [], []

    @classmethod
    def of(cls, recording: Recording) -> "Conversations":
        return _of_runs.get(recording) or _of_runs.setdefault(recording, cls())

    def carried_in(self, messages: Sequence[Json]) -> Exchange | None:
        """The latest call whose message or reply is among these messages.

        Two users may have said the same and got the same reply. Each of those calls is then continued once.
        """
        for asked, said in self._latest_in(list(messages)):
            for mark in _marks(asked, said):
                if found := self._by_mark.get(mark):
                    return next((each for each in found if not each.is_continued), found[-1])
        return self._asked_before(messages)

    def _asked_before(self, messages: Sequence[Json]) -> Exchange | None:
        """A history that keeps only the user's messages has the last call's question before the new one."""
        if len(messages) < 2 or any(message.get("role") in ("assistant", "tool") for message in reversed(messages)):
            return None
        before = next(itertools.islice(_questions(reversed(messages)), 1, None), "")
        return next((each for each in self._by_mark.get(hash(("user", before)), ()) if not each.is_continued), None)

    def _latest_in(self, messages: list[Json]) -> list[tuple[str, str]]:
        """An agent may have made hundreds of tool calls since it last spoke, so only what its prompt adds is read."""
        before, known = self._last
        if messages[: len(before)] != before:
            before, known = [], []
        latest = list(itertools.islice(itertools.chain(_exchanges_in(messages, len(before)), known), _REPLIES_BACK))
        self._last = messages, latest
        return latest

    def quoted_in(self, prompt: str, handler: object) -> Exchange | None:
        """The latest reply that this handler gave to an earlier request, and that this prompt holds whole."""
        given = (each for each in reversed(list(self._recent) if handler else ()) if each.handler == handler)
        return next((each for each in given if all(end in prompt for end in each.reply_ends)), None)

    def chat_of(self, id: str | None, earlier: Exchange | None) -> Chat:
        if id is None:
            return earlier.chat if earlier else Chat()
        chat = self._by_id.setdefault(id, Chat(id))
        _trim(self._by_id)
        return chat

    def note_reply(self, exchange: Exchange, messages: Sequence[Json], said: str) -> None:
        if not (said := said.strip()):
            return
        for mark in _marks(next(_questions(reversed(messages)), ""), said):
            alike = [each for each in self._by_mark.pop(mark, ()) if not each.is_continued]
            self._by_mark[mark] = [*alike[-_KEPT_REPLIES:], exchange]
        _trim(self._by_mark)
        if exchange.handler and len(said) >= END_CHARS:
            exchange.reply_ends = said[:END_CHARS], said[-END_CHARS:]
            self._recent.append(exchange)


_of_runs: WeakKeyDictionary[Recording, Conversations] = WeakKeyDictionary()


def join(call: Scope, exchange: Exchange, earlier: Exchange | None) -> None:
    """Say on the call's span which conversation it is in, and whether it answers its turn."""
    chat = exchange.chat
    if earlier and earlier.chat is chat:
        earlier.is_continued = True
        if earlier.trace is not call.trace:
            _carry_on(call.recording, earlier)
    call.set({keys.CONVERSATION: chat.id})
    if exchange.site and exchange.site == chat.answer_site:
        call.set({keys.TURN_ANSWER: f"{exchange.span_id:016x}"})


def id_around(place: Scope | Recording) -> str | None:
    """The conversation that a task or a framework has named."""
    scope = place if isinstance(place, Scope) else None
    while scope and not scope.get(keys.CONVERSATION):
        scope = scope.parent
    return str(scope.get(keys.CONVERSATION)) if scope else None


def id_in(request: Json) -> str | None:
    """The conversation or end user that a request names, in OpenAI's fields or Anthropic's."""
    conversation, metadata = request.get("conversation"), request.get("metadata")
    given = (
        conversation.get("id") if isinstance(conversation, dict) else conversation,
        request.get("user"),
        request.get("safety_identifier"),
        metadata.get("user_id") if isinstance(metadata, dict) else None,
    )
    return next((each for each in given if each and isinstance(each, str)), None)


def _carry_on(recording: Recording, earlier: Exchange) -> None:
    """Only now is the earlier trace known to be a turn. Its spans are written, so a remark beside them says so."""
    chat = earlier.chat
    is_known = chat.id is not None and chat.answer_site == earlier.site
    chat.id, chat.answer_site = chat.id or f"chat-{earlier.span_id & 0xFFFFFFFF:08x}", earlier.site
    if not is_known:
        said = {keys.CONVERSATION: chat.id, keys.TURN_ANSWER: f"{earlier.span_id:016x}"}
        remark = Scope("remark", "conversation", recording, said, start_ns=earlier.end_ns, trace=earlier.trace)
        remark.end(None, earlier.end_ns)


def _exchanges_in(messages: Sequence[Json], start: int) -> Iterator[tuple[str, str]]:
    """Each reply in a prompt from `start` on, with the user's message before it, the latest first."""
    for place in reversed(range(start, len(messages))):
        if messages[place].get("role") == "assistant" and (said := texts(messages[place]).strip()):
            yield next(_questions(messages[before] for before in reversed(range(place))), ""), said


def _questions(messages: Iterator[Json]) -> Iterator[str]:
    return filter(None, (texts(message).strip() for message in messages if message.get("role") == "user"))


def _marks(asked: str, said: str) -> list[int]:
    """What an exchange is known by, the surest first. An app may have edited either half before it kept it."""
    marks: list[Hashable] = [(asked, said)]
    marks += [(role, text) for role, text in (("assistant", said), ("user", asked)) if len(text) >= END_CHARS]
    return list(map(hash, marks))


def _trim(kept: OrderedDict[Any, Any]) -> None:
    while len(kept) > _KEPT_MARKS:
        kept.popitem(last=False)
