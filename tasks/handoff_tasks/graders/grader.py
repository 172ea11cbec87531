"""What every grader provides. A new one is a file in this folder, and a line in `graders/__init__.py`:

class PrefixGrader(Grader):
    def judge(self, answer, expected):
        right = any(normalised(answer).startswith(normalised(label)) for label in expected)
        return right, None if right else f"starts with none of {quoted(expected)}"
"""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Sequence

from handoff_trace.errors import InputError

_PLAIN_PUNCTUATION = str.maketrans("‘’“”‐‑–", "''\"\"---")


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
