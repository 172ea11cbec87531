"""A user's own `function(answer: str, expected: Sequence[str]) -> bool`."""

import inspect
from collections.abc import Sequence

from handoff_tasks.graders.grader import Grader
from handoff_tasks.importing import describe_failure, load_object
from handoff_trace.errors import InputError


class FunctionGrader(Grader):
    takes_option = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._function = load_object(name)
        if not _takes_answer_and_labels(self._function):
            raise InputError(f"the grader {name} must be a plain function (answer, expected) that returns a bool")

    def judge(self, answer: str, expected: Sequence[str]) -> tuple[bool, None]:
        try:
            result = self._function(answer, expected)
        except Exception as error:
            raise InputError(f"the grader {self.name} raised {describe_failure(error)}") from error
        # Truthiness would pass a score of 0.1, the text "no" and the pair (False, reason) as right.
        if result not in (True, False):
            raise InputError(f"the grader {self.name} returned {result!r:.80}: make it return True or False")
        return bool(result), None


def _takes_answer_and_labels(function: object) -> bool:
    if not callable(function) or inspect.iscoroutinefunction(function):
        return False
    try:
        inspect.signature(function).bind("", ())
    except TypeError:
        return False
    except ValueError:  # A function written in C may have no signature to check.
        pass
    return True
