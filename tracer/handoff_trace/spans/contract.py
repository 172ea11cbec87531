"""What `handoff_trace.contracts` writes on spans, and how it is read back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from handoff_trace.spans import keys
from handoff_trace.spans.payload import Payload, read_json, read_payload
from handoff_trace.spans.span import Attributes, Span

NAME = "handoff.contract.name"
RESULT = "handoff.contract.result"
# A payload, so that whatever hides payloads hides this too: a user's validator may quote a value.
PROBLEMS = "handoff.contract.problems"
# On a step: the fields of watched payloads that it never read.
FIELDS_UNREAD = "handoff.contract.fields_unread"

EXPECT_EVENT = "handoff.expect"
EXPECT_TOOLS = "handoff.expect.tools"
EXPECT_PLAN = "handoff.expect.plan"

# After a violation the producer was tried again, the payload was refused, or it was passed on all the same.
Result = Literal["met", "retried", "refused", "passed"]


@dataclass(frozen=True, slots=True)
class Problem:
    """One way in which a payload breaks a contract. `path` is empty for the payload as a whole."""

    path: str
    message: str
    # A required field or section is absent.
    missing: bool = False

    def __str__(self) -> str:
        return f"`{self.path}` {self.message}" if self.path else self.message


@dataclass(frozen=True, slots=True)
class ContractCheck:
    """One check of a payload, on the span of the step that produced it or of its handoff."""

    contract: str
    result: str
    problems: tuple[Problem, ...]
    consumer: str | None

    @classmethod
    def read(cls, attributes: Attributes) -> "ContractCheck | None":
        if RESULT not in attributes:
            return None
        problems = tuple(
            Problem(str(item.get("path", "")), str(item.get("message", "")), bool(item.get("missing")))
            for item in _items(read_payload(attributes, PROBLEMS))
            if isinstance(item, dict)
        )
        return cls(str(attributes.get(NAME, "")), str(attributes[RESULT]), problems, attributes.get(keys.CONSUMER))


def fields_unread(attributes: Attributes) -> tuple[str, ...]:
    return _names(attributes.get(FIELDS_UNREAD))


@dataclass(frozen=True, slots=True)
class Expectation:
    """What a right solution of the task uses. None is unstated."""

    tools: tuple[str, ...] | None = None
    # Each executor that is needed, with those whose output it needs.
    plan: Mapping[str, tuple[str, ...]] | None = None

    @classmethod
    def read(cls, span: Span) -> "Expectation | None":
        stated = {
            key: read_json(value)
            for event in span.events
            if event.name == EXPECT_EVENT
            for key, value in event.attributes.items()
        }
        if not stated:
            return None
        tools, plan = stated.get(EXPECT_TOOLS), stated.get(EXPECT_PLAN)
        return cls(
            _names(tools) if isinstance(tools, list) else None,
            {name: _names(needs) for name, needs in plan.items()} if isinstance(plan, dict) else None,
        )


def _items(value: Payload) -> tuple[Payload, ...]:
    return tuple(value) if isinstance(value, list | tuple) else ()


def _names(value: Payload) -> tuple[str, ...]:
    return tuple(map(str, _items(value)))
