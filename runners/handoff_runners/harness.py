"""Running a pipeline over tasks, as one graded run."""

import asyncio
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import handoff_trace as ht
from handoff_runners.errors import ApprovalNeeded, Halt
from handoff_runners.grading import TaskFile, scores_of
from handoff_runners.models.asking import Caller, calling
from handoff_runners.models.choice import ModelChoice
from handoff_runners.models.source import Source
from handoff_runners.pipeline import Pipeline
from handoff_tasks import Grader, Task, check_tasks, get_grader, grade, parse_answer
from handoff_trace import integrations
from handoff_trace.errors import ServiceError
from handoff_trace.model.answer import last_message
from handoff_trace.record.intervention import in_force, intervening
from handoff_trace.record.recorder import end_recordings, recorder_for
from handoff_trace.record.snapshot import snapshot
from handoff_trace.runtime.interventions.answering import Answering
from handoff_trace.runtime.interventions.instructions import Instructions

_SERVICE_FAILURES_IN_A_ROW = 3
# Asked for beside a lone field, it stops bare text from being taken as that field's answer.
_NO_SUCH_FIELD = "no such field"
_folder: ContextVar[Path | None] = ContextVar("handoff_runners.store", default=None)


@dataclass(frozen=True, kw_only=True)
class Job:
    """Everything that decides a run, apart from where its replies come from."""

    pipeline: Pipeline
    tasks: Sequence[Task]
    task_file: TaskFile = field(default_factory=TaskFile)
    choice: ModelChoice = field(default_factory=ModelChoice)
    options: Mapping[str, Any] = field(default_factory=dict)
    repeats: int = 1
    replay: str | None = None
    # Its model is on an OpenAI-compatible server. The address is not kept: that of a trace is never used.
    hosted: bool = False
    name: str | None = None
    # Each task's id and repeat, where only some are to run.
    attempts: Sequence[tuple[str, int]] = ()

    @property
    def run_name(self) -> str:
        return self.name or self.pipeline.name

    @property
    def settings(self) -> dict[str, Any]:
        """What it takes to run the job again."""
        given = {
            **self.task_file.settings,
            "repeats": self.repeats,
            "model": self.choice.model,
            "step_models": self.choice.step_models,
            "model_options": self.choice.options,
            "options": self.options,
            "replay": self.replay,
            "hosted": self.hosted,
        }
        return {key: value for key, value in given.items() if value}


class Observer:
    """Whoever watches a run. This one shows nothing and can approve nothing."""

    def started(self, run_id: str, name: str, total: int) -> None:
        pass

    def finished(self, task: Task, error: Exception | None) -> None:
        pass

    def approve(self, question: str) -> bool:
        raise ApprovalNeeded("The pipeline asks for approval. Run it in a terminal, or pass --yes.")


@dataclass(frozen=True, slots=True)
class Ran:
    run_id: str
    attempts: int
    failures: tuple[Exception, ...]


@contextmanager
def recording(folder: Path, otlp: str | None = None) -> Iterator[None]:
    """The runs made inside the block are one recording in this store."""
    recorder = recorder_for(folder)
    if otlp:
        from handoff_trace.otlp.live import forward

        forward(recorder, otlp)
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)
        end_recordings()


def check_job(job: Job) -> None:
    """Raise for whatever would fail every task, before anything is recorded."""
    integrations.install()
    with redirect_stdout(sys.stderr):
        _ = job.pipeline.parameters
    check_tasks(job.tasks, job.task_file.grader)


def check_models(job: Job, source: Source) -> None:
    # A user's pipeline may have a client of its own, and no use for this source.
    if job.pipeline.built_in:
        models = {job.choice.model or source.default_model(), *job.choice.step_models.values()}
        source.prepare({model for model in models if model})


