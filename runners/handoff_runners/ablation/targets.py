"""Where in one traced task an arm makes its change."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from handoff_runners.ablation.values import blank, gathered, replaced
from handoff_trace.model.findings import Analysis, Handoff
from handoff_trace.model.trace import Crossing, Node, Step, Trace
from handoff_trace.results.ablation import Arm
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, is_unknown


@dataclass(frozen=True, slots=True)
class Site:
    """A `handoff` call, by the names that it gave. One that left a step unnamed is told apart by its line."""

    producer: str | None
    consumer: str | None
    key: str | None
    line: str | None

    @classmethod
    def of(cls, producer: str | None, consumer: str | None, key: str | None, source: str | None) -> "Site":
        return cls(producer, consumer, key, None if producer and consumer else PurePath(source or "").name)


@dataclass(frozen=True, slots=True)
class Swap:
    """A value to replace in a decorated step's arguments."""

    step: str
    old: Any
    new: Any


@dataclass(frozen=True, slots=True)
class Target:
    """Empty where the task never reached the arm's step or handoff."""

    sites: frozenset[Site] = frozenset()
    swaps: tuple[Swap, ...] = ()
    # Each step to skip, with a blank result for its caller.
    skips: Mapping[str, Any] = field(default_factory=dict)
    # The task's LLM calls that may be asked something new.
    calls_affected: int = 0

    def __bool__(self) -> bool:
        return bool(self.sites or self.swaps or self.skips)


def skippable(step: Step) -> bool:
    return bool(step.span.attributes.get(keys.STEP_SKIPPABLE))


def obstacle(trace: Trace, handoff: Handoff) -> str | None:
    """Why nothing else can be put in the handoff's place."""
    crossing, consumer = trace.by_id.get(handoff.id), trace.by_id.get(handoff.consumer_id or "")
    hops = {finding.hop for finding in handoff.findings if finding.is_loss}
    if hops == {"model"}:
        return "it happens in the model; run again with a larger --option num_ctx or num_predict"
    if hops == {"prompted"}:
        return "it happens inside the step, on the way into its prompt; try `ablate --call`"
    if isinstance(crossing, Crossing):
        if len(handoff.writes) > 1 and gathered([write.value for write in handoff.writes], handoff.seen) is None:
            return "it merges several writes, and only texts and lists can be joined for a consumer that takes one"
        return None if crossing.reference is UNRECORDED else "a reference crosses, not the value"
    if isinstance(consumer, Step) and skippable(consumer) and len(handoff.writes) == 1:
        plain = isinstance(handoff.seen, str | list | dict) and handoff.seen and not is_unknown(handoff.produced)
        if plain and replaced(consumer.input, handoff.seen, None) is not consumer.input:
            return None
    elif any(step.state is not None for step in ([consumer] if isinstance(consumer, Step) else trace.steps)):
        return "it happens inside the graph's state; fix the schema or reducer and compare the two runs"
    return "it is no whole argument of a decorated step; pass the value through handoff_trace.handoff"


def target_of(arm: Arm, analysis: Analysis, source: str) -> Target:
    """`source` is the task's text."""
    trace = analysis.trace
    if arm.change in ("whole", "blank"):
        return _at_handoffs(arm, analysis)
    if arm.change == "hide-source":
        steps = [step for step in trace.steps if step.name == arm.step and sees_source(trace, step)]
        return Target(
            swaps=(Swap(steps[0].name, source, ""),) if steps else (),
            calls_affected=_calls_from(trace, steps),
        )
    steps = list(_skipped(arm, trace))
    gone = {step.id for step in steps}
    left = [call for call in trace.calls if not any(node.id in gone for node in trace.ancestors(call))]
    return Target(
        skips={step.name: None if is_unknown(step.output) else blank(step.output) for step in steps},
        calls_affected=sum(call.start_ns >= steps[0].start_ns for call in left) if steps else 0,
    )


def sees_source(trace: Trace, step: Step) -> bool:
    source = trace.root.input
    return skippable(step) and bool(source) and replaced(step.input, source, "") is not step.input


def is_whole_pipeline(trace: Trace, step: Step) -> bool:
    """Whether every other step runs inside it or around it, so that skipping it would leave no work."""
    inside = sum(any(node is step for node in trace.ancestors(other)) for other in trace.steps)
    around = sum(isinstance(node, Step) for node in trace.ancestors(step))
    return inside + around + 1 == len(trace.steps)


def _skipped(arm: Arm, trace: Trace) -> Iterator[Step]:
    chosen = [step for step in trace.steps if step.name == arm.step]
    if arm.change == "skip":
        yield from filter(skippable, chosen)
    elif chosen:
        around = {node.id for step in chosen for node in trace.ancestors(step)}
        for step in trace.steps:
            inside = any(node.name == arm.step for node in (step, *trace.ancestors(step)))
            if skippable(step) and not inside and step.id not in around:
                yield step


def _at_handoffs(arm: Arm, analysis: Analysis) -> Target:
    trace = analysis.trace
    sites, swaps, starts = set(), [], []
    for handoff in analysis.handoffs:
        if route(handoff) != (arm.producer, arm.consumer, arm.key) or obstacle(trace, handoff):
            continue
        if isinstance(crossing := trace.by_id.get(handoff.id), Crossing):
            sites.add(Site.of(joined_names(crossing.producers), crossing.consumer, crossing.key, crossing.source))
            starts.append(trace.by_id[handoff.id])
        else:
            new = handoff.produced if arm.change == "whole" else blank(handoff.seen)
            swaps.append(Swap(handoff.consumer or "", handoff.seen, new))
            starts.append(trace.by_id[handoff.consumer_id or ""])
    return Target(frozenset(sites), tuple(swaps), calls_affected=_calls_from(trace, starts))


def route(handoff: Handoff) -> tuple[str | None, str | None, str | None]:
    return joined_names(write.producer for write in handoff.writes), handoff.consumer, handoff.key


def joined_names(producers: Iterable[str | None]) -> str | None:
    return "+".join(sorted(filter(None, producers))) or None


def _calls_from(trace: Trace, nodes: Sequence[Node]) -> int:
    start = min((node.start_ns for node in nodes), default=None)
    return 0 if start is None else sum(call.start_ns >= start for call in trace.calls)
