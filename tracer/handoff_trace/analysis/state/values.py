"""Questions about the values of a state."""

from collections.abc import Sequence

from handoff_trace.analysis.diff import holds
from handoff_trace.analysis.diff.values import fingerprint, is_message, texts
from handoff_trace.analysis.state.ledger import Part
from handoff_trace.spans.payload import UNRECORDED, Payload


def is_blank(value: Payload) -> bool:
    if isinstance(value, dict):
        return all(map(is_blank, value.values()))
    return value is None or value is UNRECORDED or value == [] or (isinstance(value, str) and not value.strip())


def is_number(value: Payload) -> bool:
    return isinstance(value, int | float)


def is_label(value: Payload) -> bool:
    """A text so short that another may contain it by chance, as "unsafe" does "safe"."""
    return isinstance(value, str) and len(value) < 20


def text_length(value: Payload) -> int:
    return sum(map(len, texts(value)))


def items_of(value: Payload) -> list[Payload]:
    """What a write adds to a list. Reducers commonly take one item in place of a list of one."""
    if isinstance(value, list) and not is_message(value):
        return value
    return [] if value is None or value is UNRECORDED else [value]


def mark(item: Payload) -> str:
    """Equal for a list's item before and after a reducer, which may turn a pair into a message and give it an id."""
    if is_message(item):
        content = item[1] if isinstance(item, list) else item.get("content")
        return mark(content) if content else fingerprint(_calls(item))
    return item.strip().casefold() if isinstance(item, str) else fingerprint(item)


def role_of(message: Payload) -> str:
    role = message[0] if isinstance(message, list) else message.get("role") or message.get("type")
    return {"human": "user", "ai": "assistant"}.get(str(role), str(role))


def is_removal(item: Payload) -> bool:
    return isinstance(item, dict) and "remove" in (item.get("type"), item.get("role"))


def extends(old: Payload, new: Payload) -> bool:
    """Whether all of the old value is in the new one."""
    if isinstance(old, list) and isinstance(new, list):
        return new[: len(old)] == old or set(map(mark, old)) <= set(map(mark, new)) or old in new
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys():
        return all(is_blank(value) or extends(value, new[key]) for key, value in old.items())
    return old == new if is_label(old) and isinstance(new, str) else holds(new, old)


def owner(parts: Sequence[Part], piece: Payload, path: Sequence[str | int] = ()) -> Part:
    """The latest of the parts that wrote the piece. There must be at least one part."""
    if len(parts) > 1:
        wanted = mark(piece)
        for part in reversed(parts):
            value = _at(part.value, path)
            if holds(value, piece) or wanted in map(mark, items_of(value)):
                return part
    return parts[-1]


def _at(value: Payload, path: Sequence[str | int]) -> Payload:
    for step in path:
        if isinstance(step, str):
            value = value.get(step, UNRECORDED) if isinstance(value, dict) else UNRECORDED
    return value


def _calls(message: Payload) -> Payload:
    calls = message.get("tool_calls") if isinstance(message, dict) else None
    return [call.get("id") for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []
