"""A grade, stored as a `gen_ai.evaluation.result` event."""

from dataclasses import dataclass
from typing import Any

from handoff_trace.spans import keys


@dataclass(frozen=True, slots=True)
class Score:
    """The grade of one field, from 0 to 1. A field is right at 1."""

    name: str
    value: float
    answer: str | None = None
    explanation: str | None = None
    # "unparsed": the reply could not be read. "echo": the answer copies the source.
    flags: tuple[str, ...] = ()

    @property
    def correct(self) -> bool:
        return self.value >= 1

    def attributes(self) -> dict[str, Any]:
        return {
            keys.SCORE_NAME: self.name,
            keys.SCORE_VALUE: float(self.value),
            keys.SCORE_ANSWER: self.answer,
            keys.SCORE_EXPLANATION: self.explanation,
            keys.SCORE_FLAGS: self.flags or None,
        }
