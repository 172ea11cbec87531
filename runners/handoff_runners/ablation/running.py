"""Running an experiment's arms, one after another."""

import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from handoff_runners.ablation import matching
from handoff_runners.ablation.experiment import Experiment
from handoff_runners.ablation.plan import PlannedArm, Untested
from handoff_runners.ablation.record import TraceRecord
from handoff_runners.ablation.rerun import ArmRun, CallLimit, Rerun, Untestable
from handoff_runners.ablation.undoing import source_of
from handoff_runners.errors import NotRecorded
from handoff_runners.grading import graded, store_grades
from handoff_runners.harness import Job, Observer
from handoff_trace.errors import InputError
from handoff_trace.model.trace import Trace
from handoff_trace.record.recorder import recorder_for
from handoff_trace.results.ablation import MARGIN, Arm, arm_of
from handoff_trace.results.ablation.arm import UNCHANGED
from handoff_trace.results.ablation.pairing import Pairing
from handoff_trace.runtime.interventions.instructions import Edits, Instructions, KnownTrace
from handoff_trace.runtime.interventions.log import ExperimentLog
from handoff_trace.store.removal import remove_runs

_NEW_PROMPT = "A recording cannot answer a new prompt. Pass --live to send those to the model that was recorded."
_NEVER_MADE = "The change could not be made on any task: the program no longer runs as it was traced."
# By recorded trace id: an arm's traces, and the requests that are not to be answered from the record.
_Traces = Mapping[str, Trace]
_Withheld = Mapping[str, set[str]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Conditions:
    margin: float = MARGIN
    most_calls: int | None = None
    live_tools: bool = False


class ExperimentRunner:
    def __init__(self, experiment: Experiment, rerun: Rerun, observer: Observer, conditions: Conditions) -> None:
        self._experiment, self._rerun, self._observer, self._conditions = experiment, rerun, observer, conditions
        self._parent, self._results = experiment.parent, experiment.results
        self._recorded = {name: each.trace for name, each in self._parent.analyses.items()}
        self._records = {name: TraceRecord(trace) for name, trace in self._recorded.items()}
        # By recorded trace id, why a task is left out of every arm.
        self._left_out = dict(self._parent.left_out)
        # Recorded traces, each with one that sent its calls again.
        self._sent_again: list[tuple[Trace, Trace]] = []
        # Runs that turned out to measure nothing, and those that a later one has replaced.
        self._abandoned: list[str] = []
        self.new_calls = self.reused_calls = 0

    def run(self) -> None:
        """Call it inside a `harness.recording` block. What cannot be run is added to the experiment's `untested`."""
        experiment = self._experiment
        for run in experiment.earlier:
            if (arm := arm_of(run)).change != "other":
                self._learn(arm, matching.match_stored(self._records, run, self._results.traces(run)))
        if any(map(experiment.calls_expected, experiment.pending)):
            self._rerun.prepare()
        # Given the same replies, our own pipelines do the same.
        if not self._parent.is_built_in:
            self._run_arm(PlannedArm(UNCHANGED), {})
        for planned in experiment.pending:
            try:
                if withheld := self._run_arm(planned, {}):
                    self._run_arm(PlannedArm(planned.arm.sent_again), withheld)
            except Untestable as error:
                experiment.untested.append(Untested(planned.arm.name, str(error)))

    def remove_abandoned(self) -> None:
        """Call it once the recording has ended."""
        if self._abandoned:
            remove_runs(self._results.store.folder, self._abandoned)

    def _run_arm(self, planned: PlannedArm, withheld: _Withheld) -> _Withheld:
        """Returns the sampled calls that must be sent again, for the arm to be compared with."""
        arm, run_ids, to_send_again = planned.arm, list[str](), dict[str, set[str]]()

        def conclude(last_words: str) -> Mapping[str, Any]:
            made = self._collect(arm, run_ids[0], log)
            left_out = self._left_out_of(planned, made, log, last_words) | self._left_out
            pairs = {n: matching.repetition(old, made[n]) for n, old in self._recorded.items() if n not in left_out}
            if self._experiment.sampled_calls(planned) and any(pair.before != pair.after for pair in pairs.values()):
                to_send_again.update(self._sampled(made, pairs))
            return Pairing(pairs, left_out, bool(to_send_again)).settings()

        with tempfile.TemporaryDirectory(prefix="handoff-trace-") as folder:
            log, instructions = ExperimentLog(Path(folder)), self._instructions(planned, withheld, Path(folder))
            settings = arm.settings(self._conditions.margin)
            try:
                self._rerun.run(
                    ArmRun(arm, settings, instructions, Path(folder), self._observer, run_ids.append, conclude)
                )
            except (NotRecorded, Untestable) as error:
                self._abandoned += run_ids
                raise Untestable(_NEW_PROMPT if isinstance(error, NotRecorded) else str(error)) from None
            except CallLimit:
                most = self._conditions.most_calls
                raise CallLimit(f"Stopped at the limit on new calls, {most:,}. Raise it with --max-calls.") from None
            finally:
                self.new_calls += log.requests
        earlier = self._experiment.earlier
        self._abandoned += [run.id for run in earlier if arm_of(run).name == arm.name and run.status != "running"]
        return to_send_again

    def _instructions(self, planned: PlannedArm, withheld: _Withheld, log: Path) -> Instructions:
        parent, most = self._parent, self._conditions.most_calls
        is_job = isinstance(parent.origin, Job)
        # The harness runs only the tasks that it is given, and a program all of its own.
        names = [name for name in self._recorded if not (is_job and name in parent.left_out)]
        edits = planned.edits(name for name in names if name not in self._left_out)
        traces = (
            KnownTrace(
                id=name,
                signs=self._records[name].signs,
                source=source_of(self._recorded[name]),
                replies=self._records[name].replies(withheld.get(name, ())),
                results={} if self._conditions.live_tools else self._records[name].results,
                edits=edits.get(name, Edits()),
            )
            for name in names
        )
        return Instructions(
            inputs={task.id: task.input for task in parent.tasks.values()},
            traces=tuple(traces),
            answering=frozenset(step.name for trace in parent.traces for step in trace.steps if step.scores),
            run_name=None if is_job else parent.info.name,
            log=log,
            most_calls=None if most is None else most - self.new_calls,
        )

    def _collect(self, arm: Arm, run_id: str, log: ExperimentLog) -> _Traces:
        """Read the arm's traces, learn their replies, and grade those that `exec` graded."""
        parent, recorder = self._parent, recorder_for(self._results.store.folder)
        runs = self._results.of_recording(recorder.journal.recording_id)
        traces = [trace for run in runs if run.id == run_id for trace in self._results.traces(run)]
        self.reused_calls += sum(call.served == "reuse" for trace in traces for call in trace.calls)
        made = matching.match_traces(self._recorded, traces, log.reported("met"))
        self._learn(arm, made)
        if not isinstance(parent.origin, Job):
            # The program may make runs of its own, beside the one that is being varied.
            ours = f"{parent.info.name}/"
            self._abandoned += [r.id for r in runs if r.parent == parent.info.id and not r.name.startswith(ours)]
            for name, trace in made.items():
                if task := parent.tasks.get(self._recorded[name].task or ""):
                    store_grades(recorder, [graded(trace, task, parent.task_file.grader, self._recorded[name].repeat)])
        return made

    def _left_out_of(self, planned: PlannedArm, made: _Traces, log: ExperimentLog, last_words: str) -> dict[str, str]:
        compared = [name for name in self._recorded if name not in self._left_out]
        left_out = {name: "the program did not run them again" for name in compared if name not in made}
        left_out |= matching.unanswered(
            {name: made[name] for name in compared if name in made}, ended_early=bool(left_out)
        )
        if planned.arm == UNCHANGED:
            self._left_out |= left_out
            self._leave_out_irreproducible(made, last_words)
        elif planned.undos:
            if not (edited := log.reported("edited")):
                raise Untestable(f"{_NEVER_MADE} {last_words}".strip())
            missed = (name for name in planned.undos if name in made and made[name].id not in edited)
            left_out |= dict.fromkeys(missed, "the change could not be made on them") | dict(planned.left_out)
        return left_out

    def _leave_out_irreproducible(self, made: _Traces, last_words: str) -> None:
        example = ""
        for name in [name for name in made if name not in self._left_out]:
            if found := matching.why_not_reproduced(self._recorded[name], made[name]):
                self._left_out[name] = found[0]
                example = example or f"For one thing, {found[0]}: {found[1]}."
        if self._left_out.keys() >= self._recorded.keys():
            advice = [example, "Take clocks and random ids out of it, or if its code has changed, record it again."]
            if any(record.results for record in self._records.values()) and not self._conditions.live_tools:
                advice.append("If it needs the side effects of its tools, pass --live-tools.")
            why = " ".join(advice) if example else last_words or "It was given no standard input: does it read any?"
            raise InputError(f"Run again unchanged, the program reproduced no task. {why}")

    def _sampled(self, made: _Traces, names: Iterable[str]) -> _Withheld:
        steady = matching.steady_steps(self._sent_again)
        return {n: keys for n in names if (keys := matching.sampled_requests(self._recorded[n], made[n], steady))}

    def _learn(self, arm: Arm, made: _Traces) -> None:
        for name, trace in made.items():
            if arm.change == "again":
                self._sent_again.append((self._recorded[name], trace))
            else:
                self._records[name].add(trace)
