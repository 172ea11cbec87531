"""What the viewer needs of all of a run's outcomes, taken in one pass that keeps none of them."""

from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from handoff_trace.model.faults import Fault, fault_key
from handoff_trace.model.findings import Finding
from handoff_trace.results.flow import Flow, flow_of
from handoff_trace.results.outcome import Outcome


@dataclass(frozen=True, slots=True)
class SampledGroup(Fault):
    """A group that holds one finding for each wording, and the number of traces that it was met in."""

    met_in: int

    @property
    def traces(self) -> int:
        return self.met_in


@dataclass(frozen=True, slots=True, kw_only=True)
class Digest:
    flow: Flow
    # Losses first.
    groups: tuple[Fault, ...]
    fields: tuple[str, ...]
    longest_label: str
    has_tasks: bool
    has_repeats: bool
    all_ended_well: bool
    # Places among the outcomes: those with a loss, and those with a wrong field or, if ungraded, a failure or loss.
    lossy: Sequence[int]
    wrong: Sequence[int]
    id_hashes: Sequence[int]

    def place_of(self, trace_id: str) -> int | None:
        try:
            return self.id_hashes.index(hash(trace_id))
        except ValueError:
            return None


def digest_of(outcomes: Iterable[Outcome], progress: Callable[[], object] = lambda: None) -> Digest:
    samples: dict[Hashable, dict[Hashable, Finding]] = {}
    met_in: Counter[Hashable] = Counter()
    fields: dict[str, None] = {}
    lossy, wrong, id_hashes = array("L"), array("L"), array("q")
    longest, has_tasks, has_repeats, all_ended_well = "", False, False, True

    def noted() -> Iterator[Outcome]:
        nonlocal longest, has_tasks, has_repeats, all_ended_well
        for place, outcome in enumerate(outcomes):
            progress()
            faults = [fault_key(finding) for finding in outcome.findings]
            met_in.update(set(faults))
            for fault, finding in zip(faults, outcome.findings, strict=True):
                samples.setdefault(fault, {}).setdefault((finding.key, finding.headline), finding)
            if has_loss := any(finding.is_loss for finding in outcome.findings):
                lossy.append(place)
            troubled = has_loss or outcome.status != "ok"
            if outcome.fields_correct < len(outcome.scores) or (troubled and not outcome.scores):
                wrong.append(place)
            id_hashes.append(hash(outcome.trace_id))
            fields.update((score.name, None) for score in outcome.scores)
            longest = max(longest, outcome.label, key=len)
            has_tasks |= outcome.task is not None
            has_repeats |= outcome.repeat > 0
            all_ended_well &= outcome.status == "ok"
            yield outcome

    flow = flow_of(noted())
    groups = (SampledGroup(tuple(sample.values()), met_in[fault]) for fault, sample in samples.items())
    return Digest(
        flow=flow,
        groups=tuple(sorted(groups, key=lambda group: not group.first.is_loss)),
        fields=tuple(fields),
        longest_label=longest,
        has_tasks=has_tasks,
        has_repeats=has_repeats,
        all_ended_well=all_ended_well,
        lossy=lossy,
        wrong=wrong,
        id_hashes=id_hashes,
    )
