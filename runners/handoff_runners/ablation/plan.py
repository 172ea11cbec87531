"""The arms that a run allows, each with its edits to each trace, and what cannot be tested."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from handoff_runners.ablation.control import why_no_control
from handoff_runners.ablation.parent import RecordedRun
from handoff_runners.ablation.record import Line
from handoff_runners.ablation.removing import blanked_handoffs, step_arms
from handoff_runners.ablation.undoing import TAKING, PlacedFinding, Undo, lines_with_secrets, producers_of, undo
from handoff_runners.harness import Job
from handoff_trace.errors import InputError
from handoff_trace.model.faults import Fault, faults_of, without_positions
from handoff_trace.model.findings import Finding
from handoff_trace.model.trace import Call, Crossing
from handoff_trace.results.ablation.arm import ALL, Arm, fault_name
from handoff_trace.runtime.interventions.instructions import Edits
from handoff_trace.spans.payload import UNRECORDED


@dataclass(frozen=True, slots=True)
class Untested:
    name: str
    reason: str


@dataclass(frozen=True, slots=True)
class PlannedArm:
    arm: Arm
    # By trace id, where the recorded run calls for a change.
    undos: Mapping[str, Sequence[Undo]] = field(default_factory=dict)
    # It undoes a declared filter or an accepted finding, which may hide text on purpose.
    only_if_named: bool = False
    # By trace id, the reason for each where the change is called for and cannot be made.
    left_out: Mapping[str, str] = field(default_factory=dict)

    def edits(self, trace_ids: Iterable[str]) -> dict[str, Edits]:
        """A task may take a path that it did not take before, so what holds for any is tried on all."""
        own = {name: sum((each.edits for each in undos), Edits()) for name, undos in self.undos.items()}
        general = _for_any_trace(list(own.values()), with_faults=self.arm.name == ALL)
        return {name: own.get(name, Edits()) + general for name in trace_ids}

    @property
    def lifts(self) -> frozenset[Line]:
        return frozenset(each.line for undos in self.undos.values() for each in undos if each.line)

    def calls_affected(self, parent: RecordedRun) -> list[Call]:
        """The recorded calls from the change on. Those whose prompts come out the same will be reused."""
        if self.arm.change == "control":
            return [call for trace in parent.traces for call in trace.calls]
        calls = []
        for trace_id, undos in self.undos.items():
            trace, start = parent.analyses[trace_id].trace, min(each.at.start_ns for each in undos)
            skipped = {each.at.id for each in undos if each.edits.skips}
            later = (call for call in trace.calls if call.start_ns >= start and not parent.holder_of(trace, call))
            calls += [call for call in later if not any(node.id in skipped for node in trace.ancestors(call))]
        return calls


@dataclass(frozen=True, slots=True)
class AblationPlan:
    arms: tuple[PlannedArm, ...]
    untested: tuple[Untested, ...]

    def choose(self, patterns: Sequence[str]) -> list[PlannedArm]:
        """The arms that a pattern names: in full, by the part before the colon, or with wildcards."""

        def matches(planned: PlannedArm, pattern: str) -> bool:
            broadly = pattern == planned.arm.change or fnmatchcase(planned.arm.name, pattern)
            return pattern == planned.arm.name or (broadly and not planned.only_if_named)

        for pattern in patterns:
            if not any(matches(planned, pattern) for planned in self.arms) and pattern != "whole":
                names = ", ".join(planned.arm.name for planned in self.arms) or "none"
                raise InputError(f'No experiment is named "{pattern}". Those of this run are: {names}.')
        return [planned for planned in self.arms if any(matches(planned, each) for each in patterns or ["*"])]


def plan_ablation(parent: RecordedRun) -> AblationPlan:
    undoing, stuck = _fault_arms(parent)
    removing = [PlannedArm(arm, undos) for arm, undos in (*blanked_handoffs(parent), *step_arms(parent))]
    arms = _named([*undoing, *removing])
    if len(together := [each for each in arms if each.arm.change == "whole" and not each.only_if_named]) > 1:
        arms.insert(len(undoing), _all_of(together))
    untested = [
        Untested(fault.sentence(len(parent.usable)), reason)
        for reason, findings in stuck.items()
        for fault in faults_of(findings)
    ]
    if isinstance(parent.origin, Job):
        if reason := why_no_control(parent.traces):
            untested.append(Untested("control", reason))
        elif any(len(trace.calls) > 1 for trace in parent.traces):
            arms.append(PlannedArm(Arm("control", "control")))
    return AblationPlan(tuple(arms), tuple(untested))


def _fault_arms(parent: RecordedRun) -> tuple[list[PlannedArm], dict[str, list[Finding]]]:
    """An arm for each fault, losses first; and by reason, the findings of the faults that cannot be undone at all."""
    losses = [
        PlacedFinding(analysis, handoff, finding)
        for analysis in parent.usable
        for handoff in analysis.handoffs
        for finding in handoff.findings
        if finding.is_loss or finding.kind in TAKING
    ]
    groups: dict[object, list[tuple[PlacedFinding, Undo | str]]] = {}
    with_secrets = lines_with_secrets(each.trace for each in parent.analyses.values())
    for loss in sorted(losses, key=lambda loss: not loss.finding.is_loss):
        result = undo(loss, parent, with_secrets)
        groups.setdefault((_fault_of(loss, result, with_secrets), _is_deliberate(loss)), []).append((loss, result))
    arms: list[PlannedArm] = []
    stuck: dict[str, list[Finding]] = {}
    for group in groups.values():
        if any(isinstance(result, Undo) for _, result in group):
            arms.append(_fault_arm(group))
        else:
            stuck.setdefault(str(group[0][1]), []).extend(loss.finding for loss, _ in group)
    return arms, stuck


def _fault_of(loss: PlacedFinding, result: Undo | str, with_secrets: Collection[Line]) -> object:
    """Whatever was lost at one line, at one handoff or in one argument is undone together."""
    finding = loss.finding
    if loss.cut and loss.line not in with_secrets:
        return loss.line
    route = producers_of(loss.handoff), finding.consumer
    if isinstance(result, Undo) and (result.edits.opened or result.edits.swaps):
        return route, loss.handoff.key
    return route, finding.kind, finding.cause, finding.step, without_positions(finding.key)


def _fault_arm(group: Sequence[tuple[PlacedFinding, Undo | str]]) -> PlannedArm:
    first, findings = group[0][0], tuple(loss.finding for loss, _ in group)
    undos: dict[str, list[Undo]] = {}
    for loss, result in group:
        if isinstance(result, Undo) and result not in undos.setdefault(loss.trace.id, []):
            undos[loss.trace.id].append(replace(result, adds=loss.lost_chars))
    left_out = {
        loss.trace.id: f"the fault cannot be undone there ({result[0].lower()}{result[1:].rstrip('.')})"
        for loss, result in group
        if isinstance(result, str) and loss.trace.id not in undos
    }
    finding, undoes = first.finding, tuple(dict.fromkeys(map(fault_name, findings)))
    key = Fault(findings).key if len({without_positions(each.key) for each in findings}) == 1 else first.handoff.key
    arm = Arm(
        "",
        "whole",
        producers_of(first.handoff),
        finding.consumer,
        key,
        finding.step,
        finding.kind,
        finding.source,
        undoes,
    )
    return PlannedArm(arm, undos, _is_deliberate(first), left_out)


def _all_of(arms: Sequence[PlannedArm]) -> PlannedArm:
    undos: dict[str, list[Undo]] = {}
    for planned in arms:
        for trace_id, each in planned.undos.items():
            undos.setdefault(trace_id, []).extend(each)
    return PlannedArm(Arm(ALL, "whole", undoes=tuple(name for each in arms for name in each.arm.undoes)), undos)


def _named(arms: Sequence[PlannedArm]) -> list[PlannedArm]:
    """An arm on a handoff is named for its ends, and then for as much more as tells it from the others."""
    keys = Counter(route[:-1] for route in {(a.change, a.producer, a.consumer, a.key) for a in (p.arm for p in arms)})
    taken: dict[str, PlannedArm] = {}
    for planned in arms:
        arm = planned.arm
        name = arm.name or f"{arm.change}:{arm.producer or 'input'}-{arm.consumer or 'output'}"
        name += f":{arm.key}" if arm.key and keys[arm.change, arm.producer, arm.consumer] > 1 else ""
        choices = itertools.chain([name, f"{name}:{arm.kind}"], (f"{name}:{arm.kind}:{n}" for n in itertools.count(2)))
        name = next(each for each in choices if each not in taken)
        taken[name] = replace(planned, arm=replace(arm, name=name))
    return list(taken.values())


def _for_any_trace(edits: Sequence[Edits], *, with_faults: bool) -> Edits:
    """The edits that need nothing of one trace's own. Undoing one fault can make a text long enough to meet another."""
    general = Edits(
        opened=tuple({site for each in edits for site in each.opened}),
        blanked=tuple({site for each in edits for site in each.blanked}),
        skips=tuple({skip.step: skip for each in edits for skip in each.skips}.values()),
    )
    if not with_faults:
        return general
    cuts = (replace(edit, cuts=()) for each in edits for edit in each.prompts if edit.cuts)
    missing = (replace(edit, recorded=UNRECORDED) for each in edits for edit in each.states if not edit.joins)
    return general + Edits(
        prompts=tuple({(edit.step, edit.producer): edit for edit in cuts}.values()), states=tuple(set(missing))
    )


def _is_deliberate(loss: PlacedFinding) -> bool:
    crossing = loss.trace.by_id.get(loss.handoff.id)
    return loss.finding.accepted is not None or (isinstance(crossing, Crossing) and crossing.intended)
