"""Looking inside payloads."""

import json
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from handoff_trace.spans.payload import OMITTED, UNRECORDED, Payload, is_unknown, read_json

Path = tuple[str | int, ...]

# Analysis walks payloads by recursion, and JSON can be nested deeper than Python's stack.
_DEEPEST = 210
# The share of their letters that a key and its misspelling have in common.
_ALIKE = 0.85
_MESSAGE_TYPES = (
    "human",
    "ai",
    "system",
    "tool",
    "function",
    "chat",
    "remove",
    "function_call",
    "function_call_output",
)
_sorted_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True, check_circular=False, default=repr).encode


def as_text(value: Payload, *, indent: int | None = None) -> str:
    if value is UNRECORDED:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent, default=repr)


def size(value: Payload) -> int | None:
    """Characters of text, or of JSON for anything else; None where the trace does not hold the value."""
    return None if is_unknown(value) else len(as_text(value))


def fingerprint(value: Payload) -> str:
    """A text that is equal for equal payloads."""
    if isinstance(value, str):
        return f'"{value}"'
    # Chat messages come by the thousand, and starting the JSON encoder costs more than they do.
    if isinstance(value, dict) and len(value) < 5 and all(type(item) is str for item in value.values()):
        return "{" + "\0".join(f"{name}\0{value[name]}" for name in sorted(value)) + "}"
    return _sorted_json(value)


def format_path(key: str | None, path: Path) -> str | None:
    text = (key or "") + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return (text if key else text.removeprefix(".")) or None


def holds(container: Payload, value: Payload) -> bool:
    """Whether the value is whole inside the container: as the container, an item at any depth, or part of a text."""
    if container == value:
        return True
    if isinstance(container, str):
        return isinstance(value, str) and value != "" and value in container
    if isinstance(container, dict):
        return any(holds(item, value) for item in container.values())
    return isinstance(container, list) and any(holds(item, value) for item in container)


def has_unknown(value: Payload) -> bool:
    """Whether any part of the value is missing from the trace."""
    if is_unknown(value):
        return True
    return isinstance(value, dict | list) and any(
        map(has_unknown, value.values() if isinstance(value, dict) else value)
    )


def parsed(value: Payload) -> Payload:
    """The object or array that a text spells in JSON, with or without a code fence; else the value itself."""
    if not isinstance(value, str) or value[:40].lstrip()[:1] not in ("{", "[", "`"):
        return value
    inner = read_bounded(value.strip().removeprefix("```json").strip("`"))
    return inner if isinstance(inner, dict | list) and not is_unknown(inner) else value


def read_bounded(attribute: Payload) -> Payload:
    """Parse JSON text. What is nested too deeply to walk is unknown."""
    value = read_json(attribute)
    if isinstance(attribute, str) and attribute.count("[") + attribute.count("{") <= _DEEPEST:
        return value
    level = [value]
    for _ in range(_DEEPEST):
        inner = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        if not (level := [child for children in inner for child in children]):
            return value
    return {OMITTED: f"nested over {_DEEPEST} levels deep"}


def parts(value: Payload, path: Path = ()) -> Iterator[tuple[Path, Payload]]:
    """The value and everything known inside it, outermost first. Of a chat message, only the content counts."""
    pending = [(path, value)]
    while pending:
        path, value = pending.pop()
        if is_unknown(value):
            continue
        yield path, value
        if isinstance(value, list):
            pending += [((*path, place), value[place]) for place in reversed(range(len(value)))]
        elif isinstance(value, dict):
            names = ["content"] if value.get("content") and is_message(value) else reversed(value)
            pending += [((*path, name), value[name]) for name in names]


def texts(value: Payload) -> list[str]:
    if isinstance(value, str):
        return [value]
    return [part for _, part in parts(value) if isinstance(part, str)]


def keys_alike(key: str, names: Iterable[str]) -> list[str]:
    """The names that a mistaken key may stand for: those that it misspells, or that differ by a word at one end."""
    asked = key.casefold()
    pairs = ((name, sorted((asked, name.casefold()), key=len)) for name in names if name.isidentifier())
    return [
        name
        for name, (short, long) in pairs
        if is_misspelling(key, name) or long.startswith(f"{short}_") or long.endswith(f"_{short}")
    ]


def is_misspelling(key: str, name: str) -> bool:
    """As `userInput` is of `user_input`, and `results` of `result`. `step_1` and `step_2` are two keys."""
    one, other = (each.casefold().replace("_", "") for each in (key, name))
    is_slip = len(one) != len(other) or sorted(one) == sorted(other)
    is_numbered = any(map(str.isdigit, set(one) ^ set(other)))
    return is_slip and not is_numbered and SequenceMatcher(None, one, other).ratio() >= _ALIKE


def is_message(value: Payload) -> bool:
    if isinstance(value, list):
        return len(value) == 2 and value[0] in ("user", "assistant", *_MESSAGE_TYPES)
    return isinstance(value, dict) and ("role" in value or value.get("type") in _MESSAGE_TYPES)


def is_conversation(value: Payload) -> bool:
    return isinstance(value, list) and bool(value) and all(map(is_message, value[:3] + value[-3:]))
