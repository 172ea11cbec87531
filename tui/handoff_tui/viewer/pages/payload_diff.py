"""Two payloads against each other: a tree of keys where both are structured, and else their texts."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, zip_longest
from typing import Literal

from rapidfuzz.distance import Levenshtein

from handoff_trace.model.payloads import as_text, holds
from handoff_trace.phrases import counted
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown
from handoff_tui.viewer.layout.lines import Styled
from handoff_tui.viewer.layout.stacking import Layout, Margin, Stack
from handoff_tui.viewer.layout.wrapping import Wrapped, hanging, paragraph
from handoff_tui.viewer.pages.sides import ADDED, REMOVED, Side, Sides
from handoff_tui.viewer.pages.text_diff import text_diff
from handoff_tui.viewer.pages.values import NARROWEST, is_tree, member_layout, name_of, spelled, value_layout

# Aligning costs about items × edits; past this, items are paired by position.
_BUDGET = 10**9

# Unchanged members are collapsed past this many in a row, or this many characters in one.
_MOST_EQUAL, _LONGEST_EQUAL = 6, 300
# Past this many in a row, members are laid out as one text, which is far quicker.
_MOST_LAYOUTS = 500
_LONGEST_WORD = 20
_EMPTY: tuple[Payload, ...] = (None, "", [], {})


@dataclass(frozen=True, slots=True)
class Pair:
    """A side that does not exist is UNRECORDED."""

    # The key, or the position in the produced list; for an item that was not produced, in the seen list.
    name: str | int
    kind: Literal["equal", "changed", "dropped", "added", "duplicated"]
    produced: Payload
    seen: Payload


def payload_diff(produced: Payload, seen: Payload, sides: Sides, *, unrelated: bool = False) -> Layout:
    if is_unknown(produced) or is_unknown(seen):
        return sides.differing(*(_marked(_plain(value), ("  ", ""), stop=False) for value in (produced, seen)))
    if produced == seen and type(produced) is type(seen):
        return sides.same(_plain(produced))
    if seen in _EMPTY and produced not in _EMPTY:
        return nothing_arrived(
            produced, "nothing arrived" if seen is None else f"arrived empty: {spelled(seen)}", sides
        )
    pairs = pair_members(produced, seen) if sides.room > NARROWEST else None
    if pairs is not None:
        return Stack(
            layout
            for _, run in groupby(pairs, lambda pair: pair.kind)
            for layout in _members(list(run), sides, unrelated)
        )
    if isinstance(produced, str) and isinstance(seen, str):
        return text_diff(produced, seen, sides, unrelated=unrelated)
    return _unpaired(produced, seen, sides, unrelated)


def _unpaired(produced: Payload, seen: Payload, sides: Sides, unrelated: bool) -> Layout:
    """Two payloads whose members cannot be set side by side, such as a dict and a text."""
    if not is_tree(produced) and not is_tree(seen):
        # In JSON a change of type shows, as between 5 and "5".
        before, after = (json.dumps(value, ensure_ascii=False, default=repr) for value in (produced, seen))
        return text_diff(before, after, sides, unrelated=True)
    if holds(seen, produced):
        return sides.differing(*(_marked(_plain(value), ("  ", ""), stop=False) for value in (produced, seen)))
    if (isinstance(seen, str) and not unrelated) or (is_tree(produced) and is_tree(seen) and sides.room <= NARROWEST):
        indent = None if isinstance(seen, str) and "\n" not in seen else 2
        return text_diff(as_text(produced, indent=indent), as_text(seen, indent=indent), sides)
    return sides.differing(
        _marked(lambda width: value_layout(produced, width, "removed", sides.keywords), REMOVED),
        _marked(lambda width: value_layout(seen, width, "added"), ADDED),
    )


def nothing_arrived(produced: Payload, why: str, sides: Sides) -> Layout:
    return sides.differing(
        _marked(lambda width: value_layout(produced, width, "removed", sides.keywords), REMOVED),
        lambda width: hanging([("✗ ", "loss")], [(why, "loss italic")], width),
    )


def _plain(value: Payload) -> Side:
    return lambda width: value_layout(value, width)


def _marked(side: Side, mark: Styled, *, stop: bool = True) -> Side:
    return lambda width: Margin(side(width - 2), [mark], [mark], stop=stop)


def _members(pairs: Sequence[Pair], sides: Sides, unrelated: bool = False) -> Iterator[Layout]:
    """A run of members of one kind."""
    kind = pairs[0].kind
    noun = "item" if isinstance(pairs[0].name, int) else "key"
    if kind == "changed":
        yield from (_changed(pair, sides, unrelated) for pair in pairs)
    elif kind == "dropped":
        what = name_of(pairs[0].name).rstrip(":") if len(pairs) == 1 else counted(len(pairs), noun)
        yield sides.differing(
            _marked(_listed([(pair.name, pair.produced) for pair in pairs], "removed", sides), REMOVED),
            None
            if sides.unified
            else lambda width: hanging([("✗ ", "loss")], [(f"{what} missing", "loss italic")], width),
        )
    elif kind != "equal":
        yield sides.differing(None, _marked(_listed([(pair.name, pair.seen) for pair in pairs], "added", sides), ADDED))
        if kind == "duplicated":
            again = f"{counted(len(pairs), noun)} delivered twice"
            yield sides.differing(None, lambda width: hanging([("↑ ", "note")], [(again, "note italic")], width))
    elif sides.collapsed and len(pairs) > _MOST_EQUAL:
        yield from _members(pairs[:1], sides)
        yield sides.skipped(counted(len(pairs) - 2, noun))
        yield from _members(pairs[-1:], sides)
    elif sides.collapsed:
        for pair in pairs:
            text = as_text(pair.produced)
            is_long = len(text) > _LONGEST_EQUAL
            start = text[: _LONGEST_EQUAL // 3].partition("\n")[0].rsplit(" ", 1)[0]
            yield sides.same(_listed([(pair.name, f"{start} …" if is_long else pair.produced)], "", sides))
            if is_long:
                yield sides.skipped(f"{len(text) - len(start):,} more characters")
    else:
        yield sides.same(_listed([(pair.name, pair.produced) for pair in pairs], "", sides))


def _changed(pair: Pair, sides: Sides, unrelated: bool) -> Layout:
    """A word or a number stays on the line of its key."""
    values = pair.produced, pair.seen
    is_word = all(isinstance(value, str) and len(value) < _LONGEST_WORD and value.isalnum() for value in values)
    if is_word or all(isinstance(value, int | float) for value in values):
        return sides.differing(
            _marked(_listed([(pair.name, pair.produced)], "removed", sides), REMOVED),
            _marked(_listed([(pair.name, pair.seen)], "added", sides), ADDED),
        )
    title = sides.same(partial(paragraph, name_of(pair.name), role="accent bold"))
    return Stack([title, payload_diff(pair.produced, pair.seen, sides.deeper(), unrelated=unrelated)])


def _listed(members: Sequence[tuple[str | int, Payload]], role: str, sides: Sides) -> Side:
    keywords = sides.keywords if role == "removed" else None
    if len(members) > _MOST_LAYOUTS:
        text = "\n".join(f"{name_of(name)} {as_text(value) or spelled(value)}" for name, value in members)
        return lambda width: Wrapped([(text, role)], width)
    return lambda width: Stack(member_layout(name, value, width, role, keywords) for name, value in members)


def pair_members(produced: Payload, seen: Payload) -> list[Pair] | None:
    """None unless both are dicts or both are lists."""
    if isinstance(produced, dict) and isinstance(seen, dict):
        return [_pair(key, produced.get(key, UNRECORDED), seen.get(key, UNRECORDED)) for key in produced | seen]
    if isinstance(produced, list) and isinstance(seen, list):
        return list(_items(produced, seen))
    return None


def _pair(name: str | int, produced: Payload, seen: Payload) -> Pair:
    if produced is UNRECORDED or seen is UNRECORDED:
        return Pair(name, "dropped" if seen is UNRECORDED else "added", produced, seen)
    return Pair(name, "equal" if produced == seen and type(produced) is type(seen) else "changed", produced, seen)


def _items(produced: list[Payload], seen: list[Payload]) -> Iterator[Pair]:
    numbers: dict[str, int] = {}
    old, new = (
        [numbers.setdefault(json.dumps(item, sort_keys=True, default=repr), len(numbers)) for item in side]
        for side in (produced, seen)
    )
    most_edits = _BUDGET // max(len(old), len(new), 1)
    stretches = [(range(len(old)), range(len(new)))]
    if Levenshtein.distance(old, new, score_cutoff=most_edits) <= most_edits:
        stretches = [
            (range(op.src_start, op.src_end), range(op.dest_start, op.dest_end)) for op in Levenshtein.opcodes(old, new)
        ]
    surplus = Counter(new) - Counter(old)
    known = set(old)
    for before, after in stretches:
        for left, right in zip_longest(before, after):
            if left is not None:
                yield _pair(left, produced[left], UNRECORDED if right is None else seen[right])
            else:
                again = new[right] in known and surplus[new[right]] > 0
                surplus[new[right]] -= 1
                yield Pair(right, "duplicated" if again else "added", UNRECORDED, seen[right])
