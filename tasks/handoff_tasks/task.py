"""One input for a pipeline, with the labels that its answer is graded against."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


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
