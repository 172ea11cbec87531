"""Applying the table to a trace's gaps, so that each fault is told once and every gap gets a ruling."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

from handoff_trace.analysis.ledger.edges import Edges
from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.gaps import Gap, Route
from handoff_trace.analysis.ledger.handoffs import Handoffs
from handoff_trace.analysis.ledger.observed.cuts import WatchedCut
from handoff_trace.analysis.ledger.observed.watched import Watched
from handoff_trace.analysis.ledger.rewording import Rewording
from handoff_trace.analysis.ledger.values import longest_text, texts_of
from handoff_trace.analysis.match.words import Haystack
from handoff_trace.analysis.rules.state_wording import STATE_WORDINGS
from handoff_trace.analysis.rules.table import FINE, LOSS, NOTE, RULES, SOFTENERS, Rule
from handoff_trace.analysis.rules.wording import WORDINGS
from handoff_trace.model.faults import fault_key
from handoff_trace.model.findings import Finding, Handoff, Ruling
from handoff_trace.model.payloads import as_text, size
from handoff_trace.model.trace import Observation
from handoff_trace.spans.payload import Payload

_TOLD = Rule[Gap]("told_already", FINE, "It is reported where it first happened.")
_OBSERVED = Rule[Gap]("observed", FINE, "Watched code made this cut, and it is judged at its line.")
_LONGEST_LOST = 65_536
# Two gaps are one fault if this many characters at the start of what one lost are in what the other lost.
_PROBE = 200
# More findings of one fault than this, in one list or mapping, are told as one.
_MOST_ALIKE = 5


class Judge:
    def __init__(self, flow: Flow, handoffs: Handoffs, edges: Edges, watched: Watched) -> None:
        self._flow, self._handoffs, self._edges, self._watched = flow, handoffs, edges, watched
        self.rulings: list[Ruling] = []
        self.findings: list[Finding] = []
        self._marks: set[tuple[Hashable, str]] = set()
        self._claimed: set[WatchedCut] = set()

    def decide(self, gaps: Iterable[Gap], *, is_news: bool = False) -> None:
        """A gap that lost a text which is reported already is dismissed, unless `is_news`."""
        earlier = [] if is_news else [f.lost for f in self.findings if f.lost and f.kind != "unused"]
        told = self._flow.search(earlier) if earlier else None
        for whole in gaps:
            if ruled := [(gap, rule) for gap in whole.aspects if (rule := _first_rule(gap))]:
                gap, rule = min(ruled, key=lambda pair: (LOSS, NOTE, FINE).index(pair[1].outcome))
                self._record(gap, *((rule, gap.route) if rule.outcome == FINE else self._once(gap, rule, told)))

    def of_other_values(self, gaps: Iterable[Gap]) -> list[Gap]:
        """Those of values about which no rule has said anything yet."""
        ruled = {ruling.value_id for ruling in self.rulings}
        return [gap for gap in gaps if (value := self._edges.value_of(gap.route)) and value.id not in ruled]

    def _once(self, gap: Gap, rule: Rule[Any], told: Haystack | None) -> tuple[Rule[Any], Route]:
        """It is dismissed if it is told elsewhere, and gets the line of the watched cut that explains it."""
        route = gap.route
        probe = self._flow.words(longest_text(route.lost[0]) or as_text(route.lost[0])).words if route.lost else ""
        if self._is_told(gap, rule) or (probe and told and told.contains(probe[:_PROBE])):
            return _TOLD, route
        is_unexplained = probe and not route.observation and not isinstance(gap, Rewording)
        cut = self._watched.that_lost(probe) if is_unexplained else None
        return self._explained_by(cut, rule, route) if cut else (rule, route)

    def _explained_by(self, cut: WatchedCut, rule: Rule[Any], route: Route) -> tuple[Rule[Any], Route]:
        if cut.place and route.basis == "matched" and cut.place.consumer.name == route.consumer:
            return _OBSERVED, route
        if cut.is_pick or not cut.lost_as_much_as(route):
            return rule, route
        self._claimed.add(cut)
        return rule, replace(route, source=cut.observation.source, observation=cut.observation)

    def handoffs(self) -> list[Handoff]:
        """Each with its findings. A fault that strikes many items is told once."""
        groups: dict[str, dict[Hashable, list[Finding]]] = {}
        for finding in self.findings:
            groups.setdefault(finding.handoff_id, {}).setdefault(fault_key(finding), []).append(finding)
        return [
            replace(handoff, findings=tuple(f for group in groups[handoff.id].values() for f in _together(group)))
            if handoff.id in groups
            else handoff
            for handoff in self._handoffs.by_id.values()
        ]

    def _is_told(self, gap: Gap, rule: Rule[Any]) -> bool:
        """A note does not stand in the way of a later loss."""
        return gap in self._claimed or any(
            (mark, outcome) in self._marks for mark in gap.marks for outcome in (LOSS, rule.outcome)
        )

    def _record(self, gap: Gap, rule: Rule[Any], route: Route) -> None:
        finding = None if rule.outcome == FINE else _finding(gap, rule, route)
        if finding and (again := self._as_before(finding)) in self._marks:
            finding, rule = None, _TOLD
        value = self._edges.mark(route) if finding else self._edges.value_of(route)
        if finding and value and gap.is_unaccounted:
            self._edges.leave(value, texts_of(list(route.lost)))
        ends = {"producer": route.producer, "consumer": route.consumer, "key": route.full_key, "source": route.source}
        outcome = finding.severity if finding else FINE
        self.rulings.append(
            Ruling(rule=rule.name, outcome=outcome, reason=rule.reason, **ends, value_id=value.id if value else None)
        )
        if finding:
            self._marks.update((mark, rule.outcome) for mark in gap.marks)
            if route.basis == "declared" or not (finding.is_loss or finding.lost or route.hop == "model"):
                self._marks.add(again if route.basis != "declared" else (_gist(finding), ""))
            self._handoffs.show(route)
            self.findings.append(finding)

    def _as_before(self, finding: Finding) -> tuple[Hashable, str]:
        """State shows again what a declared handoff showed, and a note that takes nothing away repeats on each pass."""
        gist = (_gist(finding), "")
        return gist if finding.basis == "state" and gist in self._marks else (finding.message, finding.kind)


def _first_rule(gap: Gap) -> Rule[Any] | None:
    return next((rule for rule in RULES[type(gap)] if rule.when(gap)), None)


def _gist(finding: Finding) -> Hashable:
    return finding.kind, finding.producer, finding.produced_chars, finding.seen_chars


def _finding(gap: Gap, rule: Rule[Any], route: Route) -> Finding:
    said, trace = (WORDINGS.get(rule.name) or STATE_WORDINGS[rule.name])(gap), gap.flow.trace
    message = said.message[0].upper() + said.message[1:] if said.message.startswith("the ") else said.message
    finding = Finding(
        kind=said.kind,
        severity="loss" if rule.outcome == LOSS else "note",
        key=route.full_key,
        producer=route.producer,
        consumer=route.consumer,
        step=route.step,
        lost=_lost_text(route.lost) if route.lost else None,
        evidence=rule.name,
        cause=said.cause,
        amount=said.amount,
        aliases=route.aliases,
        headline=said.headline,
        message=message,
        fix=said.fix,
        produced_chars=None if said.cause == "marker" else size(route.produced),
        seen_chars=route.seen_chars,
        hop=route.hop,
        basis=route.basis,
        source=route.source or route.handoff.source,
        instructions=gap.instructions if isinstance(gap, Rewording) else (),
        run_id=trace.run_id,
        trace_id=trace.id,
        task=trace.task,
        handoff_id=route.handoff.id,
    )
    if softener := next((each for each in SOFTENERS if each.when(gap)), None):
        fix = "" if softener.name == "declared_filter" else said.fix
        finding = replace(
            finding, severity="note", evidence=softener.name, message=f"{message} {softener.reason}", fix=fix
        )
    return _at_its_line(finding, route.observation) if route.observation else finding


def _at_its_line(finding: Finding, seen: Observation) -> Finding:
    finding = replace(finding, code=seen.code, expression=seen.expression)
    if seen.accepted is None:
        return finding
    return replace(finding, severity="note", accepted=seen.accepted or "marked `# handoff: ok`")


def _lost_text(parts: Iterable[Payload]) -> str:
    """What did not arrive, a part on each line. Of more than 64 Ki characters it is the two ends, marked so."""
    text = "\n".join(map(as_text, parts))
    if len(text) <= _LONGEST_LOST:
        return text
    half = _LONGEST_LOST // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} lost characters are not shown …]\n{text[-half:]}"


def _together(alike: list[Finding]) -> list[Finding]:
    first, *rest = alike
    if len(rest) < _MOST_ALIKE and not (rest and first.kind == "duplicated" and first.basis != "state"):
        return alike
    others = "1 more item" if len(rest) == 1 else f"{len(rest):,} more items"
    lost = _lost_text(finding.lost for finding in alike if finding.lost) or None
    return [replace(first, message=f"{first.message} The same happened to {others}.", lost=lost)]
