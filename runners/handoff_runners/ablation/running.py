"""Running an experiment's arms, one after another."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from handoff_runners.ablation import matching
from handoff_runners.ablation.experiment import Experiment
from handoff_runners.ablation.plan import PlannedArm, Untested
from handoff_runners.ablation.record import TraceRecord
from handoff_runners.ablation.rerun import CallLimit, Rerun, Untestable
from handoff_runners.ablation.undoing import source_of
from handoff_runners.errors import NotRecorded
from handoff_runners.grading import graded, store_grades
from handoff_runners.harness import Job, Observer
from handoff_trace.errors import InputError
from handoff_trace.model.trace import Trace
from handoff_trace.record.process import ProcessRun
from handoff_trace.record.recorder import recorder_for
from handoff_trace.results.ablation import MARGIN, Arm, arm_of
from handoff_trace.results.ablation.arm import UNCHANGED
from handoff_trace.results.ablation.pairing import Pairing, Repetition
from handoff_trace.results.ablation.sentences import title_of
from handoff_trace.runtime.interventions.instructions import Edits, Instructions, KnownTrace
from handoff_trace.runtime.interventions.log import STOPS, ExperimentLog, Report
from handoff_trace.runtime.interventions.noise import Leaves
from handoff_trace.spans import keys
from handoff_trace.store.removal import remove_runs

_NEW_PROMPT = "A recording cannot answer a new prompt. Pass --live to send those to the model that was recorded."
_NEVER_MADE = "The change could not be made on any task: the program no longer runs as it was traced."
# By recorded trace id, the requests that are not to be answered from the record.
_Withheld = Mapping[str, set[Leaves]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Conditions:
    margin: float = MARGIN
    most_calls: int | None = None


@dataclass(frozen=True, slots=True)
class _Made:
    """What one running of an arm gave, by recorded trace id."""

    traces: Mapping[str, Trace]
    stops: Mapping[str, Report]
    log: ExperimentLog
    last_words: str


class ExperimentRunner:
    def __init__(self, experiment: Experiment, rerun: Rerun, observer: Observer, conditions: Conditions) -> None:
        self._experiment, self._rerun, self._observer, self._conditions = experiment, rerun, observer, conditions
        self._parent = parent = experiment.parent
        self._results = experiment.results
        self._recorded = {name: each.trace for name, each in parent.analyses.items()}
        self._records = {
            name: TraceRecord(trace, {call.id for call in trace.calls if parent.holder_of(trace, call)})
            for name, trace in self._recorded.items()
        }
        # By recorded trace id, why a task is left out of every arm.
        self._left_out = dict(parent.left_out)
        # The recorded words that differ from run to run.
        self._varying: set[str] = set()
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
        arm, info, recorder = planned.arm, self._parent.info, recorder_for(self._results.store.folder)
        origin = self._rerun.origin_of(arm)
        settings = arm.settings(self._conditions.margin) | (origin.settings if isinstance(origin, Job) else {})
        settings["allowed"] = sorted(self._parent.allowed_by_user)
        # A program may set OTEL_SDK_DISABLED to silence its framework, as it did under `exec`.
        recorder.insists = True
        recorder.run_attributes = {
            keys.RUN_PARENT: info.id,
            keys.RUN_PIPELINE: origin.pipeline.name if isinstance(origin, Job) else info.pipeline,
            keys.RUN_REPLAYED: self._rerun.replayed or None,
            keys.RUN_SETTINGS: settings,
        }
        run = ProcessRun(recorder, f"{info.name}/{arm.name}")
        if arm.change == "blank" and arm.key:
            run.accepted.append({keys.KEY: arm.key, keys.ACCEPT_REASON: "blanked by the ablation"})
        with tempfile.TemporaryDirectory(prefix="handoff-trace-") as folder:
            log, instructions = ExperimentLog(Path(folder)), self._instructions(planned, withheld, Path(folder))
            self._observer.started(run.run_id, title_of(arm), len(instructions.traces))
            try:
                made = self._collect(arm, run.run_id, log, self._rerun.run(origin, run, instructions, self._observer))
                pairing = self._paired(planned, made)
                again = self._to_send_again(planned, made, pairing)
                recorder.run_attributes[keys.RUN_SETTINGS] = settings | replace(pairing, sampled=bool(again)).settings()
            except BaseException as error:
                run.end(error)
                raise self._explained(error, run.run_id) from None
            else:
                run.end()
            finally:
                recorder.run_attributes = {}
                self.new_calls += log.requests
        earlier = self._experiment.earlier
        self._abandoned += [run.id for run in earlier if arm_of(run).name == arm.name and run.status != "running"]
        return again

    def _explained(self, error: BaseException, run_id: str) -> BaseException:
        if isinstance(error, NotRecorded | Untestable):
            self._abandoned.append(run_id)
            return Untestable(_NEW_PROMPT if isinstance(error, NotRecorded) else str(error))
        if isinstance(error, CallLimit):
            most = self._conditions.most_calls
            return CallLimit(f"Stopped at the limit on new calls, {most:,}. Raise it with --max-calls.")
        return error

    def _instructions(self, planned: PlannedArm, withheld: _Withheld, log: Path) -> Instructions:
        parent, most = self._parent, self._conditions.most_calls
        # The harness runs only the tasks that it is given, and a program all of its own.
        names = [name for name in self._recorded if not (isinstance(parent.origin, Job) and name in parent.left_out)]
        edits, lifts = planned.edits(name for name in names if name not in self._left_out), planned.lifts
        traces = (
            KnownTrace(
                id=name,
                task=(record := self._records[name]).trace.task,
                signs=record.signs,
                source=source_of(record.trace),
                calls=record.calls,
                replies=record.replies | {key: [] for key in withheld.get(name, ())},
                results=record.results(lifts),
                edits=edits.get(name, Edits()),
                is_left_out=name in self._left_out,
            )
            for name in names
        )
        return Instructions(
            inputs={task.id: task.input for task in parent.tasks.values()},
            log=log,
            traces=tuple(traces),
            lifts=lifts,
            varying=None if planned.arm == UNCHANGED else frozenset(self._varying),
            allowed=parent.allowed,
            safe_tools=parent.reach.safe_tools,
            sees_tools=parent.reach.sees_tools,
            most_calls=None if most is None else most - self.new_calls,
            answering=frozenset(step.name for trace in parent.traces for step in trace.steps if step.scores),
            run_name=parent.info.name,
        )

    def _collect(self, arm: Arm, run_id: str, log: ExperimentLog, last_words: str) -> _Made:
        """Read the arm's traces, learn their replies, and grade those that `exec` graded."""
        parent, recorder = self._parent, recorder_for(self._results.store.folder)
        runs = self._results.of_recording(recorder.journal.recording_id)
        traces = [trace for run in runs if run.id == run_id for trace in self._results.traces(run)]
        self.reused_calls += sum(call.served == "reuse" for trace in traces for call in trace.calls)
        made = matching.match_traces(self._recorded, traces, {each.trace_id: each.name for each in log.reported("met")})
        self._learn(arm, made)
        self._varying |= {report.name for report in log.reported("noise")}
        first_stops = {report.trace_id: report for report in reversed(log.reported(*STOPS))}
        stops = {name: first_stops[trace.id] for name, trace in made.items() if trace.id in first_stops}
        # The program may make runs of its own, beside the one that is being varied.
        ours = f"{parent.info.name}/"
        self._abandoned += [r.id for r in runs if r.parent == parent.info.id and not r.name.startswith(ours)]
        for name in [] if isinstance(parent.origin, Job) else made.keys() - stops.keys() - self._left_out.keys():
            if task := parent.tasks.get(self._recorded[name].task or ""):
                grades = graded(made[name], task, parent.task_file.grader, recorder.mask, self._recorded[name].repeat)
                store_grades(recorder, [grades])
        return _Made(made, stops, log, last_words)

    def _paired(self, planned: PlannedArm, made: _Made) -> Pairing:
        compared = [name for name in self._recorded if name not in self._left_out]
        left_out = {name: "the program did not run them again" for name in compared if name not in made.traces}
        finished = {name: made.traces[name] for name in compared if name in made.traces and name not in made.stops}
        left_out |= matching.unanswered(finished, ended_early=bool(left_out))
        if planned.arm == UNCHANGED:
            for name, trace in finished.items():
                self._varying |= matching.noise_in_conduct(self._recorded[name], trace)
        routes = planned.arm.change not in ("skip", "only", "control")
        pairs = {
            name: matching.repetition(before, made.traces[name], made.stops.get(name), self._varying, routes=routes)
            for name, before in self._recorded.items()
            if name in compared and name not in left_out
        }
        if planned.arm == UNCHANGED:
            self._left_out |= left_out
            self._leave_out_irreproducible(made, pairs)
        elif planned.arm.change != "again":
            left_out |= self._not_measured(planned, made, pairs)
        left_out |= self._left_out
        held = tuple(sorted(name for name in self._parent.reach.holdable if not self._parent.allowed.has_tool(name)))
        return Pairing({name: pair for name, pair in pairs.items() if name not in left_out}, left_out, held=held)

    def _not_measured(self, planned: PlannedArm, made: _Made, pairs: Mapping[str, Repetition]) -> dict[str, str]:
        edited = {report.trace_id for report in made.log.reported("edited")}
        in_results = any(each.is_in_result for undos in planned.undos.values() for each in undos)
        is_lifted = in_results or bool(made.log.reported("lifted"))
        stuck = {
            name: f"they stop at {stop.name} before anything differs; --allow {stop.name} lets it run"
            for name, stop in made.stops.items()
            if name in pairs and not pairs[name].changes
        }
        if stuck and stuck.keys() >= pairs.keys():
            raise Untestable(f"No task could be compared: {next(iter(stuck.values()))}.")
        if planned.undos and not (edited or is_lifted):
            raise Untestable(f"{_NEVER_MADE} {made.last_words}".strip())
        missed = (
            name
            for name, undos in planned.undos.items()
            if name in pairs and made.traces[name].id not in edited and not pairs[name].changes
            if not (is_lifted and any(each.line for each in undos))
        )
        return dict.fromkeys(missed, "the change could not be made on them") | stuck | dict(planned.left_out)

    def _leave_out_irreproducible(self, made: _Made, pairs: Mapping[str, Repetition]) -> None:
        if servers := {report.name for report in made.log.reported("server")}:
            raise InputError(f"Nothing was sent. {self._experiment.asking_for(servers, ())}")
        example = ""
        for name, pair in pairs.items():
            if found := matching.why_not_reproduced(
                self._recorded[name], made.traces[name], pair, made.stops.get(name)
            ):
                self._left_out[name] = found[0]
                example = example or f"For one thing, {found[0]}: {found[1]}."
        if self._left_out.keys() >= self._recorded.keys():
            advice = [example, "If its code or its data has changed, record it again."]
            if held := [
                f"--allow {name}" for name in self._parent.reach.holdable if not self._parent.allowed.has_tool(name)
            ]:
                advice.append(f"If it needs its tools to really run, pass {' or '.join(sorted(held))}.")
            why = (
                " ".join(advice) if example else made.last_words or "It was given no standard input: does it read any?"
            )
            raise InputError(f"Run again unchanged, the program reproduced no task. {why}")

    def _to_send_again(self, planned: PlannedArm, made: _Made, pairing: Pairing) -> _Withheld:
        if not (self._experiment.sampled_calls(planned) and any(pair.changes for pair in pairing.pairs.values())):
            return {}
        steady = matching.steady_steps(self._sent_again)
        requests = {n: matching.sampled_requests(self._records[n], made.traces[n], steady) for n in pairing.pairs}
        return {name: each for name, each in requests.items() if each}

    def _learn(self, arm: Arm, made: Mapping[str, Trace]) -> None:
        for name, trace in made.items():
            if arm.change == "again":
                self._sent_again.append((self._recorded[name], trace))
            else:
                self._records[name].add(trace)
