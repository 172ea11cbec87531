"""Grading the traces of a program that knows nothing of its tasks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from handoff_tasks import Grade, Task, bundled_sets, grade, load_tasks
from handoff_trace.model.answer import answer_of, input_of
from handoff_trace.model.payloads import as_text, texts
from handoff_trace.model.trace import Node, Trace
from handoff_trace.record.ids import SpanIds
from handoff_trace.record.privacy.spans import SpanMasker
from handoff_trace.record.recorder import Recorder
from handoff_trace.record.recording import Recording
from handoff_trace.record.scope import Scope
from handoff_trace.results.reader import Results
from handoff_trace.runtime.interventions.inputs import TaskInputs
from handoff_trace.spans import keys
from handoff_trace.spans.score import Score
from handoff_trace.store.reader import Store


class TaskFile(BaseModel, frozen=True):
    """Where a run's tasks came from and how they were graded, as it is kept with the run."""

    tasks: str | None = None
    grader: str = "keyword"
    input_column: str | None = None
    expected_columns: tuple[str, ...] = ()
    id_column: str | None = None

    @classmethod
    def stored(cls, settings: Mapping[str, Any]) -> "TaskFile":
        try:
            return cls.model_validate(settings)
        except ValidationError:
            return cls()

    @property
    def settings(self) -> dict[str, Any]:
        """With a name for the file that holds from any folder."""
        lasting = self.tasks if self.tasks is None or self.is_bundled else str(Path(self.tasks).absolute())
        return {name: value for name, value in (self.model_dump(mode="json") | {"tasks": lasting}).items() if value}

    @property
    def is_bundled(self) -> bool:
        return self.tasks in bundled_sets() and not Path(self.tasks or "").is_file()

    def load(self) -> list[Task]:
        columns = self.model_dump(exclude={"tasks", "grader"})
        return load_tasks(self.tasks, **columns) if self.tasks else []


@dataclass(frozen=True, slots=True)
class Graded:
    """One trace's task and grades."""

    run_id: str
    trace_id: str
    root_id: str
    time_ns: int
    task: Task
    repeat: int
    scores: tuple[Score, ...]


@dataclass(slots=True)
class Matches:
    graded: list[Graded] = field(default_factory=list)
    # The ids of the tasks that no trace holds, and of the traces that hold no task.
    unrun: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    # Traces of a task whose answer a later trace gives.
    superseded: int = 0


def grade_recording(recorder: Recorder, tasks: Sequence[Task], grader: str) -> Matches:
    """Grade what has been recorded so far, and add the grades to it."""
    results = Results(Store(recorder.journal.folder))
    runs = results.of_recording(recorder.journal.recording_id)
    matches = match_tasks((trace for run in runs for trace in results.traces(run)), tasks, grader, recorder.mask)
    store_grades(recorder, matches.graded)
    return matches


def match_tasks(traces: Iterable[Trace], tasks: Sequence[Task], grader: str, masker: SpanMasker) -> Matches:
    """Grade each trace's answer against the task whose input it holds.

    Traces of one task are its repeats if they began alike. Otherwise they are its stages, and the last has the answer.
    """
    by_id, inputs, matches = {task.id: task for task in tasks}, TaskInputs({t.id: t.input for t in tasks}), Matches()
    found: dict[str, list[tuple[tuple[str, str], str, Graded]]] = {}
    conversations: dict[str | None, str] = {}
    hints = " ".join(task.input for task in tasks if not task.input.isascii())
    for trace in traces:
        candidates = (
            [trace.task] if trace.task in by_id else _tasks_in(trace, inputs, partial(masker.unmasked, hints=hints))
        )
        # A graph that is resumed holds its input only in an earlier trace.
        task = _next_of(candidates, by_id, found) if candidates else conversations.get(trace.conversation)
        if task is None:
            matches.unmatched.append(trace.id)
            continue
        attempt = trace.id if candidates else found[task][-1][1]
        found.setdefault(task, []).append(
            ((trace.run_id, trace.root.name), attempt, graded(trace, by_id[task], grader, masker))
        )
        if trace.conversation:
            conversations[trace.conversation] = task
    for stages in found.values():
        last_in_run = {run: name for (run, name), _, _ in stages}
        attempts = {attempt: each for (run, name), attempt, each in stages if name == last_in_run[run]}
        for place, each in enumerate(kept := list(attempts.values())):
            matches.graded.append(replace(each, repeat=sum(other.run_id == each.run_id for other in kept[:place])))
        matches.superseded += len(stages) - len(attempts)
    matches.unrun = [task for task in by_id if task not in found]
    return matches


