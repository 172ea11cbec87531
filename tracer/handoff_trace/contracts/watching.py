"""Learning which fields of a payload a step reads."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from handoff_trace.contracts.filters import fields_of
from handoff_trace.spans.contract import FIELDS_UNREAD

if TYPE_CHECKING:
    from handoff_trace.record.scope import Scope

# Per step, since a step may watch several payloads.
_read: "WeakKeyDictionary[Scope, dict[str, bool]]" = WeakKeyDictionary()


def watch(payload: object) -> Mapping[str, Any]:
    """A read-only view of the payload's fields. Inside a step, the fields that it never reads are reported."""
    from handoff_trace.record.scope import Scope, current

    scope = current()
    return _Watched(fields_of(payload), scope.enclosing("step") if isinstance(scope, Scope) else None)


class _Watched(Mapping[str, Any]):
    def __init__(self, fields: Mapping[str, Any], step: "Scope | None") -> None:
        self._fields, self._step = fields, step
        self._note({str(name): False for name in fields})

    def __getitem__(self, name: str) -> Any:
        self._note({str(name): True})
        return self._fields[name]

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return repr(dict(self))

    def _note(self, news: dict[str, bool]) -> None:
        if self._step:
            known = _read.setdefault(self._step, {})
            changed = {name: read for name, read in news.items() if name not in known or read > known[name]}
            if changed:
                known |= changed
                self._step.set({FIELDS_UNREAD: [name for name, read in list(known.items()) if not read]})
