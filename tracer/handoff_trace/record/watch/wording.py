"""Which parts of a message are the program's own wording, as against the data that it put there.

The wording is in the strings of its source, and in the templates that it loads and fills. `f"Write a poem about
{topic}"` has a seam before the topic, so a later prompt that has only the topic was not cut there.
"""

import re
from collections.abc import Callable
from typing import Any

# A string is known by this many characters at each end, and is sought this far from each end of a message.
_END, _NEAR = 12, 2000
# Seams are sought in this many of a prompt's last messages, and sentences in that many at each end.
_SEAMED_MESSAGES, _END_MESSAGES = 4, 32
# A program may make a new template of every request.
_MOST_TEMPLATES = 500
_FIELD = re.compile(r"\{[\w.]*\}|%s")
# The "n" of an escaped line break begins none.
_SENTENCE = re.compile(r'(?<!\\)[^.。\n"\\{}\s][^.。\n"\\{}]{2,}')
_starts: set[str] = set()
_ends: set[str] = set()
_sentences: set[int] = set()
_templates: set[int] = set()


def note_string(string: str) -> None:
    for stretch in map(str.strip, _FIELD.split(string)) if " " in string else ():
        if len(stretch) >= _END:
            _starts.add(stretch[:_END])
            _ends.add(stretch[-_END:])
    _note_sentences(string)


def note_template(template: str) -> bool:
    """One that is filled as the program runs, and may come from a file. Returns whether it is new."""
    if is_new := len(_templates) < _MOST_TEMPLATES and hash(template) not in _templates:
        _templates.add(hash(template))
        _note_sentences(template)
    return is_new


def _note_sentences(string: str) -> None:
    _sentences.update(hash(each.rstrip()) for each in _SENTENCE.findall(string))


def seams_in(messages: list[Any]) -> list[str]:
    """The value of LLM_SEAMS."""
    return _rows(messages[-_SEAMED_MESSAGES:], _seams) if _starts else []


def sentences_in(messages: list[Any]) -> list[str]:
    """The value of LLM_WORDING."""
    ends = [*messages[:_END_MESSAGES], *messages[_END_MESSAGES:][-_END_MESSAGES:]]
    return _rows(ends, _sentence_ranges) if _sentences else []


def _rows(messages: list[Any], places_in: Callable[[str], list[int]]) -> list[str]:
    """They hold no text, which could be a part of a secret."""
    written = (each["parts"] for each in messages if each.get("role") in ("user", "system"))
    texts = (parts[0].get("content") for parts in written if len(parts) == 1)
    found = ((len(text), places_in(text)) for text in texts if type(text) is str)
    return [" ".join(map(str, (length, *places))) for length, places in found if places]


def _seams(text: str) -> list[int]:
    last = len(text) - _END
    near_start = range(min(last + 1, _NEAR))
    near_end = range(max(last - _NEAR, len(near_start)), last + 1)
    stretches = {at: text[at : at + _END] for at in (*near_start, *near_end)}
    starts = [at for at, stretch in stretches.items() if stretch in _starts and at]
    return sorted(starts + [at + _END for at, stretch in stretches.items() if stretch in _ends and at < last])


def _sentence_ranges(text: str) -> list[int]:
    """The start and the end of each run of the program's sentences."""
    places, was_known = list[int](), False
    for found in _SENTENCE.finditer(text):
        is_known = hash(found[0].rstrip()) in _sentences
        if is_known and was_known:
            places[-1] = found.end()
        elif is_known:
            places += found.span()
        was_known = is_known
    return places
