"""Putting what a handoff lost back into a prompt."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from rapidfuzz.distance import Prefix

from handoff_trace.analysis.diff import Change, as_text, compare, format_path, holds
from handoff_trace.model.findings import Handoff
from handoff_trace.model.trace import Message
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

_SHORT = 20
_Spelling = Callable[[Payload], str]
_OF_TEXT: tuple[_Spelling, ...] = (
    str,
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: json.dumps(text)[1:-1],
    lambda text: repr(text)[1:-1],
)
_OF_DATA: tuple[_Spelling, ...] = (
    lambda value: json.dumps(value, ensure_ascii=False),
    json.dumps,
    lambda value: json.dumps(value, ensure_ascii=False, indent=2),
    lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":")),
    repr,
)


@dataclass(frozen=True, slots=True)
class Restored:
    messages: tuple[Message, ...]
    # How many lost parts took the place of their remnant, and how many had none and were added at the end.
    in_place: int
    appended: int


def restore(messages: Sequence[Message], handoff: Handoff, source: str = "") -> Restored:
    """`source` is the task's text. A remnant often quotes it, and that copy must be left alone."""
    edited, in_place, additions = list(messages), 0, []
    only_added = all(_loses_nothing(change) for change in compare(handoff.produced, handoff.arrived))
    if len(handoff.writes) == 1 and not only_added and _swap(edited, handoff.arrived, handoff.produced, source):
        return Restored(tuple(edited), 1, 0)
    for label, produced, seen in _lost_parts(handoff):
        if _swap(edited, seen, produced, source):
            in_place += 1
        elif any(_holds(message.text, produced) for message in edited):
            continue
        elif _swap(edited, _head(edited, produced), produced, source):
            in_place += 1
        else:
            additions.append(f"\n\n{label}:\n{as_text(produced)}")
    if additions:
        users = [place for place, message in enumerate(edited) if message.role == "user"]
        last = users[-1] if users else len(edited) - 1
        edited[last] = replace(edited[last], text=edited[last].text + "".join(additions))
    return Restored(tuple(edited), in_place, len(additions))


def _lost_parts(handoff: Handoff) -> Iterator[tuple[str, Payload, Payload]]:
    """A label, what was produced, and what is left of it."""
    name = handoff.key or "output"
    if len(handoff.writes) != 1:
        for write in handoff.writes:
            if not is_unknown(write.value):
                yield f"{name} from {write.producer or 'the input'}", write.value, UNRECORDED
        return
    produced = handoff.produced
    if isinstance(produced, list) and all(isinstance(m, dict) and m.keys() >= {"role", "content"} for m in produced):
        # A filter may have folded a conversation into other messages, so each is looked for in the prompt itself.
        yield from ((f"An earlier {m['role']} message", m["content"], UNRECORDED) for m in produced if m["content"])
    elif handoff.arrived is UNRECORDED and not is_unknown(produced):
        yield name, produced, UNRECORDED
    else:
        for change in compare(produced, handoff.arrived):
            if not _loses_nothing(change) and not _left_out_by_choice(handoff, change):
                yield format_path(handoff.key, change.path) or name, change.produced, change.seen


def _loses_nothing(change: Change) -> bool:
    """Text that was wrapped in more text is all there, and the wrapping must stay."""
    wrapped = change.kind == "altered" and isinstance(change.seen, str) and holds(change.seen, change.produced)
    return wrapped or change.kind == "added" or is_unknown(change.produced)


def _left_out_by_choice(handoff: Handoff, change: Change) -> bool:
    """A field that the consumer received and did not quote. Adding it beside a real loss would change two things."""
    if change.kind != "dropped" or not change.path or not holds(handoff.seen, change.produced):
        return False
    path = format_path(handoff.key, change.path) or ""
    return bool(handoff.findings) and not any(path.startswith(finding.key or "") for finding in handoff.findings)


def _head(messages: Sequence[Message], produced: Payload) -> str:
    """The start of a lost text that the prompt quotes, if it is long enough to be no coincidence."""
    if not isinstance(produced, str) or len(produced) <= _SHORT:
        return ""
    quoted = (text[start:] for text in (m.text for m in messages) if (start := text.rfind(produced[:_SHORT])) >= 0)
    return produced[: max((Prefix.similarity(produced, text) for text in quoted), default=0)]


def _spellings(value: Payload) -> tuple[_Spelling, ...]:
    return _OF_TEXT if isinstance(value, str) else _OF_DATA


def _holds(text: str, value: Payload) -> bool:
    return any(_occurrences(text, spell(value)) for spell in _spellings(value))


def _occurrences(text: str, part: str) -> list[tuple[int, int]]:
    """Where the text holds the part, as it is or indented otherwise."""
    part = part.strip()
    if not part:
        return []
    pattern = re.escape(part) if part in text else r"\s+".join(map(re.escape, part.split()))
    # A short remnant such as "no" must not be found inside another word.
    start = r"(?:(?<!\w)|(?<=\\n))" if len(part) < _SHORT else ""
    end = r"(?!\w)" if len(part) < _SHORT else ""
    return [match.span() for match in re.finditer(start + pattern + end, text)]


def _swap(messages: list[Message], seen: Payload, produced: Payload, source: str) -> bool:
    """Replace the last copy of the remnant that is no part of the source, nor of the whole value."""
    if is_unknown(seen) or is_unknown(produced) or not isinstance(seen, str | list | dict) or not seen:
        return False
    for spell in _spellings(seen):
        remnant = spell(seen)
        whole = spell(as_text(produced) if isinstance(seen, str) else produced)
        for place in reversed(range(len(messages))):
            text = messages[place].text
            shields = [part for part in (source, whole) if len(part.strip()) > len(remnant.strip())]
            covered = [span for part in shields for span in _occurrences(text, part)]
            for start, end in reversed(_occurrences(text, remnant)):
                if text[start:end] != whole.strip() and not any(a <= start and end <= b for a, b in covered):
                    messages[place] = replace(messages[place], text=text[:start] + whole.strip() + text[end:])
                    return True
    return False
