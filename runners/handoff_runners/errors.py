"""Failures that the harness treats apart from a task's own."""

from handoff_trace.errors import HandoffTraceError, InputError, ServiceError


class Halt(HandoffTraceError):
    """Every further task would fail in the same way, so the run ends."""


class ModelMissing(Halt, ServiceError):
    """The server has no such model."""


class KeyRefused(Halt, ServiceError):
    """The server wants a key, or another one."""


class ApprovalNeeded(Halt, InputError):
    """A pipeline asked for approval, and nobody can give it."""


class NotRecorded(InputError):
    """A recording has no reply to this request."""