def graded(trace: Trace, task: Task, grader: str, masker: SpanMasker, repeat: int = 0) -> Graded:
    """An answer is graded as the program gave it, and not as it is stored. `masker` is that of its recording."""
    last, answer = last_work(trace), answer_of(trace, task.expected)
    scores: Iterable[Score] = ()
    if last.status == "ok":
        value, secrets = answer.value if answer else "", dict[str, str]()
        value = masker.unmasked(value, " ".join([task.input, *chain(*task.expected.values())]), secrets)
        scores = (_masked(score, secrets) for score in scores_of(grade(task, value, grader)))
    return Graded(trace.run_id, trace.id, last.id, last.end_ns or last.start_ns, task, repeat, tuple(scores))


def _masked(score: Score, secrets: Mapping[str, str]) -> Score:
    for secret, mask in secrets.items():
        answer, why = (text and text.replace(secret, mask) for text in (score.answer, score.explanation))
        score = replace(score, answer=answer, explanation=why)
    return score


def last_work(trace: Trace) -> Node:
    """The root; or, of several spans that nothing encloses, the last. Its status is the trace's."""
    return next((node for node in reversed(trace.roots) if not _is_remark(node)), trace.root)


def is_graded_by_us(trace: Trace) -> bool:
    return any(_is_remark(node) and keys.TASK_ID in node.span.attributes for node in trace.nodes)


def store_grades(recorder: Recorder, grades: Iterable[Graded]) -> None:
    """Add a remark to each trace, which names its task and holds its grades."""
    for each in grades:
        ids = SpanIds(int(each.trace_id, 16), int(each.root_id, 16))
        root = Scope.remote("task", each.task.id, ids, Recording(recorder, each.run_id))
        task = {keys.TASK_ID: each.task.id, keys.TASK_REPEAT: each.repeat}
        remark = Scope("remark", "grade", root, task | {keys.TASK_EXPECTED: each.task.expected}, start_ns=each.time_ns)
        for score in each.scores:
            remark.add_event(keys.SCORE_EVENT, score.attributes())
        remark.end(end_ns=each.time_ns)


def scores_of(grades: Sequence[Grade]) -> Iterator[Score]:
    for each in grades:
        flags = tuple(flag for flag, on in (("unparsed", each.unparsed), ("echo", each.echo)) if on)
        yield Score(each.field, each.correct, each.answer, each.explanation, flags)


def _tasks_in(trace: Trace, inputs: TaskInputs, unmasked: Callable[[str], str]) -> list[str]:
    """Its input decides; failing that, the first prompt or step to hold a task's input, or the start of one."""
    given = input_of(trace)
    prompts = ("\n".join(message.text for message in call.messages) for call in trace.calls)
    places = ["\n".join(texts(given)), as_text(given), *prompts, *("\n".join(texts(s.input)) for s in trace.steps)]
    finders = (inputs.held_by, inputs.started_by)
    return next(filter(None, (find(unmasked(text)) for find in finders for text in places)), [])


def _next_of(candidates: Sequence[str], tasks: Mapping[str, Task], found: Mapping[str, Sequence[object]]) -> str:
    """Tasks with one and the same input take their traces in turn."""
    alike = [task for task in candidates if tasks[task].input == tasks[candidates[0]].input]
    return min(alike, key=lambda task: len(found.get(task, ())))


def _is_remark(node: Node) -> bool:
    return node.span.attributes.get(keys.KIND) == "remark"
