"""Telling the JavaScript or TypeScript function that made a model call from the helpers through which it went.

    const ask = (prompt) => client.responses.create({ model: "m", input: prompt });
    const plan = (job) => ask(`Plan this: ${job}`);
    const review = (text) => ask(`Review this: ${text}`);

Several functions call `ask`, and the prompt's words are theirs, so its calls are `plan`'s and `review`'s. As in Python,
this is read from the code and not from the calls so far, so that a step has one name from its first call to its last.
"""

import functools
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

_SUFFIXES = frozenset({".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"})
# The start of a string, up to an escape or a `${`.
_WORDS = re.compile(r"""["'`](?=\s*([^"'`\\$\n]{6,40}))""")
# What a function without a name is known by: addNode("planner", async (state) => …), app.post("/chat", …).
_LABEL = re.compile(r"""\(\s*["'`]([^"'`\n]{1,60})["'`]\s*,[^"'`]*(?:=>|function\b)""")
_FUNCTION_OR_INSIDE = re.compile(r"^\s|=>|\bfunction\b")
# A longer file is a bundle, whose lines say nothing.
_MOST_BYTES = 2**20


class Frame(NamedTuple):
    # Empty for a function without one, and for a module's top level.
    name: str
    file: str
    line: int
    # The function's first line. 0 for a module's top level.
    first: int


def acting_frames(frames: Sequence[Frame], prompt: str) -> list[Frame]:
    """The frames from that of the function which made the call, outwards. A plain callback is part of its caller."""
    named = [frame._replace(name=_name_of(frame)) for frame in frames]
    named = [frame for frame in named if frame.name or not frame.first] or named
    chosen = 0
    for place, (inner, outer) in enumerate(pairwise(named)):
        if not outer.first:
            break
        is_shared, outer_wrote = _is_shared(inner, outer), _wrote(outer, prompt)
        if _wrote(inner, prompt) and not (is_shared and outer_wrote):
            break
        # A shared helper may have private helpers of its own, which are then looked through with it.
        if is_shared and (place == chosen or outer_wrote):
            chosen = place + 1
    return named[chosen:]


def _name_of(frame: Frame) -> str:
    if frame.name or not frame.first:
        return frame.name.rpartition(".")[2]
    label = _LABEL.search("".join(_lines(frame.file)[frame.first - 1 : frame.first]))
    return label[1] if label else ""


def _wrote(frame: Frame, prompt: str) -> bool:
    """Whether words of the function's own are in the prompt."""
    return any(words in prompt for words in _words(frame.file, frame.first))


@functools.lru_cache(maxsize=4096)
def _words(file: str, first: int) -> list[str]:
    text = "\n".join(_lines(file)[n] for n in _extent(file, first))
    return [words for words in _WORDS.findall(text) if " " in words]


@functools.lru_cache(maxsize=4096)
def _is_shared(inner: Frame, outer: Frame) -> bool:
    """Whether the outer function calls the inner one by name, and another does too, in a file near them."""
    call = re.compile(rf"(?<![\w$]){re.escape(inner.name)}\s*(?:<[^()]*>)?\(")
    own = {(frame.file, n) for frame in (inner, outer) for n in _extent(frame.file, frame.first)}
    if not any(call.search(_lines(outer.file)[n]) for n in _extent(outer.file, outer.first)):
        return False
    return any(
        (file, n) not in own and call.search(line) and _FUNCTION_OR_INSIDE.search(line)
        for file in {inner.file, outer.file, *_importers(inner.file, outer.file)}
        for n, line in enumerate(_lines(file))
    )


def _importers(file: str, other: str) -> list[str]:
    """The files beside these two that import the first."""
    path = Path(file)
    module = path.parent.name if path.stem == "index" else path.stem
    imported = re.compile(rf"""/{re.escape(module)}(?:/index)?(?:\.\w+)?["']""")
    near = (str(each) for folder in {path.parent, Path(other).parent} for each in folder.glob("*.*[sx]"))
    return [each for each in near if Path(each).suffix in _SUFFIXES and any(map(imported.search, _lines(each)))]


def _extent(file: str, first: int) -> range:
    """The indexes of a function's lines. It ends where the indentation comes back to that of its first."""
    lines = _lines(file)
    if not 0 < first <= len(lines):
        return range(0)
    indent = len(lines[first - 1]) - len(lines[first - 1].lstrip())
    # A template's text may start at the margin, and a list of parameters may end there.
    is_in_template = lines[first - 1].count("`") % 2
    for n, line in enumerate(lines[first:], first):
        if not is_in_template and line[: indent + 1].strip() and not re.match(r"\s*\}?\).*(\{|=>)\s*$|\s*\}:", line):
            return range(first - 1, n)
        is_in_template ^= line.count("`") % 2
    return range(first - 1, len(lines))


@functools.lru_cache(maxsize=512)
def _lines(file: str) -> list[str]:
    with suppress(OSError, ValueError):
        if (path := Path(file)).is_file() and path.stat().st_size <= _MOST_BYTES:
            return path.read_text(encoding="utf-8", errors="replace").split("\n")
    return []
