"""Failures that a person can act on. Each message names the cause and the next step, and prints with no traceback."""


class HandoffTraceError(Exception):
    """Base of every error that handoff-trace raises on purpose."""

    exit_status = 2


class InputError(HandoffTraceError):
    """Bad usage or a bad file."""


class ServiceError(HandoffTraceError):
    """A model server, an OTLP endpoint or the store failed."""

    exit_status = 3
