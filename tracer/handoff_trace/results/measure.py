"""Figures that apply to some pipelines only. A run's summary adds them up by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from handoff_trace.model.findings import Analysis


@dataclass(frozen=True, slots=True)
class Measure:
    # A label for people, in lower case.
    name: str
    # None is unknown.
    value: float | None
    unit: Literal["count", "tokens", "ms"] = "count"

    def __add__(self, other: "Measure") -> "Measure":
        return replace(self, value=None if self.value is None or other.value is None else self.value + other.value)


Measurer = Callable[[Analysis], Sequence[Measure]]
