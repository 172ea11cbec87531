"""One fact through a trace: where it came from, which steps had it, and where it vanished."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from handoff_trace.analysis.facts import Retelling, split_facts
from handoff_trace.analysis.match import Words
from handoff_trace.model.answer import answer_of
from handoff_trace.model.findings import Analysis, Finding
from handoff_trace.model.payloads import as_text, parts
from handoff_trace.model.trace import Call, Crossing, Message, Node, Step, Tool, Trace
from handoff_trace.spans.payload import Payload

Deed = Literal["given", "read", "prompted", "wrote", "returned"]
# A model that was shown the fact has retold it if one sentence of its reply holds this share of the fact's terms.
_RETOLD = 0.5


@dataclass(frozen=True, slots=True)
class Sighting:
    span_id: str
    # A step or a tool; None for the trace's input.
    step: str | None
    deed: Deed
    # The sentence that holds the fact.
    quote: str
    reworded: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class FactPath:
    text: str
    run_id: str
    trace_id: str
    task: str | None
    # In order of time. Empty if nothing in the trace holds the fact.
    sightings: tuple[Sighting, ...]
    # It is in the answer, or in the prompt of the call that wrote the answer.
    arrived: bool
    # The finding whose lost text holds it.
    finding: Finding | None

    @property
    def origin(self) -> str | None:
        return self.sightings[0].step

    @property
    def vanished_at(self) -> str | None:
        """The last step that had it; "input" if none ever did, and None if it arrived."""
        return None if self.arrived else self.sightings[-1].step or "input"


def follow(analysis: Analysis, text: str) -> FactPath:
    trace, fact = analysis.trace, _Sought(text)
    sightings: list[Sighting] = []
    prompted: set[str] = set()
    for _, node, step, deed, value in sorted(_holdings(trace), key=lambda holding: holding[0]):
        if found := fact.find(value, is_retelling=deed == "wrote" and node.id in prompted):
            if deed == "prompted":
                prompted.add(node.id)
            sightings.append(Sighting(node.id, step, deed, *found))
    answer = answer_of(trace)
    arrived = answer is not None and bool((answer.call and answer.call.id in prompted) or fact.find(answer.value))
    last = sightings[-1].step if sightings else None
    nearest = sorted(analysis.findings, key=lambda f: (f.step != last, not f.is_loss, f.kind != "omitted"))
    blamed = (finding for finding in nearest if finding.lost and fact.find(finding.lost))
    return FactPath(
        text=text,
        run_id=trace.run_id,
        trace_id=trace.id,
        task=trace.task,
        sightings=_without_repeats(sightings),
        arrived=arrived,
        finding=None if arrived else next(blamed, None),
    )


def follow_expected(analysis: Analysis) -> list[FactPath]:
    """For each field of the task, the accepted values that the trace holds; where it holds none, all, unsighted."""
    paths = []
    for values in analysis.trace.expected.values():
        followed = [follow(analysis, value) for value in values if value.strip()]
        paths += [path for path in followed if path.sightings] or followed
    return paths


def _without_repeats(sightings: list[Sighting]) -> tuple[Sighting, ...]:
    """Of what a step does again and again, as an agent does on each turn, the last time stays. So does the origin."""
    latest = {(each.step, each.deed): each for each in sightings}
    rest = [each for each in sightings[1:] if latest[each.step, each.deed] is each]
    is_echo = rest and (rest[0].step, rest[0].deed) == (sightings[0].step, sightings[0].deed)
    return (*sightings[:1], *rest[bool(is_echo) :])


class _Sought:
    """A fact, and the sentences in which models have retold it so far."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._spellings = [_spelling(text)]
        self._found: dict[tuple[str, bool], tuple[str, bool] | None] = {}

    def find(self, value: Payload, *, is_retelling: bool = False) -> tuple[str, bool] | None:
        """The sentence that holds it, and whether in other words."""
        for path, part in parts(value):
            if not isinstance(part, dict | list) and part is not None:
                text = part if isinstance(part, str) else f"{path[-1] if path else ''}: {as_text(part)}"
                if (text, is_retelling) not in self._found:
                    self._found[text, is_retelling] = self._in_text(text, is_retelling)
                if found := self._found[text, is_retelling]:
                    return found
        return None

    def _in_text(self, text: str, is_retelling: bool) -> tuple[str, bool] | None:
        words = _searchable(text)
        for place, spelling in enumerate(self._spellings):
            if spelling.search(words):
                return next((each for each in split_facts(text) if spelling.search(_searchable(each))), text), place > 0
        retelling = Retelling([text])
        sentence = retelling.stating(self._text, _RETOLD) if is_retelling else retelling.stating(self._text)
        if sentence and is_retelling:
            self._spellings.append(_spelling(sentence))
        return (sentence, True) if sentence else None


def _searchable(text: str) -> str:
    return f"{Words(text).words.casefold()} \n{text}"


def _spelling(text: str) -> re.Pattern[str]:
    """It may end inside a word, as the stem "expir" does, but not inside a number."""
    words = Words(text).words.casefold()
    return re.compile(rf"(?<!\w){re.escape(words)}(?<!\d(?=\d))" if words else re.escape(text))


# When, in which span, who, how, and the value.
_Holding = tuple[float, Node, str | None, Deed, Payload]


def _holdings(trace: Trace) -> Iterator[_Holding]:
    root = trace.root
    if not isinstance(root, Call | Tool | Crossing) and not (isinstance(root, Step) and len(trace.roots) > 1):
        yield -math.inf, root, None, "given", root.input
    marked = {step.name for step in trace.steps}
    for node in trace.nodes:
        start, end = node.start_ns, node.end_ns or math.inf
        for access in node.accesses:
            yield access.time_ns, node, node.name, "read" if access.action == "read" else "wrote", access.value
        if isinstance(node, Call):
            yield start, node, trace.name_of(node), "prompted", _said(node.messages)
            yield end, node, trace.name_of(node), "wrote", _said(node.replies)
        elif isinstance(node, Tool):
            yield start, node, node.name, "read", node.input
            yield end, node, node.name, "returned", node.output
        elif isinstance(node, Step) and node.role != "container":
            yield start, node, node.name, "read", node.known_read
            yield end, node, node.name, "wrote", _new(node.input, node.output)
        elif isinstance(node, Crossing):
            if node.producers and marked.isdisjoint(node.producers):
                yield start, node, ", ".join(node.producers), "wrote", node.input
            if node.consumer and node.consumer not in marked:
                yield end, node, node.consumer, "read", node.output


def _said(messages: tuple[Message, ...]) -> Payload:
    return [[message.text, *(tool.arguments for tool in message.tool_calls)] for message in messages]


def _new(given: Payload, output: Payload) -> Payload:
    """A step that returns the whole state has not written what it left alone."""
    if isinstance(given, dict) and isinstance(output, dict):
        return {key: _new(given.get(key), value) for key, value in output.items() if value != given.get(key)}
    if isinstance(given, list) and isinstance(output, list) and output[: len(given)] == given:
        return output[len(given) :]
    return output
