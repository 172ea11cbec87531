"""Reading a node's return value as LangGraph does, but keeping the keys that it would pass over."""

from collections.abc import Callable, Iterator
from typing import Any

from langgraph._internal._fields import get_update_as_tuples
from langgraph.types import Command, Send

from handoff_trace.integrations.langgraph.watch import fields_of
from handoff_trace.record.snapshot import snapshot
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.state import Update

_OVERWRITE = "__overwrite__"


def read_updates(result: Any, tell: Callable[[dict[str, Any]], object] | None = None) -> list[Update]:
    """One Update for each dict, object or Command in the result, with its values copied. `tell` gets the live ones."""
    if isinstance(result, (list, tuple)) and any(isinstance(item, Command) for item in result):
        return [update for item in result for update in read_updates(item, tell)]
    goto, to_parent = tuple[str, ...](), False
    if isinstance(result, dict):
        batches = [dict(dict.items(result))]
    elif isinstance(result, Command):
        batches = _batches(result._update_as_tuples()) or [{}]
        goto, to_parent = tuple(_targets(result.goto)), result.graph == Command.PARENT
    else:
        fields = fields_of(result)
        batches = [] if fields is None else [dict(get_update_as_tuples(result, list(fields)))]
    for values in batches if tell else ():
        tell(values)  # type: ignore[misc]
    return [_update(values, goto, to_parent) for values in batches]


def _batches(pairs: Any) -> list[dict[str, Any]]:
    """A Command may write one key several times."""
    batches: list[dict[str, Any]] = []
    for key, value in pairs:
        if not batches or key in batches[-1]:
            batches.append({})
        batches[-1][key] = value
    return batches


def _targets(goto: Any) -> Iterator[str]:
    for target in goto if isinstance(goto, list | tuple) else [goto]:
        if isinstance(target, Send | str):
            yield target.node if isinstance(target, Send) else target


def _update(values: dict[str, Any], goto: tuple[str, ...], to_parent: bool) -> Update:
    forced = tuple([key for key, value in values.items() if type(value) is not str and _is_overwrite(value)])
    for key in forced:
        values[key] = values[key][_OVERWRITE] if isinstance(values[key], dict) else values[key].value
    copied: Payload = snapshot(values)
    return Update(copied, goto, to_parent, forced)


def _is_overwrite(value: Any) -> bool:
    kind = type(value)
    if kind is dict:
        return len(value) == 1 and _OVERWRITE in value
    return kind.__name__ == "Overwrite" and kind.__module__.startswith("langgraph")
