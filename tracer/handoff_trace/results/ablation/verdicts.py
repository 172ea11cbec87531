"""Each arm against its parent, paired by task, with allowance for the number of arms."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from handoff_trace.analysis.statistics import Interval, Verdict, judge
from handoff_trace.analysis.statistics.verdicts import Kind
from handoff_trace.results.ablation.arm import Arm, Change, arm_of, latest_arms
from handoff_trace.results.ablation.sentences import describe_verdict
from handoff_trace.results.comparison import Comparison, compare_runs, flaky_tasks
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.summary import RunSummary

# At 5 points, showing that nothing changed would take 73 tasks; at 10 it takes 35.
MARGIN = 0.10


@dataclass(frozen=True, slots=True, kw_only=True)
class ArmVerdict:
    name: str
    run_id: str
    change: Change
    producer: str | None
    consumer: str | None
    key: str | None
    step: str | None
    kind: Kind
    sentence: str
    fields_correct: int | None
    fields_total: int | None
    # Everything below is over the tasks that the arm shares with its parent, and None when there are none.
    tasks: int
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
    warnings: tuple[str, ...]


def verdicts_for(parent: RunSummary, arms: Sequence[RunSummary], margin: float | None = None) -> list[ArmVerdict]:
    """`arms` are runs whose parent this is. With no `margin`, that of the latest ablation stands."""
    by_id = {run.info.id: run for run in arms}
    runs = [by_id[info.id] for info in latest_arms(run.info for run in arms).values()]
    margin = _stored_margin(runs) if margin is None else margin
    comparisons = [compare_runs(*_on_shared_attempts(parent, run)) for run in runs]
    judged = judge([comparison.differences for comparison in comparisons], margin)
    return [_verdict(parent, *each, margin) for each in zip(runs, comparisons, judged, strict=True)]


def _stored_margin(runs: Sequence[RunSummary]) -> float:
    settings = max(runs, key=lambda run: run.info.start_ns).info.settings if runs else {}
    margin = settings.get("margin") if isinstance(settings, Mapping) else None
    return margin if isinstance(margin, float) and 0 < margin < 1 else MARGIN


def _on_shared_attempts(parent: RunSummary, arm: RunSummary) -> tuple[RunSummary, RunSummary]:
    """Both runs without the tasks and repeats that the other lacks, so that costs are compared like for like too."""

    def kept(run: RunSummary, other: RunSummary) -> RunSummary:
        theirs = {(outcome.task, outcome.repeat) for outcome in other.graded if outcome.task}
        return RunSummary(run.info, tuple(o for o in run.graded if (o.task, o.repeat) in theirs))

    return kept(parent, arm), kept(arm, parent)


def _verdict(parent: RunSummary, run: RunSummary, shared: Comparison, verdict: Verdict, margin: float) -> ArmVerdict:
    arm, tasks = arm_of(run.info), len(shared.differences)
    crashes = _new_failures(shared)
    obstacle = _obstacle(arm, run, shared, crashes)
    if obstacle:
        verdict = replace(verdict, kind="inconclusive", tasks_needed=None)
    flaky = tuple(dict.fromkeys([*flaky_tasks(shared.baseline), *flaky_tasks(shared.candidate)]))
    return ArmVerdict(
        name=arm.name,
        run_id=run.info.id,
        change=arm.change,
        producer=arm.producer,
        consumer=arm.consumer,
        key=arm.key,
        step=arm.step,
        kind=verdict.kind,
        sentence=obstacle or describe_verdict(arm, verdict, margin, shared.ratios["tokens"]),
        fields_correct=run.fields_correct,
        fields_total=run.fields_total,
        tasks=tasks,
        gain=verdict.gain,
        interval=verdict.interval if tasks else None,
        p_value=verdict.p_value if tasks else None,
        adjusted_p=verdict.adjusted_p if tasks else None,
        margin=margin,
        tasks_needed=verdict.tasks_needed,
        tokens=shared.ratios["tokens"],
        time=shared.ratios["latency"],
        flaky=flaky,
        warnings=() if obstacle else tuple(_warnings(parent, run, shared, crashes, flaky)),
    )


def _new_failures(shared: Comparison) -> list[Outcome]:
    failed_before = {(o.task, o.repeat) for o in shared.baseline.outcomes if o.status == "failed"}
    return [o for o in shared.candidate.outcomes if o.status == "failed" and (o.task, o.repeat) not in failed_before]


def _obstacle(arm: Arm, run: RunSummary, shared: Comparison, crashes: list[Outcome]) -> str | None:
    """Why the arm's figures settle nothing, whatever they are."""
    if run.info.status != "ok":
        action = "is still running" if run.info.status == "running" else "did not finish; `ablate` resumes it"
        return f"The arm {arm.name} {action}."
    if not shared.differences:
        return f"The arm {arm.name} has no graded task in common with its parent."
    if 2 * len(crashes) > len(shared.candidate.outcomes):
        return (
            f"The pipeline cannot run as {arm.name}: {len(crashes)} of {len(shared.candidate.outcomes)} tasks "
            f"failed, the first with {crashes[0].error}"
        )
    return None


def _warnings(
    parent: RunSummary, run: RunSummary, shared: Comparison, crashes: list[Outcome], flaky: Sequence[str]
) -> Iterator[str]:
    tasks, all_tasks = len(shared.differences), len({outcome.task for outcome in (*parent.graded, *run.outcomes)})
    if tasks < all_tasks:
        yield f"Compared only on the {tasks} of {all_tasks} tasks that both runs graded."
    yield from shared.warnings
    if crashes:
        yield f"Tasks that failed only in this arm count as wrong: {len(crashes)}, the first with {crashes[0].error}"
    if flaky:
        yield f"Flaky across repeats, so averaged: {', '.join(flaky)}."
    if (echoes := shared.candidate.flagged("echo")) > shared.baseline.flagged("echo"):
        yield f"Answers that copy the source, which keyword grading rewards: {echoes}."