def run_job(job: Job, source: Source, observer: Observer | None = None) -> Ran:
    """Record the job as one run. A failed task counts as wrong, and the run goes on."""
    observer = observer or Observer()
    integrations.install()
    tasks = {task.id: task for task in job.tasks}
    attempts = job.attempts or [(task, repeat) for repeat in range(job.repeats) for task in tasks]
    failures, in_a_row = [], 0
    run = ht.run(
        job.run_name,
        pipeline=job.pipeline.name,
        # Otherwise the calls themselves say which models were used.
        model=job.choice.model or source.default_model()
        if job.pipeline.built_in and not job.choice.step_models
        else None,
        replayed=bool(source.replay),
        settings=job.settings,
        store=_folder.get(),
    )
    with ExitStack() as stack:
        # An experiment's own instructions hold the replay file, behind the record.
        if source.replay and not ((given := in_force()) and given.is_experiment):
            source.replay.start_run(job.pipeline.name)
            stack.enter_context(intervening(Answering(Instructions(replay=source.replay))))
        stack.enter_context(run)
        observer.started(run.id, job.run_name, len(attempts))
        # Only now, since a progress bar may just have replaced standard error in order to stay below what is printed.
        stack.enter_context(redirect_stdout(sys.stderr))
        # One event loop serves every task, since an async client is tied to the loop that first used it.
        attempt = _TaskRunner(job, source, observer, stack.enter_context(closing(asyncio.Runner())))
        for name, repeat in attempts:
            try:
                attempt(tasks[name], repeat)
            except Halt:
                raise
            except Exception as error:
                failures.append(error)
                observer.finished(tasks[name], error)
                in_a_row = in_a_row + 1 if isinstance(error, ServiceError) else 0
                if in_a_row == _SERVICE_FAILURES_IN_A_ROW:
                    raise ServiceError(f"Stopped after {in_a_row} tasks in a row failed. {error}") from None
            else:
                in_a_row = 0
                observer.finished(tasks[name], None)
    return Ran(run.id, len(attempts), tuple(failures))


class _TaskRunner:
    def __init__(self, job: Job, source: Source, observer: Observer, loop: asyncio.Runner):
        self._job, self._source, self._observer, self._loop = job, source, observer, loop
        self._grader: Grader = get_grader(job.task_file.grader)
        self._usual_fields = tuple(dict.fromkeys(name for task in job.tasks for name in task.expected)) or ("answer",)

    def __call__(self, task: Task, repeat: int) -> None:
        job = self._job
        provided = {
            "fields": tuple(task.expected) or self._usual_fields,
            "extra": task.extra,
            "seed": job.choice.seed(repeat),
            "approve": self._observer.approve,
        } | self._model()
        grading = self._steps(task)
        with ht.task(task.id, input=task.input, expected=task.expected, repeat=repeat, grade=grading) as trace:
            try:
                with calling(Caller(self._source, job.choice, job.pipeline.name, task.id, repeat)):
                    answer = trace.output(job.pipeline.call(task.input, provided, job.options, self._loop))
            except (SystemExit, asyncio.CancelledError) as error:
                raise RuntimeError(f"the pipeline ended with {error!r}") from error
            for score in scores_of(grade(task, _unwrapped(answer, task), self._grader)):
                ht.score(score.name, score.value, answer=score.answer, explanation=score.explanation, flags=score.flags)

    def _model(self) -> dict[str, str | None]:
        """With no --model, a pipeline's own default stands."""
        parameter = self._job.pipeline.parameters.get("model")
        if self._job.choice.model or (parameter and parameter.default is parameter.empty):
            return {"model": self._job.choice.model or self._source.default_model()}
        return {}

    def _steps(self, task: Task) -> Callable[[str, Any], Iterator[ht.Score]]:
        # The built-in pipelines always name their fields, so their bare text is a plan or a note.
        named = (*task.expected, _NO_SUCH_FIELD)
        fields = named if self._job.pipeline.built_in else tuple(task.expected)

        def grade_step(name: str, output: Any) -> Iterator[ht.Score]:
            answer = _unwrapped(output, task)
            given = parse_answer(answer, fields).fields if task.expected else {}
            if isinstance(answer, Mapping) and not self._job.pipeline.built_in:
                # A state may have a key for a field that a later step fills in, and lack the other fields.
                given = {name: text for name, text in parse_answer(answer, named).fields.items() if text}
                yield from (score for score in scores_of(grade(task, answer, self._grader)) if score.name in given)
            elif given:
                yield from scores_of(grade(task, answer, self._grader))

        return grade_step


def _unwrapped(output: object, task: Task) -> object:
    """A graph's node returns a state update, with the model's JSON text under a key or as its last message."""
    named = (*task.expected, _NO_SUCH_FIELD)
    if not isinstance(output, Mapping) or not task.expected or parse_answer(output, named).fields:
        return output
    texts = [value for value in output.values() if isinstance(value, str) and value != task.input]
    answer = next((text for text in reversed(texts) if parse_answer(text, named).fields), None)
    return answer or last_message(snapshot(output.get("messages"))) or output
