"""Grades a reply against a task's labels, field by field."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from handoff_tasks.answer import parse_answer
from handoff_tasks.graders import Grader, get_grader
from handoff_tasks.task import Task
from handoff_trace.errors import InputError

# Chinese and Japanese have no spaces, so each character stands for a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")
_PHRASE_WORDS = 3
_QUOTE_PHRASES = 8
_PASSAGE_PHRASES = 60
_MOST = 0.6


@dataclass(frozen=True)
class Grade:
    field: str
    correct: bool
    answer: str | None
    """None when the reply has no such field."""
    expected: tuple[str, ...]
    explanation: str | None = None
    unparsed: bool = False
    """The reply as a whole could not be parsed; `explanation` says why."""
    echo: bool = False
    """The answer copies the source. It leaves `correct` as the grader set it."""


def grade(task: Task, reply: object, grader: Grader | str = "keyword") -> tuple[Grade, ...]:
    """One grade for each expected field. `grader` serves the fields for which the task names none."""
    if not task.expected:
        return ()
    parsed = parse_answer(reply, tuple(task.expected))
    grades = []
    for field, labels in task.expected.items():
        expected = tuple(labels)
        answer = parsed.fields.get(field)
        if answer is None:
            why = parsed.error or f'the reply has no "{field}"'
            grades.append(Grade(field, False, None, expected, why, unparsed=parsed.error is not None))
            continue
        try:
            correct, explanation = _grader_for(task, field, grader).judge(answer, expected)
        except InputError as error:
            raise _located(task, field, error) from error
        grades.append(Grade(field, correct, answer, expected, explanation, echo=_is_echo(answer, task.input)))
    return tuple(grades)


def check_tasks(tasks: Iterable[Task], grader: Grader | str = "keyword") -> None:
    """Raises `InputError` for an unknown grader or a label that its grader cannot use. Call it before any model."""
    default = get_grader(grader) if isinstance(grader, str) else grader
    for task in tasks:
        for field, labels in task.expected.items():
            try:
                chosen = _grader_for(task, field, default)
                for label in labels:
                    chosen.check_label(label)
            except InputError as error:
                raise _located(task, field, error) from error


def _grader_for(task: Task, field: str, default: Grader | str) -> Grader:
    chosen = task.graders.get(field, default)
    return get_grader(chosen) if isinstance(chosen, str) else chosen


def _located(task: Task, field: str, error: InputError) -> InputError:
    return InputError(f'task "{task.id}", field "{field}": {error}')


def _is_echo(answer: str, source: str) -> bool:
    """An answer that repeats most of its source, or a long passage, holds every keyword without having found any."""
    phrases = _phrases(answer)
    if len(phrases) <= _QUOTE_PHRASES:
        return False
    available = _phrases(source)
    copied = len(phrases & available)
    return copied > _QUOTE_PHRASES and copied >= min(_PASSAGE_PHRASES, _MOST * len(available))


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(text.casefold())
    return set(zip(*(words[start:] for start in range(_PHRASE_WORDS)), strict=False))
