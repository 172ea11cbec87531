"""One ablation: its arms, the calls that they will make, and running them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from handoff_runners.ablation.change import Change
from handoff_runners.ablation.control import CONTROL, MOST_CALLS
from handoff_runners.ablation.parent import Attempt, Parent, load_parent
from handoff_runners.ablation.plan import Untested, plan_ablation
from handoff_runners.ablation.targets import Target, target_of
from handoff_runners.errors import NotRecorded
from handoff_runners.harness import Job, Observer, check_job, run_job
from handoff_runners.models.choice import ModelChoice
from handoff_runners.models.replay import Replay
from handoff_runners.models.replay_file import read_lines
from handoff_runners.models.reuse import Reusing
from handoff_runners.models.source import Source
from handoff_runners.models.traced import lines_of, run_lines
from handoff_trace.errors import HandoffTraceError, InputError, ServiceError
from handoff_trace.record.intervention import intervening
from handoff_trace.results.ablation import MARGIN, Arm, arm_of, latest_arms
from handoff_trace.results.outcome import Usage
from handoff_trace.results.summary import describe
from handoff_trace.store.reader import Store, StoredRun
from handoff_trace.store.removal import remove_runs

_NEW_PROMPT = "A recording cannot answer a new prompt. Pass --live to send those to the model that was recorded."
_NEVER_APPLIED = "The change could not be made on any task: the pipeline no longer runs as it was traced."


class Experiment:
    def __init__(self, store: Store, run: StoredRun, patterns: Sequence[str] = ()) -> None:
        """Plan the arms. Nothing of the pipeline's is imported or run until `run`."""
        self._store = store
        self.parent: Parent = load_parent(store, run)
        self.plan = plan_ablation(self.parent)
        self._earlier = [other for other in store.runs() if describe(other).parent == run.id]
        finished = {name for name, info in latest_arms(map(describe, self._earlier)).items() if info.status == "ok"}
        self.chosen = self.plan.choose(patterns)
        self.pending = [arm for arm in self.chosen if arm.name not in finished]
        self.untested = list(self.plan.untested)
        # Arms that turned out to measure nothing, and unfinished ones that a finished one has replaced.
        self._abandoned: list[str] = []
        self.new_calls = self.reused_calls = 0

    @property
    def users_code(self) -> list[str]:
        """The functions from outside this package that the arms would import and call."""
        job = self.parent.job
        graders = dict.fromkeys([job.grader, *(name for task in job.tasks for name in task.graders.values())])
        own = [name for name in graders if ":" in name and not name.lower().startswith("numeric:")]
        return own if job.pipeline.built_in else [job.pipeline.target, *own]

    def calls_expected(self, arm: Arm) -> int:
        """The calls after the arm's change. Those whose prompts come out unchanged will be reused."""
        if arm.change != "control":
            return sum(target.calls_affected for target in self._targets(arm).values())
        return sum(min(len(self.parent.analyses[each].trace.calls), MOST_CALLS) for each in self._targets(arm))

    def recording(self) -> Replay:
        """The parent's replay file, as far as its lines name their requests: no other line can answer a new one."""
        path = Path(self.parent.job.replay or "")
        lines = read_lines(path) if path.is_file() else []
        return Replay((line for line in lines if line.request or line.prompt), "The recording")

    def run(
        self, source: Source, observer: Observer, margin: float = MARGIN, options: Mapping[str, Any] | None = None
    ) -> None:
        """Run the pending arms. `options` are further model options, which must not bear on the replies."""
        reusing = source if isinstance(source, Reusing) else Reusing(source)
        pipeline = self.parent.info.pipeline
        reusing.remember(line for each in self.parent.analyses.values() for line in lines_of(each.trace, pipeline))
        for run in self._earlier:
            reusing.remember(run_lines(self._store, run))
        job = replace(self.parent.job, choice=self._choice(source, options or {}), parent=self.parent.info.id)
        job = job if source.replayed else replace(job, replay=None)
        if any(map(self.calls_expected, self.pending)):
            check_job(job, reusing)
        try:
            for arm in self.pending:
                self._run_arm(arm, replace(job, notes=arm.settings(margin)), reusing, observer)
        finally:
            self.new_calls, self.reused_calls = reusing.passed_on, reusing.reused

    def remove_abandoned(self) -> None:
        """Call it once the recording has ended."""
        if self._abandoned:
            remove_runs(self._store.folder, self._abandoned)

    def _run_arm(self, arm: Arm, job: Job, source: Reusing, observer: Observer) -> None:
        job = replace(job, name=f"{self.parent.info.name}/{arm.name}")
        traces = [each.trace for each in self.parent.analyses.values()]
        answering = frozenset(step.name for trace in traces for step in trace.steps if step.scores)
        if arm.change == "control":
            job = self._as_control(job)
            try:
                check_job(job, source)
            except ServiceError as error:
                self.untested.append(Untested(arm.name, f"The control agent needs the run's model on Ollama. {error}"))
                return
        change = Change(arm, self._targets(arm), answering)
        try:
            with intervening(change):
                run_job(job, source, observer, change)
        except NotRecorded:
            reason = _NEW_PROMPT
        except HandoffTraceError:
            raise
        except Exception as error:
            raise ServiceError(f"The pipeline's model client failed with {type(error).__name__}: {error}") from error
        else:
            if not job.pipeline.built_in:
                # What its own client was sent is known only from the trace.
                source.remember(run_lines(self._store, self._store.select([change.run_id])[0]))
            if change.tasks_changed or arm.change == "control":
                earlier = [info for info in map(describe, self._earlier) if arm_of(info).name == arm.name]
                self._abandoned += [info.id for info in earlier if info.status != "running"]
                return
            reason = _NEVER_APPLIED
        self.untested.append(Untested(arm.name, reason))
        self._abandoned.append(change.run_id)

    def _targets(self, arm: Arm) -> dict[Attempt, Target]:
        if arm.change == "control":
            return {attempt: Target() for attempt in self._budgets()}
        texts = {task.id: task.input for task in self.parent.job.tasks}
        return {attempt: target_of(arm, each, texts[attempt[0]]) for attempt, each in self.parent.analyses.items()}

    def _budgets(self) -> dict[Attempt, int]:
        spent = {attempt: Usage.of(each.trace.calls).tokens for attempt, each in self.parent.analyses.items()}
        return {attempt: tokens for attempt, tokens in spent.items() if tokens}

    def _as_control(self, job: Job) -> Job:
        budgets: dict[str, list[int]] = {}
        for (task, _), tokens in self._budgets().items():
            budgets.setdefault(task, []).append(tokens)
        tasks = [replace(task, extra={"tokens": fmean(budgets[task.id])}) for task in job.tasks if task.id in budgets]
        choice = replace(job.choice, model=job.choice.model or self._usual_model(), step_models={})
        return replace(job, pipeline=CONTROL, tasks=tasks, options={}, choice=choice)

    def _usual_model(self) -> str | None:
        models = Counter(call.model for each in self.parent.analyses.values() for call in each.trace.calls)
        return next((model for model, _ in models.most_common() if model), None)

    def _choice(self, source: Source, options: Mapping[str, Any]) -> ModelChoice:
        """Each step keeps the model that it had, even where a recording chose it."""
        choice = replace(self.parent.job.choice, options={**self.parent.job.choice.options, **options})
        if not self.parent.info.replayed:
            return choice
        traces = [each.trace for each in self.parent.analyses.values()]
        had = {step.name: call.model for t in traces for step in t.steps for call in t.calls_of(step) if call.model}
        usual = choice.model or self._usual_model()
        if usual is None and not source.replayed:
            raise InputError("The recording does not name its model, so no live model can stand in for it.")
        others = {step: model for step, model in had.items() if model != usual}
        return replace(choice, model=usual if self.parent.job.pipeline.built_in else choice.model, step_models=others)
