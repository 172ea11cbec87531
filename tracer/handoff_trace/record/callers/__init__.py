"""The user's own code on the stack: which line, which function, and which thread or task."""

from typing import Any

from handoff_trace.record.callers.stack import is_users, source_of_frame, user_frames

__all__ = ["is_users", "user_source"]


def user_source() -> dict[str, Any]:
    """The FILE and LINE attributes of the innermost line of the user's that led here, if there is one."""
    return next((source_of_frame(each.frame) for each in user_frames()), {})
