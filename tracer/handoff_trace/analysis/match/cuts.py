"""Recognising a text as a cut of another."""

import re
from dataclasses import dataclass
from typing import Literal

from rapidfuzz.distance import Postfix, Prefix

# What programs put in place of the text that they remove.
_SAYS_CUT = r"(?:truncat|omit|snip|elid|trimmed|clipped|\bcut\b|\bmore\b)"
MARKER = (
    rf"(?:\.{{3}}|…|[\[(<][^\[\]()<>\n]{{0,40}}(?:\.{{3}}|…|{_SAYS_CUT})[^\[\]()<>\n]{{0,40}}[\])>]"
    r"|[-=*]{2,5} ?(?:truncated|snip|cut|omitted) ?[-=*]{2,5})"
)
_COUNT = r"(?:and |\+)?\d[\d,]* (?:more|(?:more )?(?:char|word|line|token|byte)\w*(?: (?:omitted|truncated|more))?)"
_FILLER = re.compile(rf"\s*(?:(?:{MARKER}|{_COUNT}|truncated)\s*){{0,3}}", re.IGNORECASE)
_LONGEST_FILLER = 120
# Less than this at an end, or inside, may be there by chance.
_LEAST_END, _LEAST_MIDDLE = 8, 20


@dataclass(frozen=True, slots=True)
class Cut:
    kept: Literal["head", "tail", "ends", "middle"]
    # The ranges of the produced text that arrived.
    ranges: tuple[tuple[int, int], ...]

    @property
    def chars(self) -> int:
        return sum(end - start for start, end in self.ranges)


def find_cut(produced: str, seen: str) -> Cut | None:
    """How `seen` was cut from `produced`; None if it is no cut, or if only spaces and punctuation are missing."""
    cut = _cut(produced, seen)
    if cut is None and (bare := produced.strip()) != produced and (cut := _cut(bare, seen.strip())):
        shift = produced.index(bare)
        cut = Cut(cut.kept, tuple((start + shift, end + shift) for start, end in cut.ranges))
    if cut is None:
        return None
    edges = [0, *(edge for span in cut.ranges for edge in span), len(produced)]
    lost = (produced[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return cut if any(re.search(r"[^\s.,;:!?\"'`*]", part) for part in lost) else None


def _cut(produced: str, seen: str) -> Cut | None:
    total = len(produced)
    head, tail = Prefix.similarity(produced, seen), Postfix.similarity(produced, seen)
    if head and is_filler(seen[head:], seen[max(head - 2, 0) :], seen[head - 1 :]):
        return Cut("head", ((0, head),))
    rest = len(seen) - tail
    if tail and is_filler(seen[:rest], seen[: rest + 1], seen[: rest + 2]):
        return Cut("tail", ((total - tail, total),))
    tail = min(tail, len(seen) - head, total - head)
    if min(head, tail) >= _LEAST_END:
        between = seen[head : len(seen) - tail]
        # With no marker, a few words missing from the middle are an edit.
        marked = is_filler(between, seen[head - 1 : len(seen) - tail]) and between.strip()
        if marked or (not between.strip() and head + tail < 0.6 * total and min(head, tail) >= _LEAST_MIDDLE):
            return Cut("ends", ((0, head), (total - tail, total)))
    for inner in (seen, seen.strip(". …\n")):
        if len(inner) >= _LEAST_MIDDLE and (start := produced.find(inner)) > 0:
            return Cut("middle", ((start, start + len(inner)),))
    return None


def is_filler(*candidates: str) -> bool:
    """Several readings are tried, because a marker's first dot can pass for the text's own."""
    return any(len(text) <= _LONGEST_FILLER and _FILLER.fullmatch(text) for text in candidates)
