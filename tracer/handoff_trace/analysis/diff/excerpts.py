"""Deciding whether a text's opening or ending, found inside another text, is a cut or only something they share."""

import re
from dataclasses import dataclass
from typing import Literal

from handoff_trace.analysis.diff.openings import Openings
from handoff_trace.analysis.diff.picking import is_picked
from handoff_trace.analysis.match.cuts import MARKER, Cut, is_filler
from handoff_trace.analysis.match.words import Words
from handoff_trace.spans.masks import is_alnum

# "certain": a split word or a marker. "measured": a round length. "plausible": it is long and stands apart.
Evidence = Literal["certain", "measured", "plausible"]

_MARKER_NEXT = re.compile(rf"[ \t]*(?:\.{{3}}|…)|\s*{MARKER}", re.IGNORECASE)
_MARKER_LAST = re.compile(rf"(?:{MARKER})\s{{0,3}}\Z", re.IGNORECASE)
_BREAK_NEXT = re.compile(r"""[ \t]*(?:\Z|[\r\n"'`<|\])}”»])|[.;,!?]""")
_BREAK_LAST = re.compile(r"""(?:\A|[\n:=>|"'`\[({“«.!?。：])[ \t*#-]*\Z""")
_SENTENCE_END = re.compile(r"""[.!?。！？\n]["')*]*\s*\Z""")
# "tank" beside "tanks", or "item 1" beside "item 12", is another word and not half of one.
_INFLECTION = re.compile(r"(?:s|es|d|ed|ing|ly|er|\d+)\b")
_JSON_VALUE = re.compile(r"""(?:["']\s*:\s*|[=\[]|["'],\s*)["']\Z""")
# The fewest characters that count as a cut, by what speaks for one.
_SPLIT, _SENTENCE, _PHRASE, _LABELLED, _IN_PROSE, _QUOTED = 18, 25, 40, 50, 70, 100


