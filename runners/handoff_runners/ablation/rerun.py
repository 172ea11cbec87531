"""Running a recorded run again, in a process that follows `Instructions`.

A program gets its recorded command. A pipeline that `run` called is called by `handoff_runners.ablation.job_process`.
"""

import pickle
import subprocess
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from handoff_runners.ablation.control import as_control
from handoff_runners.ablation.parent import RecordedRun
from handoff_runners.errors import Halt, NotRecorded
from handoff_runners.harness import Job, Observer, check_models
from handoff_runners.models.choice import ModelChoice
from handoff_runners.models.replay_file import ReplayFile, read_lines
from handoff_runners.models.source import Source
from handoff_tasks import Task
from handoff_trace.errors import InputError, ServiceError
from handoff_trace.record.process import ProcessRun
from handoff_trace.results.ablation import Arm
from handoff_trace.runtime.commands import Command, recording_environment
from handoff_trace.runtime.interventions.instructions import Instructions
from handoff_trace.runtime.interventions.log import ExperimentLog

_POLL_S, _GRACE_S = 0.1, 5.0
_LAST_OUTPUT = 1500


class CallLimit(Halt, InputError):
    """The experiment has sent as many requests as it may."""


class Untestable(InputError):
    """This arm measures nothing. The others may."""


class Rerun:
    def __init__(self, parent: RecordedRun, live: Source | None, options: Mapping[str, Any]) -> None:
        """With no `live` source, new requests are answered from the replay file that the run used.

        `options` are further model options, which must not bear on the replies.
        """
        path = Path(parent.replay or "")
        lines = read_lines(path) if not live and path.is_file() else []
        # A line that does not name its request cannot answer a new one.
        self._source = live or ReplayFile([line for line in lines if not line.is_loose], "The recording")
        self._parent, self._origin, self.replayed = parent, parent.origin, live is None
        if isinstance(job := parent.origin, Job):
            self._origin = replace(
                job,
                name=parent.info.name,
                choice=self._same_models(replace(job.choice, options={**job.choice.options, **options})),
                replay=None if live else job.replay,
                attempts=[(trace.task or "", trace.repeat) for trace in parent.traces],
            )

    def prepare(self) -> None:
        """Raise for whatever would fail every new call."""
        if isinstance(self._origin, Job):
            check_models(self._origin, self._source)

    def origin_of(self, arm: Arm) -> Job | Command:
        if not isinstance(self._origin, Job) or arm.change != "control":
            return self._origin
        job = as_control(self._origin, self._parent.traces, self._origin.choice.model or self._usual_model())
        try:
            check_models(job, self._source)
        except ServiceError as error:
            raise Untestable(f"The control agent needs the run's model. {error}") from None
        return job

    def run(self, origin: Job | Command, run: ProcessRun, instructions: Instructions, observer: Observer) -> str:
        """Returns what the program last said, if it failed. That fails nothing: pytest does while a test is wrong."""
        folder = instructions.log
        assert folder
        replace(instructions, replay=self._source.replay).save(folder / "instructions")
        if isinstance(origin, Job):
            # A fresh pipeline, without the function that it has loaded.
            job = replace(origin, pipeline=replace(origin.pipeline))
            (folder / "job").write_bytes(pickle.dumps((job, self._source)))
            words = (sys.executable, "-P", "-m", f"{__package__}.job_process", str(folder))
            origin = Command(words, str(Path.cwd()))
        with (
            recording_environment(run, origin, folder / "instructions") as environment,
            (folder / "output").open("wb") as sink,
        ):
            environment["PWD"] = origin.folder
            try:
                process = subprocess.Popen(
                    origin.words, cwd=origin.folder, env=environment, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink
                )
            except OSError as error:
                how = f"`handoff-trace ablate {self._parent.info.id} -- COMMAND`"
                raise InputError(f"Cannot run the program: {error.filename}: {error.strerror}. Try {how}.") from None
            try:
                self._watch(process, ExperimentLog(folder), observer)
            finally:
                _stop(process)
        said = (folder / "output").read_bytes()[-_LAST_OUTPUT:].decode(errors="replace").strip()
        if process.returncode < 0:
            raise ServiceError(f"The program was killed by signal {-process.returncode}. {said}")
        return f"It exited with status {process.returncode}, and last said:\n{said}" if process.returncode else ""

    def _watch(self, process: "subprocess.Popen[bytes]", log: ExperimentLog, observer: Observer) -> None:
        shown, running = 0, True
        while running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_S)
            running = process.returncode is None
            if log.reported("refused"):
                raise NotRecorded if self.replayed else CallLimit
            log.answer_questions(observer.approve)
            begun = log.reported("met")
            for report in begun[shown : len(begun) - running]:
                observer.finished(Task(report.name, ""), None)
                shown += 1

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


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(_GRACE_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
