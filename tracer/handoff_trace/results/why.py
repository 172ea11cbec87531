"""One fact through a trace or a conversation: where it came from, which steps had it, and where it vanished."""

import bisect
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from handoff_trace.analysis.facts.seeking import Sought
from handoff_trace.model.answer import answer_of
from handoff_trace.model.findings import Analysis, Finding
from handoff_trace.model.ledger import Edge, ValueKind
from handoff_trace.model.payloads import as_text, parts
from handoff_trace.model.trace import Call, Crossing, Message, Step, Tool, Trace
from handoff_trace.spans.payload import Payload

Deed = Literal["given", "read", "prompted", "wrote", "returned"]
_DEEDS: dict[ValueKind, Deed] = {"request": "given", "instructions": "given", "result": "returned", "text": "read"}
# A title or a moderator's verdict has at most this many characters.
_ASIDE = 120
# The ledger follows no number, and no text as short as this.
_LABEL = 20


@dataclass(frozen=True, slots=True)
class Sighting:
    span_id: str
    # A step or a tool; None for the trace's input.
    step: str | None
    deed: Deed
    # The sentence that holds the fact.
    quote: str
    reworded: bool
    turn: int = 1
    source: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class FactPath:
    text: str
    run_id: str
    # In a conversation, those of the turn at which it vanished, or else of the last.
    trace_id: str
    task: str | None
    conversation: str | None = None
    # In order of time. Empty if nothing holds the fact.
    sightings: tuple[Sighting, ...]
    # It is in the last turn's answer, or in the prompt of the call that wrote that.
    arrived: bool
    # It was sent, but the server may have kept it from the model.
    is_unsure: bool = False
    # The number of turns, the one from which on no answer had it, and those before that had it no more.
    turns: int = 1
    left_at: int | None = None
    missed: tuple[int, ...] = ()
    # The finding whose lost text holds it, and the line that lost it. One that arrived may be lost to another step.
    finding: Finding | None = None
    source: str | None = None
    code: str | None = None

    @property
    def origin(self) -> str | None:
        return self.sightings[0].step

    @property
    def vanished_at(self) -> str | None:
        """The last step that had it; "input" if none ever did, and None if it arrived."""
        return None if self.arrived else self.sightings[-1].step or "input"

    @property
    def missed_step(self) -> str | None:
        """A step that went without it through a loss, although it arrived."""
        return self.finding.consumer if self.finding and self.arrived else None


def follow(analysis: Analysis, text: str) -> FactPath:
    follower = _Follower(text)
    follower.add(analysis)
    return follower.path()


def follow_through(analyses: Iterable[Analysis], text: str) -> list[FactPath]:
    """A path for each conversation that holds the text, and for each such trace that is in none."""
    followers: list[_Follower] = []
    latest: dict[tuple[str, str], _Follower] = {}
    follower: _Follower | None = None
    previous: Analysis | None = None
    for analysis in analyses:
        trace = analysis.trace
        if follower and previous and _goes_on(previous, analysis):
            follower.reopen_turn()
        else:
            follower = None if _stands_alone(trace) else latest.get((trace.run_id, trace.conversation or ""))
        follower, previous = follower or _Follower(text), analysis
        is_new = not follower.sightings
        follower.add(analysis)
        followers += [follower] * (is_new and bool(follower.sightings))
        if trace.conversation:
            latest[trace.run_id, trace.conversation] = follower
    return [follower.path() for follower in followers]


def _goes_on(earlier: Analysis, later: Analysis) -> bool:
    """Whether two traces of an unmarked program are one piece of work, as a debate is whose transcript was reset.

    They have the same request, and the step that ended the first does not end the second, where it runs too.
    """
    traces = earlier.trace, later.trace
    if traces[0].run_id != traces[1].run_id or any(trace.task or trace.conversation for trace in traces):
        return False
    requests = [next((v.text for v in each.ledger.values if v.kind == "request"), None) for each in (earlier, later)]
    if requests[0] is None or requests[0] != requests[1]:
        return False
    first, second = map(_answering_step, traces)
    return first != second and any(later.trace.name_of(call) == first for call in later.trace.calls)


