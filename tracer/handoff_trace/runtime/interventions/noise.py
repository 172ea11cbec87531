"""Telling whether something is asked as it was before, apart from noise: a random file name, an id, a clock, a mask."""

import functools
import json
import re
from collections.abc import Container, Mapping
from typing import Any

from handoff_trace.providers.api import ModelRequest
from handoff_trace.runtime.interventions.inputs import shared_start
from handoff_trace.spans.masks import FIRST_GLYPH, GLYPHS
from handoff_trace.spans.payload import Payload

# Every key and value of a request or a tool call, in order. The requests of one conversation share most of theirs.
Leaves = tuple[str, ...]
# From a recorded word, or a mask, to what stands in its place now.
Noise = dict[str, str]

MASK = re.compile(f"[{chr(FIRST_GLYPH)}-{chr(FIRST_GLYPH + GLYPHS - 1)}]+")
_WORD = re.compile(r"\w(?:[\w.:-]*\w)?", re.ASCII)
_LONGEST_WORD = 200
_AMOUNT = re.compile(r"\d{1,8}(?:\.\d{1,4})?")
# With a digit, or as `tempfile` makes a name: eight random characters, which need not hold one.
_MADE_UP = re.compile(r"(?=.{5}).*\d.*|tmp\w{8}.*|.*[_-][a-z_]{8}(?:\.\w+)?|\w{8,}\.\w{1,5}")


def leaves(value: Payload) -> Leaves:
    found, pending = [], [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            found.append(f"{{{len(item)}")
            pending += [part for key in sorted(item, reverse=True) for part in (item[key], key)]
        elif isinstance(item, list):
            found.append(f"[{len(item)}")
            pending += reversed(item)
        else:
            found.append(item if isinstance(item, str) else f"={item!r}")
    return tuple(found)


def leaves_of(request: ModelRequest) -> Leaves:
    return leaves(json.loads(request.key()))


def noise_between(recorded: Leaves, live: Leaves, varying: Container[str] | None = None) -> Noise | None:
    """None if they differ by more than noise. With `varying`, no other words than those count as noise.

    "Read /tmp/tmpk3x9_a1b" and "Read /tmp/tmp77qzmm0c" give {"tmpk3x9_a1b": "tmp77qzmm0c"}.
    """
    if len(recorded) != len(live):
        return None
    noise: Noise = {}
    for old, new in zip(recorded, live, strict=True):
        if old != new:
            if (found := _noise_in(old, new)) is None:
                return None
            noise |= found
    return noise if varying is None or all(word in varying or MASK.match(word) for word in noise) else None


@functools.lru_cache(maxsize=2048)
def _noise_in(old: str, new: str) -> Noise | None:
    noise: Noise = {}
    while old != new:
        at = shared_start(old, new)
        was, now = _random_word(old, at), _random_word(new, at)
        if MASK.match(old, at):
            # A mask is as long as its secret.
            mask = next(each.span() for each in MASK.finditer(old) if each.end() > at)
            was, now = mask, mask if mask[1] <= len(new) else None
        if not was or not now or was[0] != now[0]:
            return None
        word, other = old[slice(*was)], new[slice(*now)]
        # An id that is cut short is a loss, and no noise.
        if word.startswith(other) or other.startswith(word):
            return None
        noise[word] = other
        old, new = old[was[1] :], new[now[1] :]
    return noise


def _random_word(text: str, at: int) -> tuple[int, int] | None:
    """Where the word at that place lies, if it could have been drawn by chance or read from a clock."""
    word = next((each for each in _WORD.finditer(text, max(at - _LONGEST_WORD, 0)) if each.end() >= at), None)
    if word is None or word.start() > at or _AMOUNT.fullmatch(word[0]):
        return None
    is_in_path = text[word.start() - 1 : word.start()] in ("/", "\\") and len(word[0]) >= 8
    return word.span() if is_in_path or _MADE_UP.fullmatch(word[0]) else None


def renamed(value: Any, noise: Mapping[str, str]) -> Any:
    """A recorded reply or result as it would read now: with the present file names, and secrets for their masks."""
    if not noise:
        return value
    if isinstance(value, str):
        value = MASK.sub(lambda mask: noise.get(mask[0], mask[0]), value)
        return _WORD.sub(lambda word: noise.get(word[0], word[0]), value)
    if isinstance(value, dict):
        return {key: renamed(item, noise) for key, item in value.items()}
    return [renamed(item, noise) for item in value] if isinstance(value, list) else value
