"""What every contract provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from handoff_trace.spans.contract import Problem

T = TypeVar("T")

# A list of a thousand bad items would otherwise fill the next prompt with a thousand complaints.
_MOST_LISTED = 10


@dataclass(frozen=True, slots=True)
class Checked:
    """The result of a check. With problems, `value` is as much of the payload as could be parsed."""

    value: Any
    problems: tuple[Problem, ...] = ()


class Contract(ABC, Generic[T]):
    """Rules for a payload, which is a `T` once it meets them."""

    name: str

    @property
    @abstractmethod
    def prompt(self) -> str:
        """The rules in words that a model can follow."""

    @abstractmethod
    def check(self, payload: object) -> Checked:
        """Parse the payload and list every problem with it. Nothing is recorded or raised."""


class ContractViolation(Exception):
    """A payload broke its contract and was refused."""

    def __init__(self, contract: str, problems: tuple[Problem, ...], payload: object) -> None:
        super().__init__(contract, problems, payload)
        self.contract, self.problems, self.payload = contract, problems, payload

    def __str__(self) -> str:
        return f"the contract {self.contract} was broken: {in_words(self.problems)}"


def in_words(problems: Sequence[Problem]) -> str:
    rest = len(problems) - _MOST_LISTED
    return "; ".join([*map(str, problems[:_MOST_LISTED]), *([f"and {rest} more"] if rest > 0 else [])])
