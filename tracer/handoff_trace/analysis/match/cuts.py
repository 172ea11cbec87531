"""Recognising a text as a part of another, and what the place where it stops says about how it was taken."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from rapidfuzz.distance import Postfix, Prefix

from handoff_trace.analysis.match.units import is_unit
from handoff_trace.model.ledger import Range
from handoff_trace.model.reply_json import opens_json
from handoff_trace.spans.masks import is_alnum

# What programs put in place of the text that they remove.
_SAYS_CUT = r"(?:truncat|omit|snip|elid|trimmed|clipped|\bcut\b|\bmore\b)"
MARKER = (
    rf"(?:\.{{3}}|…|[\[(<][^\[\]()<>\n]{{0,40}}(?:\.{{3}}|…|{_SAYS_CUT})[^\[\]()<>\n]{{0,40}}[\])>]"
    r"|[-=*]{2,5} ?(?:truncated|snip|cut|omitted) ?[-=*]{2,5})"
)
# One that says so in words, and so is a sign of a cut even where the whole text is unknown.
_TELLING_MARKER = re.compile(
    r"""(?:[\[(<]|\.{3}|…|[-=]{2}|\*{3}|\b_)[\w ,:;-]{0,40}\b(?:truncated|trimmed|clipped)\b(?!\.\w)
    (?:[\w ,.:;~/-]{0,80}?)(?:[\])>]|\.{3}|…|[-=*]{2}|_\b|$)
    |\[[. ]{0,5}(?:\w+\ ){0,2}\d[\d,]*\ (?:more\ )?(?:char|line|token|byte)\w*\ omitted\W*?\]
    |\[[. ]{0,5}omitted\ \d+\ (?:of\ \d+\ )?\w+[. ]{0,5}\]
    # A table or a column, as pandas prints one that is too long.
    |\[\d+\ rows\ x\ \d+\ columns\]|\bLength:\ \d+,\ dtype:\ \w+""",
    re.IGNORECASE | re.VERBOSE,
)
# The rest of a string in source code, or of a quotation in a manual.
_QUOTED = re.compile(r"""(?:[ .\])>]|\\n){0,8}["'`]""")
_COUNT = r"(?:and |\+)?\d[\d,]* (?:more|(?:more )?(?:char|word|line|token|byte)\w*(?: (?:omitted|truncated|more))?)"
_FILLER = re.compile(rf"\s*(?:(?:{MARKER}|{_COUNT}|truncated)\s*){{0,3}}", re.IGNORECASE)
_LONGEST_FILLER = 120
# Less than this at each end may be there by chance.
_LEAST_END = 8
_SENTENCE_END = re.compile(r"""[.!?:。！？：\n]["')*]*\s*\Z""")
_SENTENCE_END_NEXT = re.compile(r"[.!?。]?[ \t]*[\r\n]|[.!?]\s|[。！？]")
# A shorter text is a label, a name or a receipt. It may be shared by chance, and its absence says nothing.
TELLING = 20

# "limit": it splits a word or has a marker. "break": it ends between words or sentences.
# "unit": it is a title, a field, a code block or the like, or only a label was taken off.
Sign = Literal["limit", "break", "unit"]


@dataclass(frozen=True, slots=True)
class Cut:
    kept: Literal["head", "tail", "ends", "middle"]
    # The ranges of the produced text that arrived.
    ranges: tuple[Range, ...]
    # A marker such as "[truncated]" stands for the rest.
    marked: bool = False

    @property
    def chars(self) -> int:
        return sum(end - start for start, end in self.ranges)

    def lost(self, produced: str) -> list[str]:
        return [produced[start:end] for start, end in gaps(self.ranges, len(produced))]

    def sign(self, produced: str) -> Sign:
        """What speaks for a cut. Every route asks this, so a text cut in the same place gets the same verdict."""
        edges = [edge for span in self.ranges for edge in span if 0 < edge < len(produced)]
        if self.marked or any(splits_word(produced, edge) for edge in edges):
            return "limit"
        if self.kept == "middle" or (self.kept != "ends" and is_unit(produced, *self.ranges[0])):
            return "unit"
        end = self.ranges[0][1]
        breaks_a_sentence = self.kept == "head" and not ends_sentence(produced, end) and len(produced[end:].split()) > 1
        return "break" if breaks_a_sentence or len(produced) - self.chars >= TELLING else "unit"


def find_cut(produced: str, seen: str) -> Cut | None:
    """How `seen` was taken from `produced`; None if it is no part of it, or only spaces and punctuation are missing."""
    cut = _cut(produced, seen)
    if cut is None and (bare := produced.strip()) != produced and (cut := _cut(bare, seen.strip())):
        shift = produced.index(bare)
        cut = Cut(cut.kept, tuple((start + shift, end + shift) for start, end in cut.ranges))
    if cut is None or not has_words(cut.lost(produced)):
        return None
    return Cut(cut.kept, cut.ranges, marked=len(seen.strip()) > cut.chars)


def telling_marker(text: str) -> str | None:
    """A marker in the text that says that something was cut. A file that a tool has read may only speak of one."""
    # Much quicker than the pattern.
    lower = text.lower()
    if not any(word in lower for word in ("truncated", "trimmed", "clipped", "omitted", " columns]", ", dtype: ")):
        return None
    return next((marker[0].strip() for marker in _TELLING_MARKER.finditer(text) if _marks_a_cut(marker)), None)


def _marks_a_cut(marker: re.Match[str]) -> bool:
    """Code has `len(trimmed)` and "[truncated]" in quotes, and prose has "the id (truncated to 8)"."""
    text, (start, end) = marker.string, marker.span()
    if _QUOTED.match(text, end) and not (opens_json(text) and text[end] == '"'):
        return False
    before, after = text[max(start - 8, 0) : start].rstrip(" "), text[end : end + 8].lstrip(" .")
    is_bare_call = marker[0][0] in "([" and marker[0][1:-1].isidentifier() and text[start - 1 : start].isalnum()
    stands_apart = not before or not after or before.endswith(("\n", "\\n", "...", "…"))
    if marker[0][0] == "(" or (is_bare_call and "truncated" not in marker[0].lower()):
        return stands_apart and not is_bare_call
    return True


def gaps(ranges: Iterable[Range], length: int) -> list[Range]:
    """What the ranges leave of a text of that length."""
    found, reached = [], 0
    for start, end in (*sorted(ranges), (length, length)):
        if start > reached:
            found.append((reached, start))
        reached = max(reached, end)
    return found


def has_words(parts: Sequence[str]) -> bool:
    return any(re.search(r"[^\s.,;:!?\"'`*。]", part) for part in parts)


def splits_word(text: str, position: int) -> bool:
    return 0 < position < len(text) and is_alnum(text[position - 1 : position + 1])


def ends_sentence(text: str, position: int) -> bool:
    return bool(_SENTENCE_END.search(text, max(position - 8, 0), position) or _SENTENCE_END_NEXT.match(text, position))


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
        if marked or (not between.strip() and head + tail < 0.6 * total and min(head, tail) >= TELLING):
            return Cut("ends", ((0, head), (total - tail, total)))
    for inner in (seen, seen.strip(". …\n")):
        if len(inner) >= TELLING and (start := produced.find(inner)) > 0:
            return Cut("middle", ((start, start + len(inner)),))
    return None


def is_filler(*candidates: str) -> bool:
    """Several readings are tried, because a marker's first dot can pass for the text's own."""
    return any(len(text) <= _LONGEST_FILLER and _FILLER.fullmatch(text) for text in candidates)