@dataclass(frozen=True, slots=True)
class Match:
    """A stretch of a text's `words` that equals the start, or the end, of a source's."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Excerpt:
    cut: Cut
    evidence: Evidence
    # The source's part as it stands in the other text, with any marker between its ends.
    kept: str


def find_excerpt(source: Words, text: Words, head: Match | None, tail: Match | None) -> Excerpt | None:
    """The cut of `source` that the matches in `text` show, if they show one."""
    if head and tail and head.start < tail.start and head.end < tail.end:
        return _ends(source, text, head, tail)
    return (_head(source, text, head) if head else None) or (_tail(source, text, tail) if tail else None)


def find_excerpt_in(source: Words, text: Words) -> Excerpt | None:
    """The cut of `source` that stands anywhere in `text`."""
    found = []
    for known, words in ((source.words, text.words), (source.words[::-1], text.words[::-1])):
        openings = Openings()
        openings.add(known)
        found.append(max(((length, start) for start, length, _ in openings.scan(words)), default=None))
    (head, tail), total = found, len(text.words)
    return find_excerpt(
        source,
        text,
        Match(head[1], head[1] + head[0]) if head else None,
        Match(total - tail[1] - tail[0], total - tail[1]) if tail else None,
    )


def find_broken_json(source: Words, text: Words, head: Match) -> Excerpt | None:
    """A serialised value that stops with its brackets open. Picked fields would have been closed."""
    opening = text.in_plain(head.start)
    before = re.search(r"""[\[{][\s\[{"']*\Z""", text.plain[max(opening - 40, 0) : opening])
    kept, edge = _head_edge(source, text, head)
    after = re.match(r"[^\w\n]*(?:\s*[\]}])*", text.plain[edge : edge + 200])
    if not before or not after or kept < _PHRASE:
        return None
    piece, stop = before[0] + text.plain[opening:edge] + after[0], edge + after.end()
    # An indented line that follows is the rest of a value that differs, laid out over several lines.
    stopped = _MARKER_NEXT.search(text.plain, edge, stop + 60) or re.match(
        r"\n(?![ \t])|\Z", text.plain[stop : stop + 2]
    )
    if not stopped or sum(map(piece.count, "[{")) <= sum(map(piece.count, "]}")):
        return None
    kept = min(kept + len(after[0].partition("...")[0]), len(source.plain))
    return _excerpt(source, "head", [(0, kept)], "certain")


def _head(source: Words, text: Words, match: Match) -> Excerpt | None:
    end, edge = _head_edge(source, text, match)
    old, new = source.plain, text.plain
    kept = old[:end]
    split = _splits(old, end) and not _splits(new, edge) and not _INFLECTION.match(old, end)
    if split or _MARKER_NEXT.match(new, edge):
        return _excerpt(source, "head", [(0, end)], "certain") if end >= _SPLIT else None
    at_sentence = bool(_SENTENCE_END.search(kept[-8:]) or re.match(r"[.!?。]?[ \t]*[\r\n]|[.!?]\s", old[end : end + 4]))
    apart = bool(_BREAK_NEXT.match(new, edge))
    evidence = _evidence(source.in_text(end), len(old) - end, at_sentence, apart, _lead(text, match))
    if evidence is None or is_picked(old, 0, end):
        return None
    return _excerpt(source, "head", [(0, end)], evidence)


def _tail(source: Words, text: Words, match: Match) -> Excerpt | None:
    start, edge = _tail_edge(source, text, match)
    old, new = source.plain, text.plain
    lead, length = new[max(edge - 100, 0) : edge], len(old) - start
    if (_splits(old, start) and not _splits(new, edge)) or _MARKER_LAST.search(lead):
        return _excerpt(source, "tail", [(start, len(old))], "certain") if length >= _SPLIT else None
    at_sentence = bool(_SENTENCE_END.search(old[max(start - 8, 0) : start]))
    chars = len(source.text) - source.in_text(start)
    evidence = _evidence(chars, start, at_sentence, bool(_BREAK_LAST.search(lead)), lead)
    # Closing formulas are shared more often than openings.
    if evidence is None or (evidence == "plausible" and length < _PHRASE) or is_picked(old, start, len(old)):
        return None
    return _excerpt(source, "tail", [(start, len(old))], evidence)


def _ends(source: Words, text: Words, head: Match, tail: Match) -> Excerpt | None:
    old, new = source.plain, text.plain
    (end, left), (start, right) = _head_edge(source, text, head), _tail_edge(source, text, tail)
    if not is_filler(new[left:right]):
        # Two halves of words may have been joined into one.
        while left < right and end < start and old[end] == new[left]:
            end, left = end + 1, left + 1
        while left < right and end < start and old[start - 1] == new[right - 1]:
            start, right = start - 1, right - 1
    between, missing = new[left:right], start - end
    split = _splits(old, end) or _splits(old, start)
    if missing <= len(between) or len(old) - missing < _SENTENCE:
        return None
    marked = bool(between.strip()) and is_filler(between)
    # Without a marker, a few words missing from the middle are an edit.
    if not marked and (missing < 0.4 * len(old) or len(between.strip()) > (60 if split else 0)):
        return None
    return _excerpt(
        source, "ends", [(0, end), (start, len(old))], "certain" if marked or split else "plausible", between
    )


def _evidence(kept: int, lost: int, at_sentence: bool, apart: bool, lead: str) -> Evidence | None:
    """What speaks for a cut between two words. `apart`: the other text does not run on from it."""
    if lost < 20:
        return None
    introduced = bool(_BREAK_LAST.search(lead))
    if not at_sentence and _is_round(kept) and kept >= (30, 50, 100)[2 - apart - introduced]:
        return "measured"
    quoted = lead.endswith(('"', "'", "“", "«")) and not lead.endswith('"""') and not _JSON_VALUE.search(lead)
    labelled = quoted and lead[:-1].rstrip().endswith(":")
    if kept < (_LABELLED if labelled else _QUOTED if quoted else 0 if introduced else _IN_PROSE):
        return None
    least = _SENTENCE if at_sentence and apart else _PHRASE
    return "plausible" if (at_sentence or apart) and kept >= least else None


def _is_round(length: int) -> bool:
    return length % 10 == 0 or length % 64 == 0


def _splits(text: str, position: int) -> bool:
    return 0 < position < len(text) and is_alnum(text[position - 1 : position + 1])


def _lead(text: Words, match: Match) -> str:
    start = text.in_plain(match.start)
    return text.plain[max(start - 100, 0) : start]


def _head_edge(source: Words, text: Words, match: Match) -> tuple[int, int]:
    """Where the agreement ends, in the plain source and in the plain text."""
    old, new, length = source.plain, text.plain, match.end - match.start
    if source.words[length - 1] == " " or text.words[match.end : match.end + 1] not in ("", " "):
        length = max(source.words.rfind(" ", 0, length), 1)
    end, edge = source.in_plain(length), text.in_plain(match.start + length)
    # The template's next line may begin with the word that the source goes on with.
    _, newline, run_on = new[max(edge - 16, 0) : edge].rpartition("\n")
    chance = len(Words(run_on).words) + 1
    if newline and chance < length and re.match(r":| \w", new[edge : edge + 2]):
        end, edge = source.in_plain(length - chance), text.in_plain(match.start + length - chance)
    gap = re.match(r"[\W_]*", new[edge : edge + 200])
    shared = re.split(r"\.{3}(?!\.)|…|[\r\n]", gap[0] if gap else "")[0]
    extra = next((n for n, char in enumerate(shared) if old[end + n : end + n + 1] != char), len(shared))
    if shared[:extra].endswith(" ") and is_alnum(new[edge + extra : edge + extra + 1]) and not _is_round(end + extra):
        extra -= 1
    return end + extra, edge + extra


def _tail_edge(source: Words, text: Words, match: Match) -> tuple[int, int]:
    """Where the agreement starts, in the plain source and in the plain text."""
    old, new, first = source.plain, text.plain, match.start
    if text.words[first] == " " or (first and text.words[first - 1] != " "):
        first = text.words.find(" ", first, match.end) + 1 or first
    start, edge = source.in_plain(len(source.words) - (match.end - first)), text.in_plain(first)
    gap = re.search(r"[\W_]*\Z", new[max(edge - 40, 0) : edge])
    shared = re.split(r"\.{3}|…|[\r\n]|: ?", gap[0] if gap else "")[-1]
    extra = next((n for n in range(len(shared)) if old[start - n - 1 : start - n] != shared[-n - 1]), len(shared))
    return start - extra, edge - extra


def _excerpt(
    source: Words,
    kept: Literal["head", "tail", "ends"],
    ranges: list[tuple[int, int]],
    evidence: Evidence,
    between: str = "",
) -> Excerpt:
    cut = Cut(kept, tuple((source.in_text(start), source.in_text(end)) for start, end in ranges))
    return Excerpt(cut, evidence, between.join(source.text[start:end] for start, end in cut.ranges))
