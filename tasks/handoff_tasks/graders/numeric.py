"""Right if the answer's last number is within a tolerance of a label."""

import re
from collections.abc import Sequence
from decimal import Decimal, Overflow, localcontext

from handoff_tasks.graders.grader import Grader, quoted
from handoff_trace.errors import InputError

# Digits inside a name or a version (p99, 1.2.3) are not a number; a unit after them (250ms) is fine.
_NUMBER = re.compile(
    r"(?<![A-Za-z0-9_.])(?P<sign>[-+−]?)[$€£]?"
    r"(?P<digits>(?>(?:[1-9][0-9]{0,2}(?:,[0-9]{3}(?![0-9]))++|[0-9]++)(?:\.[0-9]++)?|\.[0-9]++)"
    r"(?:[eE][-+]?[0-9]{1,4})?+)(?!\.[0-9])"
)


class NumericGrader(Grader):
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
