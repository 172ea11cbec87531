"""One input for a pipeline with its labels, and how the names of their fields are compared."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])")


@dataclass(frozen=True)
class Task:
    id: str
    input: str
    expected: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each field's labels, any one of which makes an answer right. Empty for an ungraded task."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """The task's other keys, for pipelines that want them."""
    graders: Mapping[str, str] = field(default_factory=dict)
    """The grader's name for each field that does not use the run's."""


def snake_case(name: str) -> str:
    """`Root Cause`, `rootCause` and `ROOT-CAUSE` all give `root_cause`."""
    return "_".join(word for word in _WORD_BREAK.split(name) if word).lower() or name.strip()


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spacing or punctuation."""
    return snake_case(name).replace("_", "").casefold()
