"""Moved to `model.payloads`."""

from handoff_trace.model.payloads import (
    Path,
    as_text,
    fingerprint,
    has_unknown,
    holds,
    is_conversation,
    is_message,
    parsed,
    read_bounded,
    texts,
)

__all__ = [
    "Path",
    "as_text",
    "fingerprint",
    "has_unknown",
    "holds",
    "is_conversation",
    "is_message",
    "parsed",
    "read_bounded",
    "texts",
]
