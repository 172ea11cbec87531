"""The parts of a report. All their strings are plain text, which each renderer escapes."""

from dataclasses import dataclass
from typing import Literal

Tone = Literal["plain", "loss", "note", "quiet"]


@dataclass(frozen=True, slots=True)
class Heading:
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True)
class Lines:
    """A paragraph of separate lines. One that starts with four spaces is code."""

    lines: tuple[str, ...]
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True)
class Row:
    cells: tuple[str, ...]
    # Part of the row above, as a step is of its run.
    nested: bool = False


@dataclass(frozen=True, slots=True)
class Table:
    headers: tuple[str, ...]
    rows: tuple[Row, ...]
    # How many columns, from the left, hold words. The rest hold figures and are aligned right.
    word_columns: int = 1


@dataclass(frozen=True, slots=True)
class DiffPiece:
    # A "fold" stands for text that the report leaves out, and says how much.
    kind: Literal["equal", "removed", "added", "fold"]
    text: str


@dataclass(frozen=True, slots=True)
class Diff:
    produced_label: str
    produced: tuple[DiffPiece, ...]
    seen_label: str
    seen: tuple[DiffPiece, ...]


Block = Heading | Lines | Table | Diff
