"""The part of a value that some texts, such as a prompt, hold."""

from collections.abc import Mapping
from typing import Any

from handoff_trace.analysis.match.words import Haystack, Lexicon
from handoff_trace.model.payloads import as_text, is_message, parsed, texts
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown


def part_shown(value: Payload, prompt: Haystack, lexicon: Lexicon, cuts: Mapping[str, str]) -> Payload:
    """UNRECORDED if none of it shows. `cuts` gives what is left of the texts that are known to be cut."""
    part = _project(value, prompt, lexicon, cuts)
    # A few short words or numbers may be in any prompt, unless they are all that there is.
    return part if part == value or sum(map(len, texts(part))) >= 12 else UNRECORDED


def _project(value: Payload, prompt: Haystack, lexicon: Lexicon, cuts: Mapping[str, str]) -> Payload:
    if is_unknown(value):
        return UNRECORDED
    if isinstance(value, dict) and is_message(value) and isinstance(value.get("content"), str):
        content = value["content"] and _project(value["content"], prompt, lexicon, cuts)
        return UNRECORDED if content is UNRECORDED else {**value, "content": content}
    if isinstance(value, dict | list):
        if cuts and (text := as_text(value)) in cuts:
            return cuts[text]
        items = value.items() if isinstance(value, dict) else enumerate(value)
        kept = {name: _project(item, prompt, lexicon, cuts) if _shows(item) else item for name, item in items}
        kept = {name: item for name, item in kept.items() if item is not UNRECORDED}
        if not any(map(_shows, kept.values())):
            return UNRECORDED
        return kept if isinstance(value, dict) else _items(value, kept)
    text = as_text(value)
    if text in cuts:
        return cuts[text]
    if prompt.holds(lexicon[text].words):
        return value
    structure = parsed(value)
    return UNRECORDED if structure is value else _project(structure, prompt, lexicon, cuts)


def _items(whole: list[Payload], kept: dict[Any, Payload]) -> Payload:
    """What every record has, such as its kind, does not show that any one of them arrived."""
    shared = set(texts(whole[0])).intersection(texts(whole[-1])) if len(whole) > 1 else set()
    items = [item for place, item in kept.items() if item == whole[place] or not shared.issuperset(texts(item))]
    return items or UNRECORDED


def _shows(value: Payload) -> bool:
    """Empty values and flags have no one spelling to look for."""
    return not (value is None or isinstance(value, bool) or value in ("", [], {}))
