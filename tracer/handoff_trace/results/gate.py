"""What a check of some runs could not cover."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from handoff_trace.errors import InputError
from handoff_trace.model.findings import Analysis
from handoff_trace.model.trace import Acceptance
from handoff_trace.results.outcome import has_payloads
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.results.summary import analyses, describe
from handoff_trace.store.reader import Store, StoredRun


def require_payloads(summaries: Sequence[RunSummary]) -> None:
    """Raises InputError if no trace had any: such runs must not pass as free of loss."""
    if not any(run.has_payloads for run in summaries):
        hints = (run.payload_hint for run in summaries if run.payload_hint)
        hint = next(hints, "Run the program under `handoff-trace exec`, or mark its steps with `@handoff_trace.step`.")
        names = ", ".join(run.info.name for run in summaries)
        raise InputError(f"There is nothing to check: {names} recorded no payloads. {hint}")


def gaps(summaries: Sequence[RunSummary]) -> Iterator[str]:
    for run in summaries:
        if run.payload_hint or not run.has_payloads:
            hint = run.payload_hint or ""
            yield f"{run.info.name} lacks payloads, so some of its losses may be unknown. {hint}".strip()
        if run.info.status in ("running", "interrupted"):
            yield f"{run.info.name} is {run.info.standing}, so only part of it was checked."


def unmatched_rules(rules: Sequence[Acceptance], summaries: Sequence[RunSummary]) -> list[Acceptance]:
    """The given rules, and the runs' own, that cover no finding: mistyped, or left over from a fault since fixed."""
    every = dict.fromkeys([*rules, *(rule for run in summaries for rule in run.info.accepts)])
    return [rule for rule in every if not any(repr(rule) in run.by_rule for run in summaries)]


@dataclass
class Gate:
    store: Store
    runs: Sequence[StoredRun]
    accepted: Sequence[Acceptance] = ()
    # Empty for every kind.
    kinds: Collection[str] = ()
    _checked: Counter[str] = field(default_factory=Counter)
    _hints: dict[str, str] = field(default_factory=dict)

    def analyses(self) -> Iterator[Analysis]:
        """Raises InputError at the end if no trace had payloads: such runs must not pass as free of loss."""
        for run in self.runs:
            for analysis in analyses(self.store, run, self.accepted):
                self._checked[run.id] += has_payloads(analysis.trace)
                if analysis.trace.payload_hint:
                    self._hints.setdefault(run.id, analysis.trace.payload_hint)
                yield self._narrowed(analysis)
        if not self._checked.total():
            hint = next(
                iter(self._hints.values()), "Mark steps with `@handoff_trace.step`, or trace a LangGraph graph."
            )
            names = ", ".join(run.name for run in self.runs)
            raise InputError(f"There is nothing to check: {names} recorded no payloads. {hint}")

    def warnings(self) -> Iterator[str]:
        """What the check did not cover. Call it after `analyses`."""
        for run in self.runs:
            if run.id in self._hints or not self._checked[run.id]:
                hint = self._hints.get(run.id, "")
                yield f"{run.name} lacks payloads, so some of its losses may be unknown. {hint}".strip()
            if (info := describe(run)).status in ("running", "interrupted"):
                yield f"{run.name} is {info.standing}, so only part of it was checked."

    def _narrowed(self, analysis: Analysis) -> Analysis:
        if not self.kinds:
            return analysis
        handoffs = (
            replace(h, findings=tuple(f for f in h.findings if f.kind in self.kinds)) for h in analysis.handoffs
        )
        return replace(analysis, handoffs=tuple(handoffs))
