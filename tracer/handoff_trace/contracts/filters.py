"""Passing some fields on and keeping the rest."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from handoff_trace.errors import InputError


class Filter:
    """A boundary that passes the named fields: `handoff(research, Filter("summary"), intended=True)`.

    It takes a mapping, a pydantic model or a dataclass, and gives a dict.
    """

    def __init__(self, *fields: str) -> None:
        if not fields or not all(isinstance(field, str) for field in fields):
            raise InputError(f'Filter takes the names of fields, as in Filter("summary", "findings"), not {fields!r}')
        self.fields = fields
        # A handoff names its boundary by this.
        self.__name__ = f"Filter({', '.join(fields)})"

    def __call__(self, payload: object) -> dict[str, Any]:
        return {name: value for name, value in fields_of(payload).items() if name in self.fields}

    def rest(self, payload: object) -> dict[str, Any]:
        """The fields that the filter holds back, for a later step."""
        return {name: value for name, value in fields_of(payload).items() if name not in self.fields}


def fields_of(payload: Any) -> Mapping[str, Any]:
    if isinstance(payload, Mapping):
        return payload
    if hasattr(type(payload), "model_dump"):
        return dict(payload.model_dump())
    if dataclasses.is_dataclass(payload) and not isinstance(payload, type):
        return dataclasses.asdict(payload)
    raise InputError(f"a {type(payload).__name__} has no fields: pass a mapping, a pydantic model or a dataclass")