def _answering_step(trace: Trace) -> str | None:
    answer = answer_of(trace)
    return trace.name_of(answer.call) if answer and answer.call else None


def _stands_alone(trace: Trace) -> bool:
    """Graded tasks may share a user's id and nothing else."""
    has_history = any(message.role == "assistant" for call in trace.calls[:1] for message in call.messages)
    return trace.conversation is None or (bool(trace.expected) and not has_history)


def follow_expected(analysis: Analysis) -> list[FactPath]:
    """For each field of the task, the accepted values that the trace holds; where it holds none, all, unsighted."""
    paths = []
    for values in analysis.trace.expected.values():
        followed = [follow(analysis, value) for value in values if value.strip()]
        paths += [path for path in followed if path.sightings] or followed
    return paths


class _Turn(NamedTuple):
    trace_id: str
    task: str | None
    has_fact: bool
    is_unsure: bool


class _Blame(NamedTuple):
    turn: int
    step: str | None
    finding: Finding | None
    source: str | None
    code: str | None


class _Follower:
    """Takes the traces of one conversation in order, and keeps none of their payloads."""

    def __init__(self, text: str) -> None:
        self._text, self._fact = text, Sought(text)
        self.sightings: list[Sighting] = []
        self._turns: list[_Turn] = []
        self._blames: list[_Blame] = []
        self._run_id = ""
        self._conversation: str | None = None

    def add(self, analysis: Analysis) -> None:
        trace, asides = analysis.trace, _asides(analysis)
        self._run_id, self._conversation = trace.run_id, trace.conversation
        answers = _answers(trace, asides)
        ends, first = [call.end_ns or math.inf for call in answers[:-1] if call], len(self._turns) + 1
        ignored = asides - {call.id for call in answers if call} if trace.conversation or ends else set()
        prompted: set[str] = set()
        for time_ns, sighting in self._sightings(analysis, prompted):
            if sighting.span_id not in ignored:
                self.sightings.append(replace(sighting, turn=first + bisect.bisect_left(ends, time_ns)))
        self._add_turns(analysis, answers, prompted)
        if not self.sightings:
            self._fact = Sought(self._text)
            return
        for span_id, blame in self._losses(analysis):
            start = node.start_ns if (node := trace.by_id.get(span_id or "")) else math.inf
            self._blames.append(blame._replace(turn=first + bisect.bisect_left(ends, start)))

    def reopen_turn(self) -> None:
        """The next trace goes on with the last turn, so what ended that turn was not its answer."""
        self._turns.pop()

    def _add_turns(self, analysis: Analysis, answers: Sequence[Call | None], prompted: set[str]) -> None:
        trace = analysis.trace
        overflowed = {h.call_id for h in analysis.handoffs for f in h.findings if f.kind == "context_overflow"}
        for call in answers:
            may_be_cut = call is not None and (call.id in overflowed or call.server_may_cut or call.partial)
            has_fact = self._answer_has(trace, call, prompted, call is answers[-1])
            is_unsure = call is not None and may_be_cut and not self._fact.find(call.reply)
            self._turns.append(_Turn(trace.id, trace.task, has_fact, is_unsure))

    def path(self) -> FactPath:
        born = self.sightings[0].turn if self.sightings else 1
        had = [number for number, turn in enumerate(self._turns, 1) if turn.has_fact and number >= born]
        left_at = None if had[-1:] == [len(self._turns)] else had[-1] + 1 if had else born
        turn = self._turns[(left_at or 0) - 1]
        sightings = _without_repeats([each for each in self.sightings if each.turn <= (left_at or math.inf)])
        blame = self._blame(left_at, sightings[-1].step) if left_at and sightings else self._loss_on_the_way()
        return FactPath(
            text=self._text,
            run_id=self._run_id,
            trace_id=turn.trace_id,
            task=turn.task,
            conversation=self._conversation,
            sightings=sightings,
            arrived=left_at is None,
            is_unsure=left_at is None and turn.is_unsure,
            turns=len(self._turns),
            left_at=left_at,
            missed=tuple(sorted(set(range(born, had[-1])).difference(had))) if had else (),
            finding=blame.finding if blame else None,
            source=blame.source if blame else None,
            code=blame.code if blame else None,
        )

    def _blame(self, left_at: int, step: str | None) -> _Blame | None:
        """The one nearest to where it vanished."""

        def distance(blame: _Blame) -> tuple[object, ...]:
            finding = blame.finding
            rank = (not finding.is_loss, finding.kind != "omitted") if finding else (True, True)
            is_at_an_end = finding is not None and step in (finding.producer, finding.consumer)
            return finding is None, abs(blame.turn - left_at), blame.step != step, not is_at_an_end, rank

        return min(self._blames, key=distance, default=None)

    def _loss_on_the_way(self) -> _Blame | None:
        """The first loss that kept it from a step's prompts for a whole turn."""
        had = {(each.turn, each.step) for each in self.sightings if each.deed == "prompted"}
        losses = ((each, each.finding) for each in self._blames if each.finding and each.finding.is_loss)
        return next((each for each, loss in losses if loss.consumer and (each.turn, loss.consumer) not in had), None)

    def _sightings(self, analysis: Analysis, prompted: set[str]) -> Iterator[tuple[float, Sighting]]:
        """In order of time, since a model's own words for the fact are known only once it has written them."""
        for time_ns, span_id, step, deed, texts in sorted(_holdings(analysis), key=lambda holding: holding[0]):
            is_retelling = deed == "wrote" and span_id in prompted
            if found := next(filter(None, (self._fact.find(text, is_retelling=is_retelling) for text in texts)), None):
                if deed == "prompted":
                    prompted.add(span_id)
                yield time_ns, Sighting(span_id, step, deed, *found, source=analysis.trace.by_id[span_id].source)

    def _answer_has(self, trace: Trace, call: Call | None, prompted: set[str], is_last: bool) -> bool:
        if call and (call.id in prompted or self._fact.find(call.reply)):
            return True
        # A server that keeps the history still has what the turn before had.
        if call and call.partial and self._turns and self._turns[-1].has_fact:
            return True
        answer = answer_of(trace) if is_last and self.sightings else None
        return bool(answer and answer.call is call and self._fact.find(as_text(answer.value)))

    def _losses(self, analysis: Analysis) -> Iterator[tuple[str | None, _Blame]]:
        """The findings that quote the fact, and the lines that cut it off whatever the rules made of that."""
        for handoff in analysis.handoffs:
            for finding in handoff.findings:
                if any(map(self._fact.find, filter(None, (finding.lost, *finding.instructions)))):
                    blame = _Blame(0, finding.step, finding, finding.source, finding.code)
                    yield handoff.call_id or handoff.consumer_id, blame
        findings = {handoff.id: handoff.findings[0] for handoff in analysis.handoffs if handoff.findings}
        for edge in analysis.ledger.edges:
            # A cut may fall inside the fact, and then no finding quotes all of it.
            if (cut := edge.observation) and self._fact.find(edge.value.text) and not self._fact.find(_arrived(edge)):
                yield (
                    edge.consumer_id,
                    _Blame(0, edge.consumer, findings.get(edge.handoff_id or ""), cut.source, cut.code),
                )


