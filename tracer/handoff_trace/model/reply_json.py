"""Finds the JSON in a model's reply, among fences, prose and thinking blocks, in linear time."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

_THINKING_TAG = re.compile(r"<(/?)(?:think|thinking|thought|reasoning)>|\[(/?)THINK\]", re.IGNORECASE)
_OPENING = re.compile(r"""\{\s*+["'}]|\[\s*+(?:["'{\[]|-?[0-9.]++\s*+[,\]])""")
_FENCE = re.compile(r"^[ \t]*```(?:json)?[ \t]*\r?\n\s*", re.MULTILINE | re.IGNORECASE)
_TOKEN = re.compile(
    r"""(?P<double>"(?:[^"\\]++|\\.)*+"?)|'(?P<single>(?:[^'\\]++|\\.)*+)(?P<closed>'?)"""
    r"|(?P<comma>,(?=\s*+[}\]]))|(?P<word>\b(?:True|False|None)\b)|(?P<open>[{\[])|(?P<close>[}\]])",
    re.DOTALL,
)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
# A failed attempt can cost a pass over the text, so a bound on failures keeps the search linear.
_MAX_FAILURES = 50
_MAX_REPAIRED_CHARS = 100_000

_TYPED = json.JSONDecoder(strict=False)
NUMBERS_AS_TEXT = json.JSONDecoder(strict=False, parse_int=str, parse_float=str, parse_constant=str)
"""Keeps the version 1.10 from becoming 1.1."""


def find_json(text: str) -> Any:
    """The JSON value that `text` is, else the longest object or array in it, else None."""
    return max(json_values(text), key=lambda found: found[1], default=(None, 0))[0]


def json_values(text: str, decoder: json.JSONDecoder = _TYPED) -> Iterator[tuple[Any, int]]:
    """Each outermost JSON value outside thinking blocks, with its length in characters."""
    if whole := whole_json(text, decoder):
        yield whole
        return
    visible = without_thinking(text)
    position = failures = 0
    repairable = _MAX_REPAIRED_CHARS
    while failures < _MAX_FAILURES and (opening := _OPENING.search(visible, position)):
        start = opening.start()
        try:
            value, position = decoder.raw_decode(visible, start)
        except json.JSONDecodeError as error:
            failures += 1
            repaired, length = _repair(visible[start : start + repairable])
            repairable -= length
            try:
                value, position = decoder.decode(repaired), start + length
            except (ValueError, RecursionError):
                # Going on from the fault keeps a piece of a broken object from passing as the answer.
                position = max(error.pos, start + 1)
                continue
        except (ValueError, RecursionError):
            return
        yield value, position - start


def whole_json(text: str, decoder: json.JSONDecoder = _TYPED) -> tuple[Any, int] | None:
    """The value that `text` is, apart from thinking and a code fence, with its length in characters."""
    # The untouched text goes first, because a JSON string may itself hold a tag or a fence.
    for whole in (text, without_fence(without_thinking(text))):
        with contextlib.suppress(ValueError, RecursionError):
            return decoder.decode(whole), len(whole)
    return None


def first_json(text: str, decoder: json.JSONDecoder) -> tuple[Any, int] | None:
    """As `whole_json`, else the value in the first fence or at the first opening. Nothing is repaired.

    If that one is broken, the decoder's error is raised: a later one would pass off a part as the whole.
    """
    if whole := whole_json(text, decoder):
        return whole
    visible = without_thinking(text)
    if fence := _FENCE.search(visible):
        return decoder.raw_decode(visible[fence.end() :])
    if opening := _OPENING.search(visible):
        return decoder.raw_decode(visible[opening.start() :])
    return decoder.raw_decode(visible) if visible.startswith(("{", "[")) else None


def opens_json(text: str) -> bool:
    """Whether `text` starts as a JSON object or array would."""
    return _OPENING.match(text) is not None


def without_thinking(text: str) -> str:
    """Drops thinking blocks, also one left open or one whose opening tag was in the prompt template."""
    kept: list[str] = []
    position, thinking = 0, False
    for tag in _THINKING_TAG.finditer(text):
        closing = bool(tag[1] or tag[2])
        if not thinking and not closing:
            kept.append(text[position : tag.start()])
        position, thinking = tag.end(), not closing
    if not thinking:
        kept.append(text[position:])
    return "".join(kept).strip()


def without_fence(text: str) -> str:
    """The body of `text` when it is one code block, closed or not."""
    if not text.startswith("```"):
        return text
    first_line, newline, body = text.partition("\n")
    return (body if newline else first_line).strip().strip("`").strip()


def _repair(text: str) -> tuple[str, int]:
    """Rewrites the first bracketed value's trailing commas and Python spellings. Also gives its length in `text`."""
    parts: list[str] = []
    position = depth = 0
    for token in _TOKEN.finditer(text):
        parts.append(text[position : token.start()])
        position = token.end()
        if token["closed"]:
            parts.append('"' + re.sub(r'\\.|"', _requote, token["single"]) + '"')
        elif not token["comma"]:
            parts.append(_PYTHON_WORDS.get(token[0], token[0]))
        depth += bool(token["open"]) - bool(token["close"])
        if depth == 0:
            break
    return "".join(parts), position


def _requote(found: re.Match[str]) -> str:
    return {'"': '\\"', "\\'": "'"}.get(found[0], found[0])
