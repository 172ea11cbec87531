"""Turning the findings that a user has accepted into notes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from handoff_trace.model.findings import Finding, Handoff
from handoff_trace.model.trace import Acceptance, Step, Trace

# What reports print for the run's own two ends.
_ENDS = {"producer": "input", "consumer": "output"}


def apply_acceptances(
    trace: Trace, handoffs: list[Handoff], accepted: Sequence[Acceptance]
) -> tuple[list[Handoff], tuple[Acceptance, ...]]:
    """The handoffs, and those of `accepted` that cover one of their findings."""
    rules = [*accepted, *_stated_in(trace)]
    if not rules or not any(handoff.findings for handoff in handoffs):
        return handoffs, ()
    aliases: dict[str | None, set[str]] = {}
    for node in trace.nodes:
        aliases.setdefault(node.name, set()).update(node.aliases)
    matched: set[Acceptance] = set()

    def judged(finding: Finding) -> Finding:
        covering = [rule for rule in dict.fromkeys(rules) if _covers(rule, finding, aliases)]
        matched.update(covering)
        return (
            replace(finding, severity="note", accepted=covering[0].reason or "no reason given") if covering else finding
        )

    handoffs = [replace(h, findings=tuple(map(judged, h.findings))) if h.findings else h for h in handoffs]
    return handoffs, tuple(rule for rule in accepted if rule in matched)


def _stated_in(trace: Trace) -> Iterator[Acceptance]:
    """A rule that is stated inside a step holds only for that step."""
    for node in trace.nodes:
        for rule in node.accepts:
            step = node if isinstance(node, Step) else trace.step_of(node)
            if step is None or trace.roots == (step,):
                yield rule
            else:
                yield from (replace(rule, producer=step.name), replace(rule, consumer=step.name))


def _covers(rule: Acceptance, finding: Finding, aliases: dict[str | None, set[str]]) -> bool:
    keys = [finding.key, *(name for field, name in finding.aliases if field == "key")]
    return (
        rule.kind in (None, finding.kind)
        and (rule.producer is None or rule.producer in _names(finding, "producer", finding.producer, aliases))
        and (rule.consumer is None or rule.consumer in _names(finding, "consumer", finding.consumer, aliases))
        and (rule.key is None or any(f"{key}.".startswith((f"{rule.key}.", f"{rule.key}[")) for key in keys if key))
    )


def _names(finding: Finding, side: str, own: str | None, aliases: dict[str | None, set[str]]) -> set[str | None]:
    known = {own, *(name for field, name in finding.aliases if field == side)}
    if side == "consumer":
        # A rule stated inside the step that cuts covers the cut.
        known.add(finding.step or own)
    return {own or _ENDS.get(side), *known, *(alias for name in known for alias in aliases.get(name, ()))}
