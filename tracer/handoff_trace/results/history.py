"""The values of a trace in order of time, each with where it went; and each graded answer, step by step."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from handoff_trace.model.findings import Analysis
from handoff_trace.model.ledger import Edge, Value
from handoff_trace.model.trace import Step, Trace
from handoff_trace.results.prompts import maker_of, source_of


@dataclass(frozen=True, slots=True)
class Delivery:
    # None for the run's answer.
    consumer: str | None
    share: float
    lossy: bool
    # It was in the input of a step that calls a model, and in none of its prompts.
    is_unread: bool


@dataclass(frozen=True, slots=True)
class Moment:
    # None for the trace's own input or result.
    step: str | None
    text: str
    # The text that it replaced.
    before: str | None = None
    deliveries: tuple[Delivery, ...] = ()
    # The key of each unit that reached nobody; None for one without a key.
    unused: tuple[str | None, ...] = ()
    # The program's code took it, as it does a label or a tool's arguments.
    is_acted_on: bool = False
    correct: bool | None = None

    @property
    def is_troubled(self) -> bool:
        return bool(self.unused) or any(delivery.lossy for delivery in self.deliveries)


@dataclass(frozen=True, slots=True)
class History:
    """A graded field of the answer, a key of shared state, or else all that one step or tool made."""

    name: str
    kind: Literal["answer", "key", "source"]
    moments: list[Moment]


def histories(analysis: Analysis) -> list[History]:
    trace, ledger = analysis.trace, analysis.ledger
    fields = dict.fromkeys(score.name for node in trace.nodes for score in node.scores)
    losses = {handoff.id for handoff in analysis.handoffs if any(finding.is_loss for finding in handoff.findings)}
    found: dict[tuple[str, str], History] = {}
    prompting = {trace.name_of(call) for call in trace.calls}
    for value in ledger.values:
        deliveries = _deliveries(ledger.edges_of(value), losses, prompting)
        # An earlier turn lists its own values.
        if value.span_id not in trace.by_id and not any(delivery.lossy for delivery in deliveries):
            continue
        key = _state_key(value)
        new = History(key, "key", []) if key else History(source_of(value), "source", [])
        moments = found.setdefault((new.name, new.kind), new).moments
        before = moments[-1].text if key and moments else None
        unused = tuple(unit.key for unit in value.units if unit.fate == "unaccounted")
        is_acted_on = any(unit.fate == "acted_on" for unit in value.units)
        moments.append(
            Moment(maker_of(value.producer, value.kind), value.text, before, deliveries, unused, is_acted_on)
        )
    return [*found.values(), *(History(name, "answer", list(_answers(trace, name))) for name in fields)]


def _state_key(value: Value) -> str | None:
    return value.key if value.kind in ("write", "request") else None


def _deliveries(edges: Iterable[Edge], losses: set[str], prompting: set[str]) -> tuple[Delivery, ...]:
    """For each consumer, its edge with a loss; or else the one that brought the most into a prompt."""
    ranked: dict[str | None, Delivery] = {}
    for edge in edges:
        is_unread = edge.hop == "received" and edge.consumer in prompting
        delivery = Delivery(edge.consumer, edge.share, edge.handoff_id in losses, is_unread)
        rivals = ranked.get(delivery.consumer, delivery), delivery
        ranked[delivery.consumer] = max(rivals, key=lambda one: (one.lossy, not one.is_unread, one.share))
    return tuple(ranked.values())


def _answers(trace: Trace, field: str) -> Iterator[Moment]:
    last = None
    # Of spans that end together, the inner one comes first.
    for node in sorted(trace.nodes, key=lambda node: (node.end_ns or math.inf, -node.start_ns)):
        if score := next((score for score in node.scores if score.name == field), None):
            yield Moment(node.name if isinstance(node, Step) else None, score.answer or "", last, correct=score.correct)
            last = score.answer or ""