# When, in which span, who, how, and the texts.
_Holding = tuple[float, str, str | None, Deed, Iterable[str]]


def _holdings(analysis: Analysis) -> Iterator[_Holding]:
    trace = analysis.trace
    for value in analysis.ledger.values:
        node = trace.by_id.get(value.span_id)
        # What only a prompt shows is sighted there.
        if node and not (isinstance(node, Call) and value.kind != "text"):
            holder = value.producer or (trace.name_of(node) if value.kind == "text" else None)
            yield value.time_ns, node.id, holder, _DEEDS.get(value.kind, "wrote"), [value.text]
    for edge in analysis.ledger.edges:
        step = trace.by_id.get(edge.consumer_id)
        if edge.hop == "received" and edge.consumer and isinstance(step, Step) and step.role != "container":
            read = [_arrived(edge)] if step.reads is None and step.known_read else _leaves(step.known_read)
            yield max(step.start_ns, edge.value.time_ns), step.id, edge.consumer, "read", read
    for call in trace.calls:
        yield call.start_ns, call.id, trace.name_of(call), "prompted", _said(call.messages)
        yield call.end_ns or math.inf, call.id, trace.name_of(call), "wrote", _said(call.replies)
    yield from _beside_the_ledger(trace)


def _beside_the_ledger(trace: Trace) -> Iterator[_Holding]:
    """Numbers and labels where they first show, and what a declared handoff gave to a consumer that has no span."""
    known, stepped = set[str](), {step.name for step in trace.steps}

    def labels(payload: Payload) -> list[str]:
        new = [text for text in _leaves(payload, longest=_LABEL) if text not in known]
        known.update(new)
        return new

    if not isinstance(trace.root, Call | Tool | Crossing):
        yield -math.inf, trace.root.id, None, "given", labels(trace.root.input)
    for node in sorted(trace.nodes, key=lambda node: node.end_ns or math.inf):
        end = node.end_ns or math.inf
        if isinstance(node, Tool) or (isinstance(node, Step) and node.role != "container"):
            yield end, node.id, node.name, "returned" if isinstance(node, Tool) else "wrote", labels(node.output)
        elif isinstance(node, Crossing) and node.consumer and node.consumer not in stepped:
            yield end, node.id, node.consumer, "read", _leaves(node.output)


