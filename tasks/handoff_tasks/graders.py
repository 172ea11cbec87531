"""The graders. To add one, write its class and list it in `_BUILT_IN`:

class PrefixGrader(Grader):
    def judge(self, answer, expected):
        right = any(normalised(answer).startswith(normalised(label)) for label in expected)
        return right, None if right else f"starts with none of {quoted(expected)}"
"""

import inspect
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Sequence
from decimal import Decimal, Overflow, localcontext

from handoff_tasks.importing import describe_failure, load_object
from handoff_trace.errors import InputError

_PLAIN_PUNCTUATION = str.maketrans("‘’“”‐‑–", "''\"\"---")
# Digits inside a name or a version (p99, 1.2.3) are not a number; a unit after them (250ms) is fine.
_NUMBER = re.compile(
    r"(?<![A-Za-z0-9_.])(?P<sign>[-+−]?)[$€£]?"
    r"(?P<digits>(?>(?:[1-9][0-9]{0,2}(?:,[0-9]{3}(?![0-9]))++|[0-9]++)(?:\.[0-9]++)?|\.[0-9]++)"
    r"(?:[eE][-+]?[0-9]{1,4})?+)(?!\.[0-9])"
)


class Grader(ABC):
    takes_option = False

    def __init__(self, name: str) -> None:
        self.name = name
        """What `get_grader` needs to make this grader again."""
        kind, colon, _ = name.partition(":")
        if colon and not self.takes_option:
            raise InputError(f'the {kind} grader takes no option: write "{kind}", not "{name}"')

    @abstractmethod
    def judge(self, answer: str, expected: Sequence[str]) -> tuple[bool, str | None]:
        """Whether `answer` meets any of the labels, and why."""

    def check_label(self, label: str) -> None:
        """Raises `InputError` for a label that this grader cannot use."""
        if not label.strip():
            raise InputError("a label is empty: fill it in or remove it")


def normalised(text: str) -> str:
    """Text without the differences that a reader ignores: case, spacing, curly quotes, and how an accent is encoded."""
    return re.sub(r"\s+", " ", unicodedata.normalize("NFC", text).casefold().translate(_PLAIN_PUNCTUATION))


def quoted(labels: Sequence[str]) -> str:
    return ", ".join(f'"{label}"' for label in labels)


class KeywordGrader(Grader):
    """Right if the answer contains any keyword, in any letter case."""

    def judge(self, answer: str, expected: Sequence[str]) -> tuple[bool, str]:
        text = normalised(answer)
        for keyword in expected:
            if normalised(keyword) in text:
                return True, f'contains "{keyword}"'
        return False, f"contains none of {quoted(expected)}"


class ExactGrader(Grader):
    """Right if the whole answer is a label, apart from letter case, spacing and a closing full stop."""

    def judge(self, answer: str, expected: Sequence[str]) -> tuple[bool, str]:
        bare = _bare(answer)
        for label in expected:
            if _bare(label) == bare:
                return True, f'equals "{label}"'
        return False, f"equals none of {quoted(expected)}"


def _bare(text: str) -> str:
    return normalised(text).strip().removesuffix(".")


class NumericGrader(Grader):
    """Right if the answer's last number is within a tolerance of a label."""

    takes_option = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        option = name.partition(":")[2].strip() or "0"
        tolerance = _whole_number(option)
        if tolerance is None or tolerance < 0:
            raise InputError(f'"{option}" is not a tolerance: write it as in numeric:0.5 or numeric:2%')
        self._tolerance, self._relative = tolerance, option.endswith("%")

    def judge(self, answer: str, expected: Sequence[str]) -> tuple[bool, str]:
        numbers = list(_NUMBER.finditer(answer))
        if not numbers:
            return False, "holds no number"
        number = _value(numbers[-1])
        with localcontext() as context:
            context.traps[Overflow] = False
            for label in expected:
                target = _label(label)
                if abs(number - target) <= (abs(target) * self._tolerance / 100 if self._relative else self._tolerance):
                    return True, f"{number} is within tolerance of {label}"
        return False, f"{number} is not within tolerance of {quoted(expected)}"

    def check_label(self, label: str) -> None:
        _label(label)


def _label(label: str) -> Decimal:
    number = _whole_number(label)
    if number is None:
        raise InputError(f'"{label}" is not a number: write it as in 1234.5, with no unit, or use another grader')
    return number


def _whole_number(text: str) -> Decimal | None:
    found = _NUMBER.fullmatch(text.strip().removesuffix("%").rstrip())
    return _value(found) if found else None


def _value(found: re.Match[str]) -> Decimal:
    # Decimal, so that 0.4 is within 0.1 of 0.3.
    return Decimal(found["sign"].replace("−", "-") + found["digits"].replace(",", ""))


class RegexGrader(Grader):
    """Right if any label, read as a regular expression, is found in the answer."""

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


class FunctionGrader(Grader):
    """A user's own `function(answer: str, expected: Sequence[str]) -> bool`."""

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


_BUILT_IN: dict[str, type[Grader]] = {
    "keyword": KeywordGrader,
    "exact": ExactGrader,
    "numeric": NumericGrader,
    "regex": RegexGrader,
}


def get_grader(name: str = "keyword") -> Grader:
    """A built-in grader, as `NAME` or `NAME:OPTION`, or a user's as `module:function`."""
    name = name.strip()
    kind, colon, _ = name.partition(":")
    if built_in := _BUILT_IN.get(kind.lower()):
        return built_in(name)
    if colon:
        return FunctionGrader(name)
    raise InputError(f'no grader "{name}": use {", ".join(_BUILT_IN)}, numeric:TOLERANCE or module:function')
