"""A run's faults, accuracy, tokens and latency, in total and per step."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from handoff_trace.model.findings import Finding, Limit
from handoff_trace.results.cache.pages import PagedOutcomes
from handoff_trace.results.faults import RunFault, ranked
from handoff_trace.results.measure import Measure
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.run_info import RunInfo
from handoff_trace.results.totals import Latency, StepSummary, Totals, Unseen
from handoff_trace.results.usage import Usage


class RunSummary(Totals):
    """Every figure is at hand. Only a pass over `outcomes`, `graded` or `findings` takes time on a large run."""

    def __init__(self, info: RunInfo, outcomes: Sequence[Outcome]) -> None:
        super().__init__()
        self.info, self.outcomes = info, outcomes
        if isinstance(outcomes, PagedOutcomes):
            for page in outcomes.pages:
                self += page.totals
        else:
            self.count(outcomes)

    @cached_property
    def latency(self) -> Latency:
        return Latency.of(self.times)

    @cached_property
    def graded(self) -> Sequence[Outcome]:
        if isinstance(self.outcomes, PagedOutcomes):
            return PagedOutcomes(self.outcomes.pages, only_graded=True)
        return [outcome for outcome in self.outcomes if outcome.scores]

    @property
    def findings(self) -> list[Finding]:
        return list(self.each_finding())

    def each_finding(self) -> Iterator[Finding]:
        outcomes = self.outcomes
        if isinstance(outcomes, PagedOutcomes):
            outcomes = PagedOutcomes([page for page in outcomes.pages if page.totals.by_fault])
        return (finding for outcome in outcomes for finding in outcome.findings)

    @cached_property
    def faults(self) -> list[RunFault]:
        wrong = self.graded_traces - (self.tasks_correct or 0)
        return ranked(RunFault.of(totals, self.graded_traces, wrong) for totals in self.by_fault.values())

    @property
    def has_payloads(self) -> bool:
        return self.with_payloads > 0

    @property
    def losses(self) -> int | None:
        """None where no payloads were recorded: such a run is not known to be free of loss."""
        return sum(f.findings for f in self.by_fault.values() if f.example.is_loss) if self.has_payloads else None

    @property
    def failed(self) -> int:
        return self.statuses.get("failed", 0)

    def flagged(self, flag: str) -> int:
        """How many final answers carry the flag, "unparsed" or "echo"."""
        return self.flags.get(flag, 0)

    @property
    def usage_by_model(self) -> dict[str | None, Usage]:
        return {model or None: usage for model, usage in self.by_model.items()}

    @property
    def model(self) -> str | None:
        return self.info.model or ", ".join(filter(None, self.by_model)) or None

    @property
    def steps(self) -> list[StepSummary]:
        return list(self.by_step.values())

    @property
    def measures(self) -> list[Measure]:
        return list(self.by_measure.values())

    @property
    def blind_spots(self) -> list[Unseen]:
        """Those of the run as a whole come first."""
        return [*(Unseen(what, "", len(self.outcomes)) for what in self.info.unseen), *self.by_blind_spot.values()]

    @property
    def has_gaps(self) -> bool:
        return bool(self.blind_spots or self.payload_hint or not self.has_payloads)

    @property
    def is_all_seen(self) -> bool:
        """Whether a lack of losses means that there are none: nothing is unseen or unaccounted for."""
        return bool(self.values) and not (self.has_gaps or self.unaccounted)

    @property
    def limits(self) -> list[Limit]:
        """Those on the way to a prompt that no trace reached, the nearest to being reached first."""
        every = [each.limit for each in self.by_limit.values()]
        reached = {(each.source, each.expression) for fault in self.faults for each in fault.findings}
        reached |= {(limit.source, limit.expression) for limit in every if limit.longest > limit.limit}
        # A bound that is worked out from the text itself, as in text[: match.end()], is no limit.
        limits = (limit for limit in every if limit.longest != limit.limit or not limit.expression.endswith(")]"))
        unreached = [limit for limit in limits if (limit.source, limit.expression) not in reached]
        return sorted(unreached, key=lambda limit: -limit.longest / max(limit.limit, 1))

    @cached_property
    def lossy(self) -> list[int]:
        """Places among the outcomes."""
        return [place for place, is_lossy in enumerate(self.is_lossy) if is_lossy]

    @cached_property
    def wrong(self) -> list[int]:
        return [place for place, is_wrong in enumerate(self.is_wrong) if is_wrong]

    def place_of(self, trace_id: str) -> int | None:
        return self.trace_ids.index(trace_id) if trace_id in self.trace_ids else None
