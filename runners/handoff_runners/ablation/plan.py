"""Which arms a run allows, and what it holds that no arm can test."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from handoff_runners.ablation.parent import Parent
from handoff_runners.ablation.targets import is_whole_pipeline, obstacle, route, sees_source, skippable
from handoff_trace.errors import InputError
from handoff_trace.model.faults import faults_of
from handoff_trace.model.findings import Finding
from handoff_trace.model.trace import Crossing, Tool
from handoff_trace.results.ablation import Arm
from handoff_trace.results.ablation.arm import ArmChange as Change
from handoff_trace.results.outcome import Usage

_Route = tuple[str | None, str | None, str | None]


@dataclass(frozen=True, slots=True)
class Untested:
    name: str
    reason: str


@dataclass(frozen=True, slots=True)
class Plan:
    arms: tuple[Arm, ...]
    untested: tuple[Untested, ...]

    def choose(self, patterns: Sequence[str]) -> list[Arm]:
        """The arms that a pattern names: in full, by the part before the colon, or with wildcards."""

        def matches(arm: Arm, pattern: str) -> bool:
            return pattern in (arm.name, arm.change) or fnmatchcase(arm.name, pattern)

        for pattern in patterns:
            if not any(matches(arm, pattern) for arm in self.arms):
                names = ", ".join(arm.name for arm in self.arms) or "none"
                raise InputError(f'No arm is named "{pattern}". The arms of this run are: {names}.')
        return [arm for arm in self.arms if not patterns or any(matches(arm, pattern) for pattern in patterns)]


def plan_ablation(parent: Parent) -> Plan:
    parts = [*_handoff_arms(parent), *_step_arms(parent), _control(parent)]
    return Plan(
        tuple(part for part in parts if isinstance(part, Arm)),
        tuple(dict.fromkeys(part for part in parts if isinstance(part, Untested))),
    )


def _handoff_arms(parent: Parent) -> Iterator[Arm | Untested]:
    lossy: dict[_Route, None] = {}
    between_steps: dict[_Route, None] = {}
    stuck: dict[str, list[Finding]] = {}
    for analysis in parent.analyses.values():
        for handoff in analysis.handoffs:
            losses = [finding for finding in handoff.findings if finding.is_loss]
            if reason := obstacle(analysis.trace, handoff):
                stuck.setdefault(reason, []).extend(losses)
                continue
            if losses:
                lossy[route(handoff)] = None
            if all(route(handoff)[:2]) or isinstance(analysis.trace.by_id.get(handoff.id), Crossing):
                between_steps[route(handoff)] = None
    keys_per_pair = Counter(each[:2] for each in lossy | between_steps)
    changes: list[tuple[Change, dict[_Route, None]]] = [("whole", lossy), ("blank", between_steps)]
    for change, routes in changes:
        for producer, consumer, key in routes:
            suffix = f":{key}" if key and keys_per_pair[producer, consumer] > 1 else ""
            name = f"{change}:{producer or 'input'}-{consumer or 'output'}{suffix}"
            yield Arm(name, change, producer, consumer, key)
    for reason, findings in stuck.items():
        for group in faults_of(findings):
            yield Untested(group.sentence(len(parent.analyses)), f"This loss cannot be undone here: {reason}.")


def _step_arms(parent: Parent) -> Iterator[Arm | Untested]:
    parts: dict[str, bool] = {}
    readers: dict[str, None] = {}
    first_answers: Counter[str] = Counter()
    for analysis in parent.analyses.values():
        trace = analysis.trace
        steps = [step for step in trace.steps if not is_whole_pipeline(trace, step)]
        for step in steps:
            parts[step.name] = parts.get(step.name, True) and skippable(step)
            if step.name != steps[0].name and sees_source(trace, step):
                readers[step.name] = None
        first_answers.update([step.name for step in steps if step.scores][:1])
    yield from (Arm(f"skip:{name}", "skip", step=name) for name, can in parts.items() if can)
    yield from (Arm(f"hide-source:{name}", "hide-source", step=name) for name in readers)
    # With two steps, one alone is the other skipped.
    if first_answers and len(parts) > 2:
        alone = first_answers.most_common(1)[0][0]
        if all(can for name, can in parts.items() if name != alone):
            yield Arm(f"only:{alone}", "only", step=alone)
    if fixed := [name for name, can in parts.items() if not can]:
        yield Untested(
            f"skipping {', '.join(fixed)}",
            "Only a function decorated with handoff_trace.step can be skipped, not a block, generator or graph node.",
        )


def _control(parent: Parent) -> Arm | Untested | None:
    traces = [analysis.trace for analysis in parent.analyses.values()]
    calls = [call for trace in traces for call in trace.calls]
    if not calls:
        return Untested("control", "No LLM call was recorded, so there are no tokens to match.")
    if any(isinstance(node, Tool) for trace in traces for node in trace.nodes):
        return Untested("control", "The pipeline uses tools, which the control agent does not have.")
    if any(call.provider not in (None, "ollama") for call in calls):
        return Untested("control", "The control agent runs on Ollama, and this run used another provider.")
    if not any(Usage.of(trace.calls).tokens for trace in traces):
        return Untested("control", "The run's token counts are unknown, so there is no budget to match.")
    return Arm("control", "control") if len(calls) > len(traces) else None
