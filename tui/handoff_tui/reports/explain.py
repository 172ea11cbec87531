"""`check --explain`: where each value of a trace went, and what each rule made of what did not arrive."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from handoff_trace.model.findings import Analysis, Ruling
from handoff_trace.model.ledger import Edge, Fate, Value
from handoff_trace.phrases import counted, some_of
from handoff_trace.results.outcome import full_coverage
from handoff_tui.reports.blocks import Block, Heading, Lines
from handoff_tui.reports.faults import value_name
from handoff_tui.wording import percent, short_source

_FATES: dict[Fate, str] = {
    "prompted": "reached a prompt",
    "answered": "reached the answer",
    "acted_on": "was acted on by code",
    "unaccounted": "is unaccounted for",
}
_HOPS = {"received": "'s input", "prompted": "'s prompt", "model": "'s model"}
_OUTCOMES = {"loss": "✗ loss", "note": "· note", "dismissed": "– dismissed"}


def explain_blocks(analyses: Iterable[Analysis]) -> Iterator[Block]:
    for analysis in analyses:
        trace, (values, others) = analysis.trace, _ruled_values(analysis)
        yield Heading(f"{trace.task or trace.root.name} ({trace.id[:12]}): {counted(len(values), 'value')}")
        lines = [line for value, rulings in values for line in _value_lines(analysis, value, rulings)]
        lines += map(_ruling_line, others)
        unseen = dict.fromkeys(f"Not seen: {spot.what}" for spot in full_coverage(analysis).blind_spots)
        yield Lines((*lines, *unseen))


def _ruled_values(analysis: Analysis) -> tuple[list[tuple[Value, list[Ruling]]], list[Ruling]]:
    """Each value with the rulings on it, and the other rulings. An earlier turn's value is given if it has any."""
    rulings: dict[str | None, list[Ruling]] = {}
    for ruling in analysis.rulings:
        rulings.setdefault(ruling.value_id, []).append(ruling)
    own = [each for each in analysis.ledger.values if each.span_id in analysis.trace.by_id or each.id in rulings]
    values = [(value, rulings.pop(value.id, [])) for value in own]
    return values, [ruling for left in rulings.values() for ruling in left]


def _value_lines(analysis: Analysis, value: Value, rulings: Sequence[Ruling]) -> Iterator[str]:
    name, start = value_name(value.producer, value.kind, value.key), " ".join(value.text[:200].split())[:40]
    quote = f'"{start}…", {counted(len(value.text), "character")}' if len(value.text) > 40 else f'"{start}"'
    yield f"{name} ({quote}) {_fate(value)}"
    if arrivals := list(dict.fromkeys(_arrivals(analysis.ledger.edges_of(value)))):
        yield f"  → {'; '.join(arrivals)}"
    yield from (f"  {line}" for line in dict.fromkeys(map(_ruling_line, rulings)))


def _fate(value: Value) -> str:
    fates = Counter(unit.fate for unit in value.units)
    if len(fates) <= 1:
        return _FATES[next(iter(fates), "unaccounted")]
    keys = {fate: [unit.key or "some" for unit in value.units if unit.fate == fate] for fate in fates}
    return f"in parts: {'; '.join(f'{some_of(keys[fate], 3)} {_FATES[fate]}' for fate in fates)}"


def _arrivals(edges: Sequence[Edge]) -> Iterator[str]:
    first: dict[str, str] = {}
    for edge in edges:
        place = f"{edge.consumer}{_HOPS[edge.hop]}" if edge.consumer else "the answer"
        share = percent(min(edge.share, 1))
        later = "" if first.setdefault(place, share) == share else " another time"
        if not later or edge.handoff_id or first[place] != percent(1):
            yield f"{place} {share}{later}{'' if edge.basis == 'matched' else f' ({edge.basis})'}"


def _ruling_line(ruling: Ruling) -> str:
    """A rule's reason is an example, which need not be the case at hand."""
    ends = f"{ruling.producer or 'input'} → {ruling.consumer or 'output'}{f' ({ruling.key})' if ruling.key else ''}"
    place = f" at {short_source(ruling.source)}" if ruling.source else ""
    return f'{_OUTCOMES[ruling.outcome]}, {ends}{place}. Rule "{ruling.rule}", for cases like this: {ruling.reason}'


def explain_json(analysis: Analysis) -> dict[str, Any]:
    trace, (values, others) = analysis.trace, _ruled_values(analysis)
    return {
        "run_id": trace.run_id,
        "trace_id": trace.id,
        "task": trace.task,
        "values": [
            {
                **{name: getattr(value, name) for name in ("id", "kind", "producer", "key", "span_id")},
                "chars": len(value.text),
                "units": [{"key": unit.key, "fate": unit.fate} for unit in value.units],
                "edges": [
                    {name: getattr(edge, name) for name in ("consumer", "hop", "share", "basis", "source")}
                    for edge in analysis.ledger.edges_of(value)
                ],
                "rulings": list(map(asdict, rulings)),
            }
            for value, rulings in values
        ],
        "rulings": list(map(asdict, others)),
    }
