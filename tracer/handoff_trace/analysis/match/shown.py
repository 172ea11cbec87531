"""What some texts, such as a prompt, show of a value: which of its fields, and which of its sentences."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from handoff_trace.analysis.match.index import SHORTEST
from handoff_trace.analysis.match.words import Haystack, Lexicon, Words
from handoff_trace.model.payloads import as_text, is_message, parsed, texts
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

_SENTENCE = re.compile(r"[^\n.!?。！？]{1,200}(?:[.!?](?!\s)[^\n.!?。！？]{0,200})*[.!?。！？]*")
_NUMBERING = re.compile(r"\A(?:\d+ )+")
_SAMPLES = 6


class Remainder(NamedTuple):
    # The length of the sentences that were found, and those that were not.
    found: int
    missing: list[str]

    @property
    def share(self) -> float:
        return self.found / max(self.found + sum(map(len, self.missing)), 1)


def remainder(parts: Sequence[str], haystacks: Sequence[Haystack], kept: Sequence[str] = ()) -> Remainder:
    """A sentence that is also in `kept` proves nothing. If a sample finds none, only the sample is given as missing."""
    shown = Haystack(map(Words, kept))
    sentences = [sentence for part in parts for sentence in _SENTENCE.findall(part)]

    def is_there(sentence: str) -> bool | None:
        words = _NUMBERING.sub("", Words(sentence).words)
        if len(words) < SHORTEST or shown.contains(words):
            return None
        return any(haystack.contains(words) for haystack in haystacks)

    sample = {sentence: is_there(sentence) for sentence in sentences[:: len(sentences) // _SAMPLES + 1]}
    if any(sample.values()):
        sample = {sentence: is_there(sentence) for sentence in sentences}
    found = sum(len(sentence) for sentence, there in sample.items() if there)
    return Remainder(found, [sentence.strip() for sentence, there in sample.items() if there is False])


def part_shown(value: Payload, prompt: Haystack, lexicon: Lexicon, cuts: Mapping[str, str]) -> Payload:
    """UNRECORDED if none of it shows. `cuts` gives what is left of the texts that are known to be cut."""
    part = _project(value, prompt, lexicon, cuts)
    # A few short words or numbers may be in any prompt, unless they are all that there is.
    return part if part == value or sum(map(len, texts(part))) >= SHORTEST else UNRECORDED


def _project(value: Payload, prompt: Haystack, lexicon: Lexicon, cuts: Mapping[str, str]) -> Payload:
    if is_unknown(value):
        return UNRECORDED
    if isinstance(value, dict) and is_message(value) and isinstance(value.get("content"), str):
        content = value["content"] and _project(value["content"], prompt, lexicon, cuts)
        return UNRECORDED if content is UNRECORDED else {**value, "content": content}
    if isinstance(value, dict | list):
        return _members(value, lambda item: _project(item, prompt, lexicon, cuts))
    text = as_text(value)
    if text in cuts:
        return cuts[text]
    if prompt.holds(lexicon[text].words):
        return value
    structure = parsed(value)
    return UNRECORDED if structure is value else _project(structure, prompt, lexicon, cuts)


def _members(value: Payload, project: Callable[[Payload], Payload]) -> Payload:
    items = value.items() if isinstance(value, dict) else enumerate(value)
    kept = {name: project(item) if _shows(item) else item for name, item in items}
    kept = {name: item for name, item in kept.items() if item is not UNRECORDED}
    if not any(map(_shows, kept.values())):
        return UNRECORDED
    return kept if isinstance(value, dict) else _items(value, kept)


def _items(whole: list[Payload], kept: dict[Any, Payload]) -> Payload:
    """What every record has, such as its kind, does not show that any one of them arrived."""
    shared = set(texts(whole[0])).intersection(texts(whole[-1])) if len(whole) > 1 else set()
    items = [item for place, item in kept.items() if item == whole[place] or not shared.issuperset(texts(item))]
    return items or UNRECORDED


def _shows(value: Payload) -> bool:
    """Empty values and flags have no one spelling to look for."""
    return not (value is None or isinstance(value, bool) or value in ("", [], {}))
