"""Figures that apply to some pipelines only. A run's summary adds them up by name."""

from dataclasses import dataclass
from typing import Literal

from handoff_trace.analysis.findings import Analysis


@dataclass(frozen=True, slots=True)
class Measure:
    name: str
    value: float | None
    unit: Literal["count", "tokens", "ms"] = "count"


def measures_of(analysis: Analysis) -> tuple[Measure, ...]:
    return ()
