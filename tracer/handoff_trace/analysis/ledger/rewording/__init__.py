"""A model's own words stand in for what it was given, and a later consumer gets only those.

A summary, a compacted history, a subagent's report and the arguments that delegate a request are all this one thing.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

from handoff_trace.analysis.facts import Retelling, is_instruction, judge, ranked, split_facts, terms_of
from handoff_trace.analysis.facts.instructions import typed_sentences
from handoff_trace.analysis.facts.splitting import label_and_body
from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.gaps import Gap, Route
from handoff_trace.analysis.ledger.handoffs import Handoffs
from handoff_trace.analysis.ledger.rewording.sources import GivenFacts, Sources
from handoff_trace.analysis.ledger.rewording.stand_ins import StandIn, stand_ins, written
from handoff_trace.analysis.ledger.values import texts_of
from handoff_trace.analysis.match import Haystack, Words
from handoff_trace.model.findings import Fact, Finding, Handoff, Write
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Call, Message, Step, Tool

# A text retells another if this share of its terms are the other's,
_DRAWN = 0.4
# or if this many are and it is at most this many times as long.
_SHARED, _LONGEST = 5, 4


@dataclass(eq=False)
class Rewording(Gap):
    stand_in: StandIn
    text: str
    given: GivenFacts
    # The statements that the model was given and the consumer was not.
    source: list[str]
    # Those, judged. Empty where the text is new work or a quotation, and for all but the chief consumers.
    facts: list[Fact]
    # Everything that the consumer read or prompted with.
    consumer_has: Retelling
    # The facts that this gap is about; and for those that must be kept, the words that said so.
    lost: Sequence[str] = ()
    required: Sequence[str] = ()

    @cached_property
    def handoff(self) -> Handoff:
        trace, call, consumer = self.flow.trace, self.stand_in.call, self.stand_in.consumer
        step = trace.step_of(consumer) if isinstance(consumer, Call) else consumer
        return Handoff(
            id=f"{call.id}:{'delegated' if self.stand_in.is_delegation else 'reworded'}:{consumer.id}",
            writes=(Write(trace.name_of(call), "\n".join(self.source), trace.owner_of(call).id),),
            consumer=trace.name_of(consumer),
            consumer_id=(step or consumer).id,
            call_id=consumer.id if isinstance(consumer, Call) else None,
            seen=self.text,
            source=call.source or trace.owner_of(call).source,
            inferred=True,
            facts=tuple(self.facts),
        )

    @cached_property
    def route(self) -> Route:
        handoff, step = self.handoff, self.handoff.writes[0].producer
        ends: dict[str, Any] = {"producer": self.given.producer, "consumer": handoff.consumer, "step": step}
        sizes: dict[str, Any] = {"produced": handoff.produced, "seen_chars": len(self.text)}
        return Route(handoff=handoff, **ends, aliases=(("producer", step),), lost=self.lost, **sizes)

    @property
    def instructions(self) -> tuple[str, ...]:
        return tuple(fact for fact in self.lost if fact in self.given.users and is_instruction(fact))


def omissions(flow: Flow, handoffs: Handoffs, keep: Sequence[str], losses: Sequence[Finding]) -> Iterator[Gap]:
    """`keep` holds the patterns of the facts that must be kept. What `losses` took on the way is reported there."""
    finder, patterns = _Finder(flow), [re.compile(pattern, re.IGNORECASE) for pattern in keep]
    reported: dict[str | None, str] = {}
    for stand_in in sorted(stand_ins(flow, in_code=bool(keep)), key=lambda each: each.consumer.start_ns):
        if (found := finder.rewording(stand_in, retold_or_not=bool(keep))) is None:
            continue
        required = _required(found, patterns)
        facts = [Fact(fact.text, fact.kept and fact.text not in required) for fact in found.facts]
        found.facts = facts or [Fact(text, kept=False) for text in required]
        handoffs.add([found.handoff] if found.facts else [], into_step=False)
        if (name := found.handoff.consumer) not in reported:
            reported[name] = "\n".join(loss.lost or "" for loss in losses if loss.consumer == name)
        yield from _left_out(found, required, "\n".join([reported[name], *required]))


def _required(found: Rewording, patterns: Sequence[re.Pattern[str]]) -> dict[str, str]:
    """The facts that must be kept and were not, each with the words that a pattern matched."""
    matches = ((fact, match[0]) for fact in found.source for each in patterns for match in each.finditer(fact))
    return {fact: words for fact, words in matches if words.strip() and not found.consumer_has.mentions(words)}


def _left_out(found: Rewording, required: dict[str, str], told: str) -> Iterator[Gap]:
    if required:
        yield replace(found, lost=list(required), required=list(dict.fromkeys(required.values())))
    if rest := [fact.text for fact in found.facts if not fact.kept and fact.text not in told]:
        expected = [value for each in found.flow.trace.expected.values() for value in each]
        yield replace(found, lost=ranked(rest, expected))


class _Finder:
    def __init__(self, flow: Flow) -> None:
        self._flow, self._trace, self._sources = flow, flow.trace, Sources(flow)
        self._told: set[tuple[str, bool]] = set()
        # By each sentence of a rewording, the facts from which the chain of rewordings began.
        self._originals: dict[str, list[str]] = {}
        # By an agent's name, the user's instructions that its latest summary kept.
        self._standing: dict[str, list[str]] = {}
        self._prompted: dict[str, dict[str, int]] = {}
        self._read: dict[str, str] = {}
        self._had: dict[tuple[str, ...], tuple[Haystack, Retelling]] = {}

    def rewording(self, stand_in: StandIn, retold_or_not: bool) -> Rewording | None:
        """The cheap reasons against come first."""
        text = "\n".join(stand_in.passages)
        if stand_in.call.rebuilt:
            is_new = (stand_in.call.id, False) not in self._told
            return self._compaction(stand_in, text) if is_new and _replaces_its_prompt(stand_in) else None
        had = self._texts_had(stand_in)
        messages = [message for message in _given(stand_in) if message.text not in had]
        is_report = self._is_report(stand_in, messages)
        is_retold = bool(messages) and self._is_chief_consumer(stand_in) and (is_report or _retells(text, messages))
        if not (is_retold or (retold_or_not and messages)) or self._is_answer(stand_in):
            return None
        source = self._sources.of(stand_in.call, messages, text)
        # Without the instructions, it may turn out to draw on nothing.
        is_retold = is_retold and (is_report or _retells(text, [Message("user", "\n".join(source.facts))]))
        return self._judged(stand_in, text, source, tuple(had), is_retold=is_retold)

    def _judged(
        self, stand_in: StandIn, text: str, source: GivenFacts, had: tuple[str, ...], *, is_retold: bool
    ) -> Rewording | None:
        if had not in self._had:
            self._had[had] = self._flow.search(had), Retelling(had)
        verbatim, consumer_has = self._had[had]
        if not (facts := self._lacked(text, source.facts, verbatim)):
            return None
        self._told.add((stand_in.call.id, stand_in.is_delegation))
        answers = (each.text for each in stand_in.call.messages if each.role == "assistant")
        if (said := self._flow.telling(list(answers))) and all(verbatim.holds(Words(each).words) for each in said):
            # Every answer is handed on, so the earlier turns were orders that have been carried out.
            source = replace(source, users=frozenset())
        # The shorter fields of the reply count too, where they came along.
        fields = split_facts(written(stand_in.call, stand_in.is_delegation))
        retelling = Retelling(each for each in fields if verbatim.holds(Words(label_and_body(each)[1]).words))
        judged = judge(facts, retelling, consumer_has) if is_retold else []
        return Rewording(self._flow, stand_in, text, source, facts, judged, consumer_has)

    def _compaction(self, stand_in: StandIn, summary: str) -> Rewording:
        """A summary of hours of work is meant to leave out nearly all of it, but for the user's standing instructions.

        One that a summary kept is looked for again in the next.
        """
        typed = (typed_sentences(message.text) for message in stand_in.call.messages if message.role == "user")
        owner = self._trace.name_of(stand_in.consumer)
        self._told.add((stand_in.call.id, False))
        standing = self._standing[owner] if owner in self._standing else self._inherited(stand_in.call)
        said = list(dict.fromkeys([*standing, *chain.from_iterable(typed)]))
        kept = Retelling(_prompt(stand_in.consumer) if isinstance(stand_in.consumer, Call) else ())
        facts = [Fact(each, kept.keeps(each)) for each in said if is_instruction(each)]
        self._standing[owner] = [fact.text for fact in facts if fact.kept]
        return Rewording(self._flow, stand_in, summary, GivenFacts(said, None, frozenset(said)), said, facts, kept)

    def _inherited(self, call: Call) -> list[str]:
        """A trace that goes on from another opens with a summary, which may keep instructions of the run's input."""
        if call is not self._trace.calls[0]:
            return []
        given = chain.from_iterable(map(typed_sentences, texts_of(self._trace.root.input)))
        opening = Retelling([call.messages[0].text])
        return [each for each in given if is_instruction(each) and opening.keeps(each)]

    def _lacked(self, text: str, facts: list[str], verbatim: Haystack) -> list[str]:
        """The facts that the consumer has from nowhere else. With the original of a summary, it has all of that."""
        originals = {fact: self._originals.get(fact, [fact]) for fact in facts}
        mine = list(dict.fromkeys(chain.from_iterable(originals.values())))
        self._originals |= dict.fromkeys(split_facts(text), mine)
        own = self._flow.search([text])

        def is_lacked(fact: str) -> bool:
            if verbatim.holds(words := Words(fact).words):
                return own.holds(words)
            return not all(verbatim.holds(Words(original).words) for original in originals[fact])

        return list(filter(is_lacked, facts))

    def _texts_had(self, stand_in: StandIn) -> dict[str, None]:
        """What the consumer prompted with from then on, and what it read if it began afterwards."""
        consumer, since = stand_in.consumer, stand_in.call.end_ns or 0
        step = consumer if isinstance(consumer, Step) else self._trace.step_of(consumer)
        had = dict.fromkeys(_prompt(consumer)) if isinstance(consumer, Call) else {}
        if step is None:
            return had
        if step.id not in self._prompted:
            self._prompted[step.id] = {text: c.start_ns for c in self._trace.calls_of(step) for text in _prompt(c)}
            self._read[step.id] = as_text(step.known_read) if step.known_read else ""
        had |= {text: None for text, last in self._prompted[step.id].items() if last >= since}
        if step.start_ns >= since and self._read[step.id]:
            had[self._read[step.id]] = None
        return had

    def _is_report(self, stand_in: StandIn, messages: list[Message]) -> bool:
        """What an agent that runs as a tool says of its results stands in for them, however little it tells."""
        in_tool = any(isinstance(node, Tool) for node in self._trace.ancestors(stand_in.call))
        return in_tool and not stand_in.is_delegation and any(message.role == "tool" for message in messages)

    def _is_chief_consumer(self, stand_in: StandIn) -> bool:
        """The first to go without the source, or the one that writes the answer. The others would only repeat these."""
        if (stand_in.call.id, stand_in.is_delegation) not in self._told:
            return True
        last = self._flow.answer.call if self._flow.answer else None
        return last is not None and self._trace.name_of(last) == self._trace.name_of(stand_in.consumer)

    def _is_answer(self, stand_in: StandIn) -> bool:
        answer = self._flow.answer
        if answer is None or answer.call is not stand_in.call or answer.node is answer.call:
            return False
        given = self._flow.search([as_text(answer.value)])
        return all(given.holds(self._flow.words(passage).words) for passage in stand_in.passages)


