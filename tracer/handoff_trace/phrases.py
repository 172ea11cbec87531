"""Counts and lists as messages spell them."""

from collections.abc import Sequence


def counted(value: int, noun: str, plural: str | None = None) -> str:
    return f"{value:,} {noun if value == 1 else plural or noun + 's'}"


def some_of(names: Sequence[str], most: int) -> str:
    """Such as "T1, T2 and 8 more"."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
