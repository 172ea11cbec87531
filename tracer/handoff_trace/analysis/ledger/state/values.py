"""Questions about the values of a state."""

from collections.abc import Sequence

from handoff_trace.analysis.ledger.state.records import StateWrite
from handoff_trace.analysis.match.cuts import TELLING
from handoff_trace.model.payloads import Path, fingerprint, holds, is_message, texts
from handoff_trace.spans.payload import UNRECORDED, Payload


def is_blank(value: Payload) -> bool:
    if isinstance(value, dict):
        return all(map(is_blank, value.values()))
    return value is None or value is UNRECORDED or value == [] or (isinstance(value, str) and not value.strip())


def is_number(value: Payload) -> bool:
    return isinstance(value, int | float)


def text_bytes(value: Payload) -> int:
    """Measured in UTF-8, so that a phrase weighs about the same in any script."""
    return sum(len(text.encode(errors="replace")) for text in texts(value))


def is_short(value: Payload) -> bool:
    """Whether it has so little text that it may repeat, or lie inside another, by chance, as "safe" in "unsafe"."""
    return text_bytes(value) < TELLING


def is_label(value: Payload) -> bool:
    return isinstance(value, str) and len(value) < TELLING and is_short(value)


def items_of(value: Payload) -> list[Payload]:
    """What a write adds to a list. Reducers commonly take one item in place of a list of one."""
    if isinstance(value, list) and not is_message(value):
        return value
    return [] if value is None or value is UNRECORDED else [value]


def identity(item: Payload) -> str:
    """Equal for a list's item before and after a reducer, which may turn a pair into a message and give it an id."""
    if is_message(item):
        content = item[1] if isinstance(item, list) else item.get("content")
        return identity(content) if content else fingerprint(_call_ids(item))
    return item.strip().casefold() if isinstance(item, str) else fingerprint(item)


def is_removal(item: Payload) -> bool:
    return isinstance(item, dict) and "remove" in (item.get("type"), item.get("role"))


def extends(old: Payload, new: Payload) -> bool:
    """Whether all of the old value is in the new one."""
    if isinstance(old, list) and isinstance(new, list):
        return new[: len(old)] == old or set(map(identity, old)) <= set(map(identity, new)) or old in new
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys():
        return all(is_blank(value) or extends(value, new[key]) for key, value in old.items())
    return old == new if is_label(old) and isinstance(new, str) else holds(new, old)


def writer_of(writes: Sequence[StateWrite], piece: Payload, path: Path = ()) -> StateWrite:
    """The latest of the writes that holds the piece. There must be at least one write."""
    if len(writes) > 1:
        wanted = identity(piece)
        for write in reversed(writes):
            value = _at(write.value, path)
            if holds(value, piece) or wanted in map(identity, items_of(value)):
                return write
    return writes[-1]


def _at(value: Payload, path: Path) -> Payload:
    for step in path:
        if isinstance(step, str):
            value = value.get(step, UNRECORDED) if isinstance(value, dict) else UNRECORDED
    return value


def _call_ids(message: Payload) -> Payload:
    calls = message.get("tool_calls") if isinstance(message, dict) else None
    return [call.get("id") for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []
