"""Where a text's part stands inside another text, and whether it came from there or is only shared by chance."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from handoff_trace.analysis.match.cuts import (
    LEAST_LOST,
    MARKER,
    Cut,
    Sign,
    ends_sentence,
    gaps,
    has_words,
    is_filler,
    is_round,
    splits_word,
)
from handoff_trace.analysis.match.index import SHORTEST, Index, Run
from handoff_trace.analysis.match.words import Words
from handoff_trace.spans.masks import is_alnum

_MARKER_NEXT = re.compile(rf"[ \t]*(?:\.{{3}}|…)|\s*(?:\.\._|{MARKER})", re.IGNORECASE)
_MARKER_LAST = re.compile(rf"(?:{MARKER})\s{{0,3}}\Z", re.IGNORECASE)
_BREAK_NEXT = re.compile(r"""[ \t]*(?:\Z|[\r\n"'`<|\])}”»])|[.;,!?]""")
_BREAK_LAST = re.compile(r"""(?:\A|[\n:=>|"'`\[({“«.!?。：])[ \t*#-]*\Z""")
_JSON_VALUE = re.compile(r"""(?:["']\s*:\s*|[=\[]|["'],\s*)["']\Z""")
# The fewest characters that are no coincidence: with a split word or a marker; standing apart; with a round length or
# in a labelled quotation; inside a sentence; in a quotation.
_LIMITED, _APART, _LABELLED, _IN_PROSE, _QUOTED = 18, 25, 50, 70, 100
_PROBE = 18


@dataclass(frozen=True, slots=True)
class Excerpt:
    cut: Cut
    sign: Sign
    # The source's part as it stands in the other text, with any marker between its ends.
    kept: str
    # The runs that it was found by: one, or a head and a tail.
    runs: tuple[Run, ...]
    # The other text does not run on from where it breaks off.
    apart: bool = True


@dataclass(frozen=True, slots=True)
class _Stop:
    """Where the agreement stops, in the plain source and in the plain text, and what the text has beyond it."""

    source: int
    text: int
    marked: bool
    apart: bool


def find_excerpt(text: Words, runs: Sequence[Run]) -> Excerpt | None:
    """The cut that these runs, which are all of one source and none of it whole, show in `text`."""
    head = max((run for run in runs if run.is_head), key=lambda run: run.end, default=None)
    tail = min((run for run in runs if run.is_tail), key=lambda run: run.start, default=None)
    if head and tail:
        return _ends(text, head, tail) if head.at < tail.at and head.until < tail.until else None
    return _stretch(text, head or tail or max(runs, key=lambda run: run.end - run.start))


def find_excerpt_in(source: Words, text: Words) -> Excerpt | None:
    """The cut of `source` that stands anywhere in `text`."""
    index = Index()
    index.add(source)
    runs = index.runs(text)
    return find_excerpt(text, runs) if runs and not any(run.is_whole for run in runs) else None


def find_broken_json(text: Words, head: Run) -> Excerpt | None:
    """A serialised value that stops with its brackets open. Picked fields would have been closed."""
    source, opening = head.source, text.in_plain(head.at)
    before = re.search(r"""[\[{][\s\[{"']*\Z""", text.plain[max(opening - 40, 0) : opening])
    edge = _right_stop(text, head)
    after = re.match(r"[^\w\n]*(?:\s*[\]}])*", text.plain[edge.text : edge.text + 200])
    if not before or not after or edge.source < _APART:
        return None
    piece, stop = before[0] + text.plain[opening : edge.text] + after[0], edge.text + after.end()
    # An indented line that follows is the rest of a value that differs, laid out over several lines.
    stopped = _MARKER_NEXT.search(text.plain, edge.text, stop + 60) or re.match(
        r"\n(?![ \t])|\Z", text.plain[stop : stop + 2]
    )
    if not stopped or open_brackets(piece) <= 0:
        return None
    kept = source.in_text(min(edge.source + len(after[0].partition("...")[0]), len(source.plain)))
    remnant = text.text[text.in_text(opening - len(before[0])) : text.in_text(stop)]
    return Excerpt(Cut("head", ((0, kept),)), "limit", remnant, (head,))


def is_edit(excerpt: Excerpt, text: Words) -> bool:
    """Whether most of what seems lost stands nearby in the same text, rearranged or with changes."""
    first, last = excerpt.runs[0], excerpt.runs[-1]
    words = first.source.words
    kept = [words[run.start : run.end] for run in excerpt.runs]
    nearby = text.words[max(first.at - 2 * len(words), 0) : last.until + 2 * len(words)]
    found = []
    for start, end in gaps([(run.start, run.end) for run in excerpt.runs], len(words)):
        for place in range(start + 1, end - _PROBE // 2, max((end - start) // 16, _PROBE)):
            # Each sample has a spare, as one may lie across a change.
            pair = (words[at : min(at + _PROBE, end)].strip() for at in (place, place + _PROBE))
            if probes := [p for p in pair if len(p) > _PROBE // 2 and not any(p in part for part in kept)]:
                found.append(any(probe in nearby for probe in probes))
    return bool(found) and sum(found) >= 0.6 * len(found)


def open_brackets(text: str) -> int:
    return text.count("[") + text.count("{") - text.count("]") - text.count("}")


def _stretch(text: Words, run: Run) -> Excerpt | None:
    source, old = run.source, run.source.plain
    left, right = _left_stop(text, run), _right_stop(text, run)
    start, end = 0 if run.is_head else left.source, len(old) if run.is_tail else right.source
    open_edges = [edge for edge, closed in ((left, run.is_head), (right, run.is_tail)) if not closed]
    cut = Cut(
        "head" if run.is_head else "tail" if run.is_tail else "middle",
        ((source.in_text(start), source.in_text(end)),),
        marked=open_edges[-1].marked,
    )
    if end <= start or not has_words(cut.lost(source.text)):
        return None
    sign = cut.sign(source.text)
    bare = run.at == 0 and run.until == len(text.words)
    if not bare and end - start < _least(sign, old, open_edges, text.plain[max(left.text - 100, 0) : left.text]):
        return None
    return Excerpt(cut, sign, source.text[slice(*cut.ranges[0])], (run,), (left if run.is_tail else right).apart)


def _least(sign: Sign, old: str, edges: Sequence[_Stop], lead: str) -> float:
    """How long a stretch must be, where it stands, to have been taken from the source."""
    if any(edge.marked or _is_half_a_word(old, edge) for edge in edges):
        return _LIMITED
    apart, introduced = all(edge.apart for edge in edges), bool(_BREAK_LAST.search(lead))
    quoted = lead.endswith(('"', "'", "“", "«")) and not lead.endswith('"""') and not _JSON_VALUE.search(lead)
    if quoted:
        least = _LABELLED if lead[:-1].rstrip().endswith(":") or sign == "round" else _QUOTED
    else:
        least = _APART if introduced else _LABELLED if sign == "round" else _IN_PROSE
    if apart:
        return least
    # The text runs on, so only the place where the source stops can speak for a cut.
    # A round length does not, where all that differs is a word or two at an end.
    inside = any(LEAST_LOST <= edge.source <= len(old) - LEAST_LOST for edge in edges)
    telling = (sign == "round" and inside) or all(ends_sentence(old, edge.source) for edge in edges)
    return max(least, _LABELLED) if telling else float("inf")


def _is_half_a_word(old: str, edge: _Stop) -> bool:
    """ "tank" beside "tanks", or "item 1" beside "item 12", may be another word."""
    if not splits_word(old, edge.source):
        return False
    if old[edge.source - 1 : edge.source + 1].isdigit():
        return is_round(edge.source) or is_round(len(old) - edge.source)
    return edge.apart or is_round(edge.source) or is_alnum(old[edge.source - 3 : edge.source + 3])


def _ends(text: Words, head: Run, tail: Run) -> Excerpt | None:
    source = head.source
    old, new = source.plain, text.plain
    first, last = _right_stop(text, head), _left_stop(text, tail)
    end, left, start, right = first.source, first.text, last.source, last.text
    if not is_filler(new[left:right]):
        # Two halves of words may have been joined into one.
        while left < right and end < start and old[end] == new[left]:
            end, left = end + 1, left + 1
        while left < right and end < start and old[start - 1] == new[right - 1]:
            start, right = start - 1, right - 1
    between, missing = new[left:right], start - end
    if missing <= len(between) or len(old) - missing < _APART:
        return None
    marked = bool(between.strip()) and (is_filler(between) or (first.marked and len(between) < 200))
    split = splits_word(old, end) or splits_word(old, start)
    # Without a marker, a few words missing from the middle are an edit.
    if not marked and (missing < 0.4 * len(old) or len(between.strip()) > (60 if split else 0)):
        return None
    cut = Cut("ends", ((0, source.in_text(end)), (source.in_text(start), len(source.text))), marked)
    kept = between.join(source.text[a:b] for a, b in cut.ranges)
    return Excerpt(cut, cut.sign(source.text), kept, (head, tail))


def _right_stop(text: Words, run: Run) -> _Stop:
    source, length = run.source, run.end - run.start
    old, new = source.plain, text.plain
    end, edge = source.in_plain(run.end), text.in_plain(run.until)
    # The template's next line may begin with the word that the source goes on with.
    _, newline, run_on = new[max(edge - 16, 0) : edge].rpartition("\n")
    chance = len(Words(run_on).words) + 1
    if newline and chance < length - SHORTEST and re.match(r":| \w", new[edge : edge + 2]):
        end, edge = source.in_plain(run.end - chance), text.in_plain(run.until - chance)
    gap = re.match(r"[\W_]*", new[edge : edge + 200])
    shared = re.split(r"\.{3}(?!\.)|…|[\r\n]", gap[0] if gap else "")[0]
    extra = next((n for n, char in enumerate(shared) if old[end + n : end + n + 1] != char), len(shared))
    if shared[:extra].endswith(" ") and is_alnum(new[edge + extra : edge + extra + 1]) and not is_round(end + extra):
        extra -= 1
    end, edge = end + extra, edge + extra
    return _Stop(end, edge, bool(_MARKER_NEXT.match(new, edge)), bool(_BREAK_NEXT.match(new, edge)))


def _left_stop(text: Words, run: Run) -> _Stop:
    old, new = run.source.plain, text.plain
    start, edge = run.source.in_plain(run.start), text.in_plain(run.at)
    gap = re.search(r"[\W_]*\Z", new[max(edge - 40, 0) : edge])
    shared = re.split(r"\.{3}|…|[\r\n]|: ?", gap[0] if gap else "")[-1]
    extra = next((n for n in range(len(shared)) if old[start - n - 1 : start - n] != shared[-n - 1]), len(shared))
    lead = new[max(edge - extra - 100, 0) : edge - extra]
    return _Stop(start - extra, edge - extra, bool(_MARKER_LAST.search(lead)), bool(_BREAK_LAST.search(lead)))
