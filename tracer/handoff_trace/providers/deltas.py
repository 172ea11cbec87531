"""Adding up the pieces of a streamed reply."""

from collections.abc import Container
from typing import Any

from handoff_trace.providers.messages import Json


def added_up(pieces: list[Json], growing: Container[str]) -> Json:
    """One object from its pieces. Texts under a `growing` key and all lists are joined; else the last value stands."""
    values: dict[str, list[Any]] = {}
    for piece in pieces:
        for key, value in piece.items():
            values.setdefault(key, []).extend(() if value is None else (value,))
    return {key: _sum(found, key in growing, growing) if found else None for key, found in values.items()}


def _sum(values: list[Any], grows: bool, growing: Container[str]) -> Any:
    if all(isinstance(value, dict) for value in values):
        return added_up(values, growing)
    if any(isinstance(value, list) for value in values):
        return [item for value in values if value for item in (value if isinstance(value, list) else [value])]
    if grows and all(isinstance(value, str) for value in values):
        return "".join(values)
    # Some servers fill what they have nothing to say about with empty text.
    return next((value for value in reversed(values) if value != ""), "")


def by_index(items: list[Json]) -> list[list[Json]]:
    """The pieces of each choice, in the choices' order."""
    groups: dict[int, list[Json]] = {}
    for item in items:
        groups.setdefault(item.get("index") or 0, []).append(item)
    return [pieces for _, pieces in sorted(groups.items())]
