"""The user's own code on the stack: which line, which function, and which thread or task."""

from handoff_trace.record.callers.stack import is_users, user_source

__all__ = ["is_users", "user_source"]
