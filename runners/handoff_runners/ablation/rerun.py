"""The two ways to run a recorded run again. Each has the traced code follow the same `Instructions`."""

import subprocess
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import handoff_trace as ht
from handoff_runners.ablation.control import CONTROL
from handoff_runners.ablation.parent import RecordedRun
from handoff_runners.ablation.record import replies_in
from handoff_runners.errors import Halt, NotRecorded
from handoff_runners.harness import Job, Observer, Variation, check_job, run_job
from handoff_runners.models.choice import ModelChoice
from handoff_runners.models.replay import Replay
from handoff_runners.models.replay_file import read_lines
from handoff_runners.models.source import Source
from handoff_tasks import Task
from handoff_trace.errors import HandoffTraceError, InputError, ServiceError
from handoff_trace.providers.api import Recorded
from handoff_trace.record.intervention import intervening
from handoff_trace.record.process import ProcessRun
from handoff_trace.record.recorder import recorder_for
from handoff_trace.record.scope import Scope, current
from handoff_trace.results.ablation import Arm
from handoff_trace.results.ablation.sentences import title_of
from handoff_trace.results.usage import Usage
from handoff_trace.runtime.commands import Command, environment_for
from handoff_trace.runtime.interventions.following import Following
from handoff_trace.runtime.interventions.instructions import Instructions
from handoff_trace.runtime.interventions.log import ExperimentLog
from handoff_trace.spans import keys

_CLIENTS = ("ollama", "openai", "anthropic", "httpx")
_POLL_S, _GRACE_S = 0.2, 5.0
_LAST_OUTPUT = 1500


class CallLimit(Halt, InputError):
    """The experiment has sent as many requests as it may."""


class Untestable(InputError):
    """This arm measures nothing. The others may."""


@dataclass(frozen=True, slots=True)
class ArmRun:
    """One running of one arm."""

    arm: Arm
    settings: Mapping[str, Any]
    instructions: Instructions
    # A private folder, which holds the instructions' log.
    folder: Path
    observer: Observer
    # Given the run's id as it starts.
    started: Callable[[str], object]
    # Called before the run ends, with what the program last said if it failed. Returns more settings to keep.
    conclude: Callable[[str], Mapping[str, Any]]


class Rerun(ABC):
    # Its new replies come from a recording, and cost nothing.
    replayed: bool

    def prepare(self) -> None:  # noqa: B027
        """Raise for whatever would fail every new call."""

    @abstractmethod
    def run(self, arm_run: ArmRun) -> None: ...


def rerun_of(parent: RecordedRun, store: Path, live: Source | None, options: Mapping[str, Any]) -> Rerun:
    """With no `live` source, new requests are answered from the replay file that the run used."""
    path = Path(parent.replay or "")
    # A line that does not name its request cannot answer a new one.
    lines = [line for line in read_lines(path) if line.request or line.prompt] if not live and path.is_file() else []
    if isinstance(parent.origin, Job):
        return PipelineRerun(parent, parent.origin, live or Replay(lines, "The recording"), options)
    return ProgramRerun(parent, parent.origin, store, None if live else replies_in(lines))


