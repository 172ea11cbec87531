"""From a session's events to ordinary spans.

    the session (a task)
      main (a step for each of the user's turns)
        model call, tool, model call, ...
        tool ── brief (a handoff), the sub-agent's step, report (a handoff)
        compaction (a step) ── a call that is given the history and replies with the summary

A call stores only the messages that are new since the call that it continues. Ids come from the transcript's own, so
a file that is imported again gives the same spans. One that has gained something since ends later, and the store keeps
the one that ends last.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from handoff_trace.providers.messages import Json, text_part
from handoff_trace.spans import keys
from handoff_trace.spans.span import Span, make_span
from handoff_trace.transcripts.session import (
    Clearing,
    Compaction,
    Event,
    Reply,
    Result,
    Rewind,
    Said,
    Session,
    Window,
    text_of,
)

# Analysis holds a trace in memory. Past this many characters, the next compaction begins a new one.
TRACE_CHARS = 8 * 2**20
# Events are at least this many nanoseconds apart. The digits below it count what a span has gained.
_TICK = 1000
_SCOPE = {"name": "handoff_trace.transcripts"}
_CLEARED = [text_part("[Old tool result content cleared]")]
# A call that continues a reply which the trace lacks is read as one that saw more than its prompt shows.
_ENCRYPTED = "an encrypted summary"
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def spans_of(session: Session, default_time: int) -> Iterator[Span]:
    """`default_time` is for a transcript that records no times."""
    start = next((event.time for event in session.events if event.time), default_time) // _TICK * _TICK
    trace = _Trace(_id(32, session.run)[:12] if session.run else "", _id(32, session.key), start)
    agent = _Agent(session, trace, trace.root_id, start)
    for event in session.events:
        if isinstance(event, Compaction) and trace.chars > TRACE_CHARS:
            agent.finish()
            yield from trace.finish(session, agent)
            trace = _Trace(trace.run_id, _id(32, event.id), agent.tick())
            agent.move_to(trace)
        agent.take(event)
    agent.finish()
    yield from trace.finish(session, agent)


def _id(digits: int, *names: object) -> str:
    return hashlib.sha256(ascii(names).encode()).hexdigest()[:digits]


def _payload(key: str, value: Any) -> dict[str, str]:
    if value is None:
        return {}
    return {key: value} if isinstance(value, str) else {key: _to_json(value), keys.type_key(key): "json"}


@dataclass(slots=True)
class _Trace:
    run_id: str
    id: str
    start: int
    end: int = 0
    chars: int = 0
    spans: list[Span] = field(default_factory=list)
    reply_ids: set[str] = field(default_factory=set)
    typed_before: list[str] = field(default_factory=list)

    @property
    def root_id(self) -> str:
        return _id(16, self.id)

    def add(self, kind: keys.Kind, attributes: dict[str, Any], **fields: Any) -> None:
        known = {keys.KIND: kind} | {key: value for key, value in attributes.items() if value is not None}
        self.spans.append(make_span(run_id=self.run_id, trace_id=self.id, attributes=known, scope=_SCOPE, **fields))
        self.end = max(self.end, fields["end_ns"])
        self.chars += sum(len(value) for value in known.values() if type(value) is str)

    def finish(self, session: Session, agent: "_Agent") -> list[Span]:
        """A session in which no model was called has no spans."""
        if self.spans:
            attributes = {
                **_payload(keys.INPUT, self.typed_before or agent.request),
                keys.OUTPUT: agent.answer,
                keys.STATUS: "interrupted" if agent.answer is None or session.has_queued else None,
                keys.FILE: str(session.path),
                keys.UNSEEN: list(dict.fromkeys(session.unseen)) or None,
            }
            times = {"start_ns": self.start, "end_ns": self.end + _TICK}
            self.add("task", attributes, span_id=self.root_id, name=session.title or session.path.stem, **times)
        return self.spans


@dataclass(slots=True)
class _Turn:
    id: str
    start: int
    request: str | None
    line: int
    end: int = 0


@dataclass(frozen=True, slots=True)
class _Asked:
    """A tool call that has no result yet."""

    span_id: str
    call: Json
    turn: _Turn
    start: int
    line: int


class _Agent:
    """Follows one agent's history through its events, and adds its spans to the trace."""

    def __init__(self, session: Session, trace: _Trace, parent_id: str, clock: int) -> None:
        self._session, self._trace, self._parent_id, self._clock = session, trace, parent_id, clock
        self._history: list[Json] = []
        # The reply that the next call continues, and how much of the history that stands for.
        self._previous: str | None = None
        self._stored = 0
        # For a rewind: by each reply's id, the history that it is in and its place there.
        self._places: dict[str | None, tuple[list[Json], int]] = {}
        self._asked: dict[str, _Asked] = {}
        self._turn: _Turn | None = None
        self._model: str | None = None
        # What the user has typed since the latest reply, and since the beginning.
        self._typed: list[str] = []
        self._ever_typed: list[str] = []
        # Its first request, and its latest reply unless that asks for a tool.
        self.request: str | None = None
        self.answer: str | None = None
        # Its answer to the first request, and when that turn ended.
        self.report: tuple[str | None, int] | None = None

    def take(self, event: Event) -> None:
        if isinstance(event, Reply):
            self._reply(event)
        elif isinstance(event, Result):
            self._history.append(event.message)
            if asked := self._asked.pop(event.call_id, None):
                self._tool(asked, event)
        elif isinstance(event, Said):
            self.tick(event.time)
            self._history.append(event.message)
            if event.role == "user":
                self._typed.append(text_of(event.parts))
                self._ever_typed.append(self._typed[-1])
        elif isinstance(event, Compaction):
            self._compact(event)
        elif isinstance(event, Clearing):
            self._restart([_cleared(message, event.call_ids) for message in self._history])
        elif isinstance(event, Window):
            self._restart(event.history)
        elif isinstance(event, Rewind):
            self._rewind(event.reply_id)

    def finish(self) -> None:
        """A sub-agent's work is shown even if its result never came."""
        for call_id, asked in self._asked.items():
            if call_id in self._session.subagents:
                self._tool(asked, None)
        self._asked = {}
        self._end_turn(interrupted=self.answer is None)

    def move_to(self, trace: _Trace) -> None:
        """The new trace's input is all that the user has typed, since an instruction outlasts its trace."""
        trace.typed_before = list(self._ever_typed)
        self._trace, self._parent_id, self.request = trace, trace.root_id, None
        self._restart(self._history)
        self._places = {}

    def tick(self, time: int = 0) -> int:
        self._clock = max(self._clock // _TICK + 1, time // _TICK) * _TICK
        return self._clock

    def _restart(self, history: list[Json], previous: str | None = None, stored: int = 0) -> None:
        self._history, self._previous, self._stored = history, previous, stored

    def _rewind(self, reply_id: str | None) -> None:
        if reply_id is None:
            self._restart([])
        elif reply_id in self._places:
            history, stored = self._places[reply_id]
            end = next((at for at in range(stored, len(history)) if history[at]["role"] != "tool"), len(history))
            self._restart(history[:end], reply_id, stored)
        self._typed = []

    def _reply(self, reply: Reply) -> None:
        if reply.inherited or reply.id in self._trace.reply_ids:
            self._history.append(reply.message)
            self._typed = []
            return
        # The main agent also wakes by itself, when work that ran in the background is done.
        if self._typed or (self.answer is not None and self._parent_id == self._trace.root_id):
            self._end_turn()
        if self._turn is None:
            request, self._typed = "\n\n".join(self._typed) or None, []
            self._turn = _Turn(_id(16, "turn", reply.id), self.tick(), request, reply.line)
            self.request = self.request or request
        turn = self._turn
        turn.end = self._call(reply, turn.id)
        for call in reply.calls:
            call_id = str(call.get("id"))
            self._asked[call_id] = _Asked(_id(16, reply.id, call_id), call, turn, self.tick(), reply.line)
        self.answer = None if reply.calls else text_of(reply.parts)

    def _call(self, reply: Reply, parent_id: str) -> int:
        """Returns its end."""
        start, end = self.tick(), self.tick(reply.time) + min(reply.rows, _TICK - 1)
        attributes = {
            keys.OPERATION: "chat",
            keys.REQUEST_MODEL: reply.model,
            keys.INPUT_MESSAGES: _to_json(self._history[self._stored :]),
            keys.OUTPUT_MESSAGES: _to_json([reply.message]),
            keys.INPUT_TOKENS: reply.input_tokens,
            keys.OUTPUT_TOKENS: reply.output_tokens,
            keys.CACHED_TOKENS: reply.cached_tokens,
            keys.FINISH_REASONS: [reply.finish_reason] if reply.finish_reason else None,
            keys.RESPONSE_ID: reply.id,
            keys.PREVIOUS_RESPONSE_ID: self._previous,
            keys.LLM_REBUILT: True,
            keys.LLM_UNCOUNTED: None if reply.counted else True,
        }
        name = f"chat {reply.model or ''}".strip()
        self._add("llm", name, _id(16, reply.id), parent_id, (start, end), reply.line, attributes)
        self._trace.reply_ids.add(reply.id)
        self._model = reply.model
        self._history.append(reply.message)
        self._previous, self._stored = reply.id, len(self._history)
        self._places[reply.id] = self._history, self._stored
        return end

    def _tool(self, asked: _Asked, result: Result | None) -> None:
        call_id, name = str(asked.call.get("id")), str(asked.call.get("name") or "tool")
        attributes = {keys.OPERATION: "execute_tool", keys.TOOL_NAME: name, keys.TOOL_CALL_ID: call_id}
        attributes |= _payload(keys.INPUT, asked.call.get("arguments"))
        subagents = self._session.subagents.get(call_id, [])
        for subagent in subagents:
            self._delegate(subagent, asked, result)
        if result is None:
            times = asked.start, asked.start + _TICK
            unanswered = attributes | {keys.STATUS: "interrupted"}
            self._add("tool", name, asked.span_id, asked.turn.id, times, asked.line, unanswered)
            return
        # A saved output or a sub-agent's file may be named only in a later import.
        end = self.tick(result.time) + len(subagents) + min(len(result.whole or "").bit_length(), 99)
        attributes |= _payload(keys.OUTPUT, result.whole or result.response)
        known = attributes | {keys.UNSEEN: list(result.unseen) or None}
        status = "error" if result.failed else "unset"
        self._add("tool", name, asked.span_id, asked.turn.id, (asked.start, end), result.line, known, status=status)
        asked.turn.end = max(asked.turn.end, end)

    def _delegate(self, session: Session, asked: _Asked, result: Result | None) -> None:
        agent = _Agent(session, self._trace, asked.span_id, asked.start + _TICK)
        for event in session.events:
            agent.take(event)
        agent.finish()
        if result is None or agent.report is None:
            return
        answer, end = agent.report
        names = self._session.agent, session.agent
        if result.brief and agent.request:
            self._handoff("brief", names, result.brief, agent.request, asked, asked.start + _TICK)
        if not result.time or result.report is not None:
            self.tick(end)
        if result.is_saved:
            # The model may yet read it, as it may any tool's saved output.
            result.whole = result.whole or answer
        elif result.report is not None and answer:
            self._handoff("report", names[::-1], answer, result.report, asked, self._clock, result.line)

    def _handoff(
        self, key: str, names: tuple[str, str], produced: str, seen: str, asked: _Asked, time: int, line: int = 0
    ) -> None:
        attributes = {
            keys.KEY: key,
            keys.PRODUCERS: [names[0]],
            keys.CONSUMER: names[1],
            keys.PRODUCED: produced,
            keys.SEEN: seen,
            keys.CHANGED: produced != seen,
        }
        self._add(
            "handoff", key, _id(16, asked.span_id, key), asked.span_id, (time, time), line or asked.line, attributes
        )

    def _compact(self, compaction: Compaction) -> None:
        if self.answer is not None:
            self._end_turn()
        # A file that continues another may begin with the summary.
        if self._history:
            step_id, start = _id(16, "compaction", compaction.id), self.tick()
            if compaction.summary is None:
                unseen = "what a compaction's summary kept, because it is encrypted"
            else:
                unseen = "the tokens that compactions used, which no transcript records"
                summary = [text_part(compaction.summary)]
                reply = Reply(
                    id=compaction.id,
                    parts=summary,
                    model=self._model,
                    counted=False,
                    line=compaction.line,
                    time=compaction.time,
                )
                self._call(reply, step_id)
            times, parent_id = (start, self.tick(compaction.time)), self._turn.id if self._turn else self._parent_id
            attributes = {keys.OUTPUT: compaction.summary, keys.UNSEEN: [unseen]}
            self._add("step", "compaction", step_id, parent_id, times, compaction.line, attributes)
            if self._turn:
                self._turn.end = self._clock
        self._restart(list(compaction.history), _ENCRYPTED if compaction.summary is None else None)
        self._typed = []

    def _end_turn(self, *, interrupted: bool = False) -> None:
        turn, self._turn = self._turn, None
        if turn is None:
            return
        end = turn.end + _TICK
        self._clock = max(self._clock, end)
        self.report = self.report or (self.answer, end)
        is_subagent = self._parent_id != self._trace.root_id
        attributes = {
            keys.STEP_ROLE: "agent",
            keys.INPUT: turn.request,
            keys.OUTPUT: self.answer,
            keys.STATUS: "interrupted" if interrupted else None,
            keys.UNSEEN: list(dict.fromkeys(self._session.unseen)) or None if is_subagent else None,
        }
        self._add("step", self._session.agent, turn.id, self._parent_id, (turn.start, end), turn.line, attributes)

    def _add(
        self,
        kind: keys.Kind,
        name: str,
        span_id: str,
        parent_id: str,
        times: tuple[int, int],
        line: int,
        attributes: dict[str, Any],
        **fields: Any,
    ) -> None:
        placed = attributes | {keys.FILE: str(self._session.path), keys.LINE: line or None}
        self._trace.add(
            kind, placed, span_id=span_id, parent_id=parent_id, name=name, start_ns=times[0], end_ns=times[1], **fields
        )


def _cleared(message: Json, call_ids: frozenset[str]) -> Json:
    call_id = message["parts"][0].get("id") if message["role"] == "tool" else None
    return Result(call_id=call_id, parts=_CLEARED).message if call_id in call_ids else message
