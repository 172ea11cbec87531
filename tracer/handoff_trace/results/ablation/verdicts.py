"""Each arm against its parent, paired by task, with allowance for the number of arms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from handoff_trace.model.answer import input_of
from handoff_trace.model.findings import Finding
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Trace
from handoff_trace.results.ablation.arm import ALL, Arm, ArmChange, arm_of, fault_name, latest_arms
from handoff_trace.results.ablation.conduct import shown
from handoff_trace.results.ablation.pairing import Repetition
from handoff_trace.results.ablation.sentences import Aspect, describe_verdict, effect_of, title_of
from handoff_trace.results.ablation.trial import Trial
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.results.statistics import Interval, Verdict, judge
from handoff_trace.results.statistics.verdicts import Kind

# At 5 points, showing that nothing changed would take 73 tasks; at 10 it takes 35.
MARGIN = 0.10


@dataclass(frozen=True, slots=True, kw_only=True)
class ArmVerdict:
    name: str
    run_id: str
    change: ArmChange
    producer: str | None
    consumer: str | None
    key: str | None
    step: str | None
    # The kind of fault that it undoes, and the `fault_name` of each.
    fault_kind: str | None
    undoes: tuple[str, ...]
    kind: Kind
    # Such as "Undoing the cut in writer"; "undoing it fixes 10 of 40 tasks and breaks none"; and both as a sentence.
    title: str
    effect: str
    sentence: str
    fields_correct: int | None
    fields_total: int | None
    # Everything below is over the tasks that the arm shares with its parent, and None when there are none.
    tasks: int
    fixed: tuple[str, ...]
    broken: tuple[str, ...]
    # On how many tasks the program does something else, and on how many when the same calls are only sent again.
    changed: int | None
    changed_by_chance: int | None
    aspects: tuple[Aspect, ...] = ()
    # By task, the action that it was not allowed to take. Such a task has no grade.
    stopped: Mapping[str, str] = field(default_factory=dict)
    # The run that it is compared with, and for each changed task that run's trace and the arm's.
    baseline_id: str
    changes: Mapping[str, tuple[Repetition, ...]]
    # The arm's share of fields right less the parent's: negative where the change hurt.
    gain: float | None
    interval: Interval | None
    p_value: float | None
    adjusted_p: float | None
    margin: float
    tasks_needed: int | None
    # The arm's tokens and time as multiples of the parent's. Reused calls count as they first cost.
    tokens: float | None
    time: float | None
    flaky: tuple[str, ...]
    # By task, why it is not compared.
    left_out: Mapping[str, str]
    warnings: tuple[str, ...]


def verdicts_for(parent: RunSummary, arms: Sequence[RunSummary], margin: float | None = None) -> list[ArmVerdict]:
    """`arms` are runs whose parent this is. With no `margin`, that of the latest ablation stands.

    The faults come first, the costliest of them at the top.
    """
    by_id = {run.info.id: run for run in arms}
    runs = {name: by_id[info.id] for name, info in latest_arms(run.info for run in arms).items()}
    finished = {name: run for name, run in runs.items() if run.info.status == "ok"}
    margin = _stored_margin(arms) if margin is None else margin
    trials = [
        Trial(parent, run, finished.get(arm.sent_again.name))
        for run in runs.values()
        if not (arm := arm_of(run.info)).is_baseline
    ]
    judged = judge([trial.comparison.differences for trial in trials], margin)
    every = [trial.arm for trial in trials]
    return sorted((_verdict(*each, margin, every) for each in zip(trials, judged, strict=True)), key=_rank)


def cost_of(finding: Finding, verdicts: Iterable[ArmVerdict]) -> ArmVerdict | None:
    """The verdict of the arm that undoes this finding's fault and no other."""
    name = fault_name(finding)
    return next((verdict for verdict in verdicts if name in verdict.undoes and verdict.name != ALL), None)


@dataclass(frozen=True, slots=True)
class AnswerPair:
    task: str
    input: str
    # The tool calls and the answer, whole.
    before: str
    after: str


def changed_answers(verdict: ArmVerdict, traces: Mapping[str, Trace]) -> list[AnswerPair]:
    """`traces` holds, by id, those that `verdict.changes` names."""
    return [
        AnswerPair(
            task,
            as_text(input_of(traces[sides[0].trace_id])),
            *(shown(traces[side.trace_id], side.stopped_ns) for side in sides),
        )
        for task, sides in verdict.changes.items()
    ]


def _rank(verdict: ArmVerdict) -> tuple[int, float, int]:
    if verdict.change != "whole" or verdict.name == ALL:
        return 1 + (verdict.name != ALL), 0, 0
    return 0, -(verdict.gain or 0), (verdict.changed_by_chance or 0) - (verdict.changed or 0)


def _stored_margin(runs: Sequence[RunSummary]) -> float:
    margin = max(runs, key=lambda run: run.info.start_ns).info.settings.get("margin") if runs else None
    return margin if isinstance(margin, float) and 0 < margin < 1 else MARGIN


def _verdict(trial: Trial, verdict: Verdict, margin: float, others: Sequence[Arm]) -> ArmVerdict:
    arm, tally, obstacle, graded = trial.arm, trial.tally, trial.obstacle, bool(trial.comparison.differences)
    if obstacle or not graded or (verdict.kind == "harmless" and not trial.is_complete):
        verdict = replace(verdict, kind="inconclusive", tasks_needed=None)
    title = title_of(arm, others)
    return ArmVerdict(
        name=arm.name,
        run_id=trial.run.info.id,
        change=arm.change,
        producer=arm.producer,
        consumer=arm.consumer,
        key=arm.key,
        step=arm.step,
        fault_kind=arm.kind,
        undoes=arm.undoes,
        kind=verdict.kind,
        title=title,
        effect=obstacle or effect_of(arm, tally),
        sentence=f"{title}: {obstacle}." if obstacle else describe_verdict(arm, verdict, margin, tally, others),
        fields_correct=trial.fields[0],
        fields_total=trial.fields[1],
        tasks=tally.tasks,
        fixed=trial.tasks_that(1),
        broken=trial.tasks_that(-1),
        changed=tally.changed,
        changed_by_chance=tally.by_chance,
        aspects=trial.aspects,
        stopped=trial.stopped,
        baseline_id=trial.baseline.info.id,
        changes=trial.changes,
        gain=verdict.gain,
        interval=verdict.interval if graded else None,
        p_value=verdict.p_value if graded else None,
        adjusted_p=verdict.adjusted_p if graded else None,
        margin=margin,
        tasks_needed=verdict.tasks_needed,
        tokens=tally.tokens,
        time=trial.comparison.ratios["latency"],
        flaky=trial.flaky,
        left_out=trial.left_out,
        warnings=() if obstacle else tuple(trial.warnings()),
    )
