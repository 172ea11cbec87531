"""Reading a request's JSON without parsing again what earlier requests held.

An agent sends its whole history with every call. A message that was seen before comes back as the same object, so
whatever is done with it afterwards (converting, masking, storing) can be done once too.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from handoff_trace.providers.messages import Json

_KEPT_CHARS = 32 * 2**20
# What a piece's objects weigh beside its text.
_OVERHEAD_CHARS = 500
_OPENING = re.compile(r"\s*\{\s*")
_NAME_END = re.compile(r"\s*:\s*")
_LIST_OPENING = re.compile(r"\[\s*")
_SEPARATOR = re.compile(r"\s*,?\s*")
_decode = json.JSONDecoder().raw_decode


@dataclass(slots=True)
class _Parsed:
    text: str
    value: Any
    # What came after it last time, and so most likely does now.
    following: "_Parsed | None" = None


class _Parser:
    def __init__(self) -> None:
        self._known: dict[str, _Parsed] = {}
        self._chars = 0

    def parse(self, text: str) -> Json:
        if self._chars > _KEPT_CHARS:
            self._known, self._chars = {}, 0
        body: Json = {}
        at = _after(_OPENING, text, 0)
        while not text.startswith("}", at):
            name, at = _decode(text, at)
            body[str(name)], at = self._value(text, _after(_NAME_END, text, at))
            at = _after(_SEPARATOR, text, at)
        return body

    def _value(self, text: str, at: int) -> tuple[Any, int]:
        if not text.startswith("[", at):
            piece = self._piece(text, at)
            return piece.value, at + len(piece.text)
        items, last, at = [], _Parsed("", None), _after(_LIST_OPENING, text, at)
        while not text.startswith("]", at):
            guess = last.following
            # Only an object's end is sure: "1" also begins "12".
            if not (guess and guess.text[0] == "{" and text.startswith(guess.text, at)):
                guess = last.following = self._piece(text, at)
            items.append((last := guess).value)
            at = _after(_SEPARATOR, text, at + len(last.text))
        return items, at + 1

    def _piece(self, text: str, at: int) -> _Parsed:
        value, end = _decode(text, at)
        if (piece := self._known.get(own := text[at:end])) is None:
            piece = self._known[own] = _Parsed(own, value)
            self._chars += len(own) + _OVERHEAD_CHARS
        return piece


_parser = _Parser()


def parse_body(content: bytes | str) -> Json | None:
    """The JSON object, or None if it is not one. Its values are shared with other requests: never change them."""
    try:
        return _parser.parse(content if isinstance(content, str) else content.decode())
    except (ValueError, RecursionError):
        return None


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    if found := pattern.match(text, at):
        return found.end()
    raise ValueError("not a JSON object")
