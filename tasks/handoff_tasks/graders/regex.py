"""Right if any label, read as a regular expression, is found in the answer."""

import re
from collections.abc import Sequence

from handoff_tasks.graders.grader import Grader, quoted
from handoff_trace.errors import InputError


class RegexGrader(Grader):
    def judge(self, answer: str, expected: Sequence[str]) -> tuple[bool, str]:
        for label in expected:
            if _compile(label).search(answer):
                return True, f'matches "{label}"'
        return False, f"matches none of {quoted(expected)}"

    def check_label(self, label: str) -> None:
        super().check_label(label)
        _compile(label)


def _compile(label: str) -> re.Pattern[str]:
    try:
        return re.compile(label, re.IGNORECASE)
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f'"{label}" is not a regular expression ({error}): mend it or use another grader') from error
