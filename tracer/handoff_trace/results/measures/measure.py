"""One figure of one trace."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Measure:
    # A label for people, in lower case.
    name: str
    # None is unknown.
    value: float | None
    unit: Literal["count", "tokens", "ms"] = "count"