class ProgramRerun(Rerun):
    """Starts the recorded command in its folder, with the caller's present variables."""

    def __init__(
        self, parent: RecordedRun, command: Command, store: Path, replay: Mapping[str, Recorded] | None = None
    ) -> None:
        """With `replay`, those replies stand in for the model."""
        self._info, self._command, self._store, self._replay = parent.info, command, store, replay
        self.replayed = replay is not None

    def run(self, arm_run: ArmRun) -> None:
        recorder, name = recorder_for(self._store), f"{self._info.name}/{arm_run.arm.name}"
        recorder.run_attributes = {
            keys.RUN_PARENT: self._info.id,
            keys.RUN_PIPELINE: self._info.pipeline,
            keys.RUN_REPLAYED: self.replayed or None,
            keys.RUN_SETTINGS: arm_run.settings,
        }
        run = ProcessRun(recorder, name)
        arm_run.started(run.run_id)
        arm_run.observer.started(run.run_id, title_of(arm_run.arm), len(arm_run.instructions.traces))
        try:
            last_words = self._run_program(run, arm_run)
            recorder.run_attributes[keys.RUN_SETTINGS] = {**arm_run.settings, **arm_run.conclude(last_words)}
        except BaseException as error:
            run.end(error)
            raise
        else:
            run.end()
        finally:
            recorder.run_attributes = {}

    def _run_program(self, run: ProcessRun, arm_run: ArmRun) -> str:
        """Its exit status fails nothing: pytest's is 1 whenever a test is still wrong."""
        instructions, output = arm_run.folder / "instructions", arm_run.folder / "output"
        replace(arm_run.instructions, replay=self._replay).save(instructions)
        environment = environment_for(run, instructions) | {"PWD": self._command.folder}
        with output.open("wb") as sink:
            try:
                process = subprocess.Popen(
                    self._command.words,
                    cwd=self._command.folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=sink,
                    stderr=sink,
                )
            except OSError as error:
                how = f"`handoff-trace ablate {self._info.id} -- COMMAND`"
                raise InputError(f"Cannot run the program: {error.filename}: {error.strerror}. Try {how}.") from None
        try:
            self._watch(process, arm_run)
        finally:
            _stop(process)
        said = output.read_bytes()[-_LAST_OUTPUT:].decode(errors="replace").strip()
        if process.returncode < 0:
            raise ServiceError(f"The program was killed by signal {-process.returncode}. {said}")
        return f"It exited with status {process.returncode}, and last said:\n{said}" if process.returncode else ""

    def _watch(self, process: "subprocess.Popen[bytes]", arm_run: ArmRun) -> None:
        log, shown, running = ExperimentLog(arm_run.folder), 0, True
        while running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_S)
            running = process.returncode is None
            if log.reported("refused"):
                raise NotRecorded if self.replayed else CallLimit
            begun = list(log.reported("met").values())
            for name in begun[shown : len(begun) - running]:
                arm_run.observer.finished(Task(name, ""), None)
                shown += 1


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(_GRACE_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class PipelineRerun(Rerun):
    """Calls the pipeline's function in this process, as `run` did."""

    def __init__(self, parent: RecordedRun, job: Job, source: Source, options: Mapping[str, Any]) -> None:
        """`options` are further model options, which must not bear on the replies."""
        self._parent, self._source, self.replayed = parent, source, source.replayed
        choice = self._same_models(replace(job.choice, options={**job.choice.options, **options}))
        self._job = replace(job, choice=choice, parent=parent.info.id, replay=job.replay if source.replayed else None)

    def prepare(self) -> None:
        check_job(self._job, self._source)

    def run(self, arm_run: ArmRun) -> None:
        job = replace(self._job, name=f"{self._parent.info.name}/{arm_run.arm.name}", notes=arm_run.settings)
        if arm_run.arm.change == "control":
            job = self._as_control(job)
        attempts = [(trace.task or "", trace.repeat) for trace in self._parent.traces]
        try:
            with intervening(Following(arm_run.instructions)):
                run_job(job, self._source, arm_run.observer, _Varying(arm_run, job, attempts))
        except HandoffTraceError:
            raise
        except Exception as error:
            raise ServiceError(f"The pipeline's model client failed with {type(error).__name__}: {error}") from error

    def _as_control(self, job: Job) -> Job:
        spent: dict[str | None, list[int]] = {}
        for trace in self._parent.traces:
            spent.setdefault(trace.task, []).append(Usage.of(trace.calls).tokens or 0)
        tasks = [replace(task, extra={"tokens": fmean(spent[task.id])}) for task in job.tasks]
        choice = replace(job.choice, model=job.choice.model or self._usual_model(), step_models={})
        job = replace(job, pipeline=CONTROL, tasks=tasks, options={}, choice=choice)
        try:
            check_job(job, self._source)
        except ServiceError as error:
            raise Untestable(f"The control agent needs the run's model. {error}") from None
        return job

    def _usual_model(self) -> str | None:
        models = Counter(call.model for trace in self._parent.traces for call in trace.calls)
        return next((model for model, _ in models.most_common() if model), None)

    def _same_models(self, choice: ModelChoice) -> ModelChoice:
        """Each step keeps the model that it had, even where a recording chose it."""
        if not self._parent.info.replayed:
            return choice
        had = {s.name: call.model for t in self._parent.traces for s in t.steps for call in t.calls_of(s) if call.model}
        usual = choice.model or self._usual_model()
        if usual is None and not self.replayed:
            raise InputError("The recording does not name its model, so no live model can stand in for it.")
        others = {step: model for step, model in had.items() if model != usual}
        return replace(choice, model=usual if self._parent.is_built_in else choice.model, step_models=others)


class _Varying(Variation):
    def __init__(self, arm_run: ArmRun, job: Job, attempts: list[tuple[str, int]]) -> None:
        self._arm_run, self._job, self._attempts = arm_run, job, attempts

    def started(self, run_id: str) -> None:
        self._arm_run.started(run_id)

    def attempts(self, job: Job) -> list[tuple[Task, int]]:
        tasks = {task.id: task for task in job.tasks}
        return [(tasks[task], repeat) for task, repeat in self._attempts]

    @contextmanager
    def around(self, task: Task, repeat: int) -> Iterator[None]:
        arm = self._arm_run.arm
        if arm.change == "blank" and arm.key:
            ht.accept(key=arm.key, reason="blanked by the ablation")
        try:
            yield
        finally:
            if ExperimentLog(self._arm_run.folder).reported("refused"):
                raise CallLimit

    def ends_run(self, error: Exception) -> bool:
        """A model that does not answer says nothing about the change, and must not count against it."""
        from_client = type(error).__module__.partition(".")[0] in _CLIENTS
        return from_client or isinstance(error, Halt | ServiceError | NotRecorded | ConnectionError)

    def ending(self) -> None:
        settings = {**self._job.settings, **self._arm_run.conclude("")}
        if isinstance(run := current(), Scope):
            run.set({keys.RUN_SETTINGS: settings})