def _leaves(payload: Payload, longest: float = math.inf) -> Iterator[str]:
    """Its texts, and each number or flag after its name."""
    for path, part in parts(payload):
        if isinstance(part, str) and len(part) <= longest:
            yield part
        elif isinstance(part, int | float):
            yield f"{path[-1]}: {as_text(part)}" if path else as_text(part)


def _arrived(edge: Edge) -> str:
    return "\n".join(edge.value.text[start:end] for start, end in edge.arrived)


def _said(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages:
        yield message.text
        yield from (as_text(tool.arguments) for tool in message.tool_calls)


def _asides(analysis: Analysis) -> set[str]:
    """The calls that ask for no tool, and whose short reply no prompt holds, such as a title or a moderator's."""
    ledger, calls = analysis.ledger, analysis.trace.calls
    heard = {edge.value.span_id for edge in ledger.edges if edge.hop == "prompted" and edge.value.kind == "reply"}
    acting = {call.id for call in calls if any(reply.tool_calls for reply in call.replies)}
    return {call.id for call in calls if len(call.reply) <= _ASIDE} - heard - acting


def _answers(trace: Trace, asides: set[str]) -> list[Call | None]:
    """The call that answers each turn. A chat in one plain loop is one trace, and any other trace is one turn."""
    last = answer.call if (answer := answer_of(trace)) else None
    tails = (call.messages[-2:] for call in trace.calls if len(call.messages) > 1)
    answered = {said.text for said, asked in tails if (said.role, asked.role) == ("assistant", "user") and said.text}
    chat = [call for call in trace.calls if call.reply in answered]
    if not chat or last is None:
        return [last]
    voice = _voice(trace, chat[-1])
    if last.id in asides:
        last = next(call for call in reversed(trace.calls) if _voice(trace, call) == voice)
    if trace.name_of(last) != voice[0]:
        return [last]
    return [*(call for call in chat if call.start_ns < last.start_ns and trace.name_of(call) == voice[0]), last]


def _voice(trace: Trace, call: Call) -> tuple[str, str]:
    """One function may make both the chat's calls and the others, but under other instructions."""
    return trace.name_of(call), call.system_text


def _without_repeats(sightings: list[Sighting]) -> tuple[Sighting, ...]:
    """Of what a step does again and again, as an agent does on each turn, the last time stays. So does the origin."""
    latest = {(each.step, each.deed): each for each in sightings}
    rest = [each for each in sightings[1:] if latest[each.step, each.deed] is each]
    is_echo = rest and all(getattr(rest[0], name) == getattr(sightings[0], name) for name in ("step", "deed", "turn"))
    return (*sightings[:1], *rest[bool(is_echo) :])
