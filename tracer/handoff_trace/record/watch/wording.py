"""Which parts of a message are the program's own wording, as against the data that it put there.

The wording is in the strings of its source, and in the templates that it loads and fills. In `f"Write a poem about
{topic}"` it ends before the topic, so a later prompt that has only the topic was not cut there.
"""

import re
from collections.abc import Iterator
from typing import Any

# Wording that shares its sentence with data is known by this many characters at its outer end.
_END = 8
# It is sought in this many messages at each end of a prompt.
_END_MESSAGES = 32
# A program may make a new template of every request.
_MOST_TEMPLATES = 500
_FIELD = re.compile(r"\{+ ?[\w.]* ?\}+|%s")
# The "n" of an escaped line break begins none.
_SENTENCE = re.compile(r'(?<!\\)[^.。\n"\\{}\s][^.。\n"\\{}]{2,}')
# By the hash of a sentence, that of the stretch between two fields which holds it.
_sentences: dict[int, int] = {}
# By their outer ends: the sentences that data may go on from, and those that it may lead up to.
_openings: dict[str, list[str]] = {}
_closings: dict[str, list[str]] = {}
_templates: set[int] = set()


def note_string(string: str) -> None:
    for stretch in _FIELD.split(string):
        sentences = [each.rstrip() for each in _SENTENCE.findall(stretch)]
        for sentence in sentences:
            _sentences.setdefault(hash(sentence), hash(stretch))
        if sentences:
            _note_part(_openings, sentences[-1][:_END], sentences[-1])
            _note_part(_closings, sentences[0][-_END:], sentences[0])


def _note_part(parts: dict[str, list[str]], end: str, sentence: str) -> None:
    """A key or a name is no wording."""
    if len(end) == _END and (" " in sentence or not sentence.isascii()) and sentence not in parts.get(end, ()):
        parts[end] = sorted([*parts.get(end, ()), sentence], key=len, reverse=True)


def note_template(template: str) -> bool:
    """One that is filled as the program runs, and may come from a file. Returns whether it is new."""
    if is_new := len(_templates) < _MOST_TEMPLATES and hash(template) not in _templates:
        _templates.add(hash(template))
        note_string(template)
    return is_new


def wording_in(messages: list[Any]) -> list[str]:
    """The value of LLM_WORDING. It holds no text, which could be a part of a secret."""
    ends = [*messages[:_END_MESSAGES], *messages[_END_MESSAGES:][-_END_MESSAGES:]] if _sentences else []
    written = (each["parts"] for each in ends if each.get("role") in ("user", "system"))
    texts = (parts[0].get("content") for parts in written if len(parts) == 1)
    found = ((len(text), _ranges(text)) for text in texts if type(text) is str)
    return [" ".join(map(str, (length, *places))) for length, places in found if places]


def _ranges(text: str) -> list[int]:
    """The start and the end of each stretch of wording."""
    places, last = list[int](), None
    for start, piece in _pieces(text):
        stretch = _sentences.get(hash(piece))
        if stretch is not None and stretch == last:
            places[-1] = start + len(piece)
        elif stretch is not None:
            places += start, start + len(piece)
        last = stretch
    return places


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """Each sentence with its start. One that has wording only at its ends gives those, with nothing between them."""
    for found in _SENTENCE.finditer(text):
        start, sentence = found.start(), found[0].rstrip()
        if hash(sentence) in _sentences or not (sentence[:_END] in _openings or sentence[-_END:] in _closings):
            yield start, sentence
            continue
        opening = next(filter(sentence.startswith, _openings.get(sentence[:_END], ())), "")
        closing = next(filter(sentence[len(opening) :].endswith, _closings.get(sentence[-_END:], ())), "")
        yield from ((start, opening), (start, ""), (start + len(sentence) - len(closing), closing))
