"""A conversation from one prompt to the next: the messages that left it, and those that came twice."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from handoff_trace.analysis.lineage.contents import texts_of
from handoff_trace.analysis.lineage.fates import AbsentHow, Fate
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.links import Links
from handoff_trace.analysis.lineage.places import Place
from handoff_trace.analysis.lineage.values import Value
from handoff_trace.model.findings import Write
from handoff_trace.model.trace import Call, Message, Node, Step

# The prompt that another continues is looked for among this many before it.
_RECENT = 12


@dataclass(eq=False)
class _Prompt:
    place: Place
    call: Call

    @cached_property
    def turns(self) -> list[Message]:
        """Each agent has its own instructions."""
        return [message for message in self.call.messages if message.role != "system"]

    @cached_property
    def marks(self) -> set[Hashable]:
        return set(map(_mark, self.turns))

    @property
    def agent(self) -> Step | None:
        step = self.place.consumer
        return step if isinstance(step, Step) and (step.role == "agent" or step.handed_from) else None


def _mark(message: Message) -> Hashable:
    """Another agent may get the same message under another role."""
    return message.text or tuple((call.id, call.name) for call in message.tool_calls)


def _follows(prompt: _Prompt, other: _Prompt) -> bool:
    """Whether it has the last word of the other's conversation as a turn. As a tool's result, that is a report."""
    said = {_mark(reply) for reply in other.call.replies}
    conversing = len(other.turns) > 1 or prompt.place.consumer.name == other.place.consumer.name
    return conversing and any(_mark(turn) in said and turn.role != "tool" for turn in prompt.turns)


class History:
    def __init__(self, flow: Flow, links: Links, *, doubles: bool) -> None:
        """`doubles` is False where a reducer doubled the messages, which is reported there."""
        self._with_doubles = doubles
        self._flow, self._links = flow, links
        self._recent: list[_Prompt] = []
        self._told: set[str] = set()
        self._noted: set[tuple[str | None, str, str | None]] = set()
        self._summarised: list[Place] = []
        self._replies: Counter[Hashable] = Counter()

    def fates(self, told: set[str]) -> Iterator[Fate]:
        """`told` are the texts that are reported already."""
        self._told |= told
        for place in self._flow.places:
            if isinstance(call := place.node, Call):
                prompt = _Prompt(place, call)
                if call.messages and not call.partial:
                    found = [*self._departures(prompt), *(self._doubles(prompt) if self._with_doubles else ())]
                    yield from found if place.current else ()
                    self._recent = [*self._recent[1 - _RECENT :], prompt]
                self._replies.update(message.text for message in call.replies if message.text)
                self._replies.update(asked.id for message in call.replies for asked in message.tool_calls if asked.id)

    def _departures(self, prompt: _Prompt) -> Iterator[Fate]:
        before = self._continued(prompt)
        if before is None or prompt.turns[: len(before.turns)] == before.turns:
            return
        other_agent = before.place.consumer.name != prompt.place.consumer.name
        had = [*before.turns, *(before.call.replies if other_agent and before.agent else ())]
        gone = [message for message in had if _mark(message) not in prompt.marks and self._has_left(message, prompt)]
        summarisers = self._summarisers(before, prompt, gone) if gone else []
        self._summarised += summarisers
        how: AbsentHow = "not_handed_over" if other_agent else "left_context"
        if summarisers:
            how = "erased"
            gone = [message for message in gone if not self._was_summarised(message)]
        elif self._lost_its_request(before, prompt, gone):
            how = "request" if other_agent else "erased"
        elif not self._is_one_thread(before, prompt):
            return
        yield from self._absent(gone, how, before, prompt)

    def _continued(self, prompt: _Prompt) -> _Prompt | None:
        """The latest prompt that this one shares a turn with; or its own step's, if a reply between them leads it."""
        start, consumer = prompt.call.start_ns, prompt.place.consumer
        ended = [other for other in reversed(self._recent) if (other.call.end_ns or start + 1) <= start]
        giver = consumer.handed_from if isinstance(consumer, Step) else None
        if giver and not any(other.place.consumer is consumer for other in ended):
            return next((other for other in ended if other.place.consumer.name == giver), None)
        for other in ended:
            if other.turns and prompt.turns[: len(other.turns)] == other.turns:
                return other
            if any(_mark(message) in prompt.marks for message in other.turns) or _follows(prompt, other):
                own = self._own_before(other, prompt, ended)
                return own if own and self._leads(other, prompt, own) else other
            own = self._own_before(other, prompt, ended)
            if own and self._leads(other, prompt, own):
                return own
        return None

    def _own_before(self, other: _Prompt, prompt: _Prompt, ended: Sequence[_Prompt]) -> _Prompt | None:
        """The consumer's own conversation before `other`."""
        name = prompt.place.consumer.name
        earlier = ended[ended.index(other) + 1 :]
        return next((p for p in earlier if p.place.consumer.name == name and len(p.turns) > 1), None)

    def _leads(self, writer: _Prompt, prompt: _Prompt, before: _Prompt) -> bool:
        """Whether the writer's reply is new here, and stands in front of what is left of the conversation."""
        reply = self._flow.words(writer.call.reply)
        kept = next(
            (
                n
                for n, message in enumerate(prompt.call.messages)
                if _mark(message) in before.marks and message.role != "system"
            ),
            None,
        )
        front = prompt.call.messages[: len(prompt.call.messages) - 1 if kept is None else kept]
        arrivals = (a for a in self._flow.arrivals.get(reply, ()) if a.place is prompt.place and a.run is None)
        return any(a.within.words.text == message.text for a in arrivals for message in front)

    def _has_left(self, message: Message, prompt: _Prompt) -> bool:
        if message.text in self._told or not self._flow.telling(message.text):
            return False
        return not self._flow.haystack(prompt.place).shows(self._flow.words(message.text))

    def _summarisers(self, before: _Prompt, prompt: _Prompt, gone: Sequence[Message]) -> list[Place]:
        found = []
        for other in self._recent[self._recent.index(before) :]:
            if self._leads(other, prompt, before) and (
                other is not before or not prompt.marks.isdisjoint(before.marks)
            ):
                given = self._flow.haystack(other.place)
                as_turn = any(
                    self._flow.words(other.call.reply).words in self._flow.words(m.text).words for m in prompt.turns[:1]
                )
                if as_turn or any(given.shows(self._flow.words(message.text)) for message in gone):
                    found.append(other.place)
        return found

    def _was_summarised(self, message: Message) -> bool:
        words = self._flow.words(message.text)
        return any(self._flow.haystack(place).shows(words) for place in reversed(self._summarised[-_RECENT:]))

    def _lost_its_request(self, before: _Prompt, prompt: _Prompt, gone: Sequence[Message]) -> bool:
        """Whether the request that it is acting on has gone, and only words that nobody wrote stand in its place."""
        request = next((message for message in reversed(before.turns) if message.role == "user"), None)
        if request not in gone or not prompt.place.current or not before.place.current:
            return False
        asked = [message for message in prompt.turns if message.role == "user"]
        if any(self._holds_a_value(message) or _mark(message) in before.marks for message in asked):
            return False
        if prompt.agent and prompt.agent.handed_from == before.place.consumer.name:
            return not any(self._holds_a_value(message) for message in prompt.call.messages)
        in_front = bool(asked) and asked == prompt.turns[: len(asked)] and len(prompt.turns) > len(asked)
        return in_front and self._is_one_thread(before, prompt) and prompt.turns[-1].role == "tool"

    def _holds_a_value(self, message: Message) -> bool:
        piece = self._flow.pieces.get(message.text)
        pieces = [piece, *(self._flow.pieces[run.source] for run in piece.runs)] if piece else []
        return any(piece.author in ("user", "model", "tool", "given") for piece in pieces)

    def _is_one_thread(self, before: _Prompt, prompt: _Prompt) -> bool:
        """Separate jobs share examples and wording too, but not what a model or a tool has just said."""
        if (
            prompt.agent
            and (before.agent or prompt.agent.handed_from)
            and before.place.consumer.name != prompt.place.consumer.name
        ):
            return not self._is_inside(prompt.place.consumer, before.place.consumer)
        said = (m for m in (*before.call.replies, *before.turns) if m.role != "user" and _mark(m) in prompt.marks)
        return any(
            message in before.call.replies or message.role == "tool" or self._replies[message.text] for message in said
        )

    def _is_inside(self, inner: Node, outer: Node) -> bool:
        trace = self._flow.trace
        return any(node is outer for node in trace.ancestors(inner)) or any(
            node is inner for node in trace.ancestors(outer)
        )

    def _absent(self, gone: Sequence[Message], how: AbsentHow, before: _Prompt, prompt: _Prompt) -> Iterator[Fate]:
        groups: dict[tuple[str | None, str | None], tuple[Value, list[str]]] = {}
        for message in gone:
            piece = self._flow.pieces.get(message.text)
            if piece is None or self._is_wording(message, piece.value, how, before):
                continue
            value = piece.value
            # The request and what else one summary erased are one loss.
            owner = (None, None) if how in ("erased", "request") else self._owner(value, how, before)
            groups.setdefault(owner, (value, []))[1].append(message.text)
            self._told.add(message.text)
        place = prompt.place
        for (producer, tool), (value, texts) in groups.items():
            if how in ("erased", "request"):
                producer = value.producer
            elif (producer, place.consumer.name, tool) in self._noted or not place.current:
                continue
            self._noted.add((producer, place.consumer.name, tool))
            produced = texts[0] if len(texts) == 1 else texts
            write = Write(producer, produced, value.write.span_id)
            route = replace(self._links.absent(write, place, place.consumer, key=tool), noun="message")
            route = replace(route, aliases=(("producer", before.place.consumer.name), ("producer", value.producer)))
            yield Fate(outcome="absent", how=how, route=route, produced=produced, lost=tuple(texts))

    def _is_wording(self, message: Message, value: Value, how: AbsentHow, before: _Prompt) -> bool:
        """The answer to a transfer, or a template around a turn, which no later prompt was meant to have."""
        if message.role == "tool":
            return self._flow.is_transfer(value.tool or "", [message.text], value.node)
        if value.author != "prompt" or how in ("erased", "request"):
            return False
        return message is before.turns[-1] or (
            bool(self._flow.pieces[self._flow.words(message.text)].runs) and message is not before.turns[0]
        )

    def _owner(self, value: Value, how: AbsentHow, before: _Prompt) -> tuple[str | None, str | None]:
        if value.tool and how == "not_handed_over":
            return before.place.consumer.name, value.tool
        return value.producer, None

    def _doubles(self, prompt: _Prompt) -> Iterator[Fate]:
        turns = prompt.turns
        marks = [message.tool_call_id or message.text for message in turns]
        if len(set(filter(None, marks))) == len(list(filter(None, marks))):
            return
        counts = Counter(marks)
        twice = [
            m
            for m, mark in zip(turns, marks, strict=True)
            if m.role != "user" and counts[mark] > 1 == self._replies[mark]
        ]
        twice += [a for a, b in pairwise(turns) if a == b and a.role == "user" and self._is_given_once(a)]
        texts = [
            text for text in dict.fromkeys(m.text for m in twice) if text not in self._told and self._flow.telling(text)
        ]
        if texts and (piece := self._flow.pieces.get(texts[0])):
            self._told.update(texts)
            write = replace(piece.value.write, value=texts[0])
            route = self._links.absent(write, prompt.place, prompt.place.consumer, seen=[texts[0]] * 2)
            yield Fate(outcome="doubled", route=replace(route, noun="message"), produced=texts[0], seen=texts[0])

    def _is_given_once(self, message: Message) -> bool:
        """A user may say the same twice, but not in one turn."""
        piece = self._flow.pieces.get(message.text)
        if piece is None or piece.author not in ("user", "given") or piece.value.node.id not in self._flow.trace.by_id:
            return False
        return texts_of(piece.value.node.input).count(message.text) == 1
