"""The arms that take something away, to show whether a marked handoff or step earns its keep."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from handoff_runners.ablation.parent import RecordedRun
from handoff_runners.ablation.undoing import Undo, producers_of, site_of, skippable, takes_as_argument
from handoff_trace.model.trace import Step, Trace
from handoff_trace.results.ablation import Arm
from handoff_trace.runtime.interventions.instructions import Edits, Skipped, Swap
from handoff_trace.runtime.interventions.values import blank
from handoff_trace.spans.payload import is_unknown

# An arm, and by trace id the changes that it makes.
Removal = tuple[Arm, dict[str, list[Undo]]]


def blanked_handoffs(parent: RecordedRun) -> Iterator[Removal]:
    """They are named once all the arms are known."""
    routes: dict[tuple[str | None, str | None, str | None], dict[str, list[Undo]]] = {}
    for analysis in parent.usable:
        trace = analysis.trace
        for handoff in analysis.handoffs:
            producer, consumer = producers_of(handoff), trace.by_id.get(handoff.consumer_id or "")
            if site := site_of(trace, handoff):
                change = Undo(Edits(blanked=(site,)), trace.by_id[handoff.id])
            elif producer and consumer and not handoff.facts and takes_as_argument(consumer, handoff.seen):
                change = Undo(Edits(swaps=(Swap(consumer.span.name, handoff.seen, blank(handoff.seen)),)), consumer)
            else:
                continue
            routes.setdefault((producer, handoff.consumer, handoff.key), {}).setdefault(trace.id, []).append(change)
    return ((Arm("", "blank", *route), changes) for route, changes in routes.items())


def step_arms(parent: RecordedRun) -> Iterator[Removal]:
    """Only a function decorated with `step` can be skipped, or have its arguments changed."""
    can_skip: dict[str, bool] = {}
    readers: dict[str, None] = {}
    first_answers: Counter[str] = Counter()
    for trace in parent.traces:
        steps = [step for step in trace.steps if not _is_whole_pipeline(trace, step)]
        for step in steps:
            can_skip[step.name] = can_skip.get(step.name, True) and skippable(step)
            if step.name != steps[0].name and takes_as_argument(step, trace.root.input):
                readers[step.name] = None
        first_answers.update([step.name for step in steps if step.scores][:1])
    removal = partial(_removal, parent)
    yield from (removal(Arm(f"skip:{name}", "skip", step=name), _skipping) for name, can in can_skip.items() if can)
    yield from (removal(Arm(f"hide-source:{name}", "hide-source", step=name), _hiding) for name in readers)
    # With two steps, one alone is the other skipped.
    if first_answers and len(can_skip) > 2:
        alone = first_answers.most_common(1)[0][0]
        if all(can for name, can in can_skip.items() if name != alone):
            yield removal(Arm(f"only:{alone}", "only", step=alone), _skipping_others)


def _removal(parent: RecordedRun, arm: Arm, changes: Callable[[Trace, str], Iterator[Undo]]) -> Removal:
    return arm, {trace.id: found for trace in parent.traces if (found := list(changes(trace, arm.step or "")))}


def _skipping(trace: Trace, name: str) -> Iterator[Undo]:
    return (_skip(step) for step in trace.steps if step.name == name and skippable(step))


def _skipping_others(trace: Trace, name: str) -> Iterator[Undo]:
    chosen = [step for step in trace.steps if step.name == name]
    around = {node.id for step in chosen for node in trace.ancestors(step)}
    for step in trace.steps if chosen else ():
        inside = any(node.name == name for node in (step, *trace.ancestors(step)))
        if skippable(step) and not inside and step.id not in around:
            yield _skip(step)


def _hiding(trace: Trace, name: str) -> Iterator[Undo]:
    steps = (step for step in trace.steps if step.name == name and takes_as_argument(step, trace.root.input))
    return (Undo(Edits(swaps=(Swap(name, trace.root.input, ""),)), step) for step in steps)


def _skip(step: Step) -> Undo:
    return Undo(Edits(skips=(Skipped(step.name, None if is_unknown(step.output) else blank(step.output)),)), step)


def _is_whole_pipeline(trace: Trace, step: Step) -> bool:
    """Whether every other step runs inside it or around it, so that skipping it would leave no work."""
    inside = sum(any(node is step for node in trace.ancestors(other)) for other in trace.steps)
    around = sum(isinstance(node, Step) for node in trace.ancestors(step))
    return inside + around + 1 == len(trace.steps)