def _prompt(call: Call) -> Iterator[str]:
    for message in call.messages:
        yield message.text
        yield from (as_text(tool.arguments) for tool in message.tool_calls)


def _given(stand_in: StandIn) -> list[Message]:
    """A delegation stands in for the request. An agent's report stands in for all but its own earlier turns."""
    messages = [message for message in stand_in.call.messages if message.text]
    if stand_in.is_delegation:
        return [message for message in messages if message.role == "user"][-1:]
    return [message for message in messages if not message.tool_calls]


def _replaces_its_prompt(stand_in: StandIn) -> bool:
    """Whether the consumer's conversation opens with the text."""
    consumer = stand_in.consumer
    opening = consumer.messages[:2] if isinstance(consumer, Call) and not stand_in.is_delegation else ()
    return len(stand_in.call.messages) > 1 and any(stand_in.passages[0] in message.text for message in opening)


def _retells(text: str, messages: list[Message]) -> bool:
    """A text that is a stretch of its source is a quotation or an extracted field."""
    source = "\n".join(message.text for message in messages)
    terms = set(terms_of(text))
    shared = len(terms.intersection(terms_of(source)))
    drawn = shared >= max(_DRAWN * len(terms), 2) or (shared >= _SHARED and len(text) <= _LONGEST * len(source))
    return drawn and text.strip() not in source
