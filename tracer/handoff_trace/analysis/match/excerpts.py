"""Where a part of one text stands inside another, and how it is set off from the words around it there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from handoff_trace.analysis.match.cuts import MARKER, TELLING, Cut, Sign, gaps, has_words, is_filler, splits_word
from handoff_trace.analysis.match.index import SHORTEST, Index, Run
from handoff_trace.analysis.match.words import Words
from handoff_trace.spans.masks import is_alnum

_MARKER_NEXT = re.compile(rf"[ \t]*(?:\.{{3}}|…)|\s*(?:\.\._|{MARKER})", re.IGNORECASE)
_MARKER_LAST = re.compile(rf"(?:{MARKER})\s{{0,3}}\Z", re.IGNORECASE)
_BREAK_NEXT = re.compile(r"""[ \t]*(?:\Z|[\r\n"'`<|\])}”»])|[.;,!?]""")
_BREAK_LAST = re.compile(r"""(?:\A|[\n:=>|"'`\[({“«.!?。：])[ \t*#-]*\Z""")
_GAP = re.compile(r"[\W_]*")
_PAUSE_NEXT, _PAUSE_LAST = re.compile(r"\.{3}(?!\.)|…|[\r\n]"), re.compile(r"\.{3}|…|[\r\n]|: ?")
# A quotation mark in the middle of a sentence, as against one after a label or in JSON.
_QUOTE_LAST = re.compile(r"""\w,? ["'“«]\Z""")


@dataclass(frozen=True, slots=True)
class Excerpt:
    cut: Cut
    sign: Sign
    # The source's part as it stands in the other text, with any marker between its ends.
    kept: str
    # The runs that it was found by: one, or a head and a tail.
    runs: tuple[Run, ...]
    # Where it breaks off, the other text goes on in the same sentence, as it would after an edit.
    runs_on: bool = False
    # It begins inside a sentence of the other text, as a quotation or a shared phrase does.
    is_embedded: bool = False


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


def is_edit(excerpt: Excerpt, text: Words) -> bool:
    """Whether most of what seems lost stands nearby in the same text, rearranged or with changes."""
    first, last = excerpt.runs[0], excerpt.runs[-1]
    words, width = first.source.words, SHORTEST * 3 // 2
    kept = [words[run.start : run.end] for run in excerpt.runs]
    nearby = text.words[max(first.at - 2 * len(words), 0) : last.until + 2 * len(words)]
    found = []
    for start, end in gaps([(run.start, run.end) for run in excerpt.runs], len(words)):
        for place in range(start + 1, end - width // 2, max((end - start) // 16, width)):
            # Each sample has a spare, as one may lie across a change.
            pair = (words[at : min(at + width, end)].strip() for at in (place, place + width))
            if probes := [p for p in pair if len(p) > width // 2 and not any(p in part for part in kept)]:
                found.append(any(probe in nearby for probe in probes))
    return bool(found) and sum(found) >= 0.6 * len(found)


def _stretch(text: Words, run: Run) -> Excerpt | None:
    source, old = run.source, run.source.plain
    left, right = _left_stop(text, run), _right_stop(text, run)
    start, end = 0 if run.is_head else left.source, len(old) if run.is_tail else right.source
    edges = [edge for edge, closed in ((left, run.is_head), (right, run.is_tail)) if not closed]
    kept = (source.in_text(start), source.in_text(end))
    cut = Cut("head" if run.is_head else "tail" if run.is_tail else "middle", (kept,), edges[-1].marked)
    is_bare = run.at == 0 and run.until == len(text.words)
    if end - start < (1 if is_bare else TELLING) or not has_words(cut.lost(source.text)):
        return None
    return _set_off(cut, run, edges, text.plain[max(left.text - 100, 0) : left.text])


def _set_off(cut: Cut, run: Run, edges: list[_Stop], lead: str) -> Excerpt:
    """`lead` is what stands before the part in the other text."""
    source, kept = run.source, run.source.text[slice(*cut.ranges[0])]
    if any(edge.marked or _is_half_a_word(source.plain, edge) for edge in edges):
        return Excerpt(cut, "limit", kept, (run,))
    sign, runs_on = cut.sign(source.text), not all(edge.apart for edge in edges)
    is_embedded = not _BREAK_LAST.search(lead) or bool(_QUOTE_LAST.search(lead))
    return Excerpt(cut, "break" if runs_on and sign == "limit" else sign, kept, (run,), runs_on, is_embedded)


def _is_half_a_word(old: str, edge: _Stop) -> bool:
    """In running text, "tank" beside "tanks", or "item 1" beside "item 12", may be another word."""
    if not splits_word(old, edge.source) or old[edge.source - 1 : edge.source + 1].isdigit():
        return False
    return edge.apart or is_alnum(old[edge.source - 3 : edge.source + 3])


def _ends(text: Words, head: Run, tail: Run) -> Excerpt | None:
    source, old = head.source, head.source.plain
    first, last = _right_stop(text, head), _left_stop(text, tail)
    end, start, between = _seam(old, text.plain, first, last)
    if start - end <= len(between) or len(old) - (start - end) < TELLING:
        return None
    marked = bool(between.strip()) and (is_filler(between) or (first.marked and len(between) < 200))
    split = splits_word(old, end) or splits_word(old, start)
    # Without a marker, a few words missing from the middle are an edit.
    if not marked and (start - end < 0.4 * len(old) or len(between.strip()) > (60 if split else 0)):
        return None
    cut = Cut("ends", ((0, source.in_text(end)), (source.in_text(start), len(source.text))), marked)
    kept = between.join(source.text[a:b] for a, b in cut.ranges)
    return Excerpt(cut, cut.sign(source.text), kept, (head, tail))


def _seam(old: str, new: str, first: _Stop, last: _Stop) -> tuple[int, int, str]:
    """Where the head ends and the tail starts in the source, and what stands between them in the other text."""
    end, left, start, right = first.source, first.text, last.source, last.text
    if not is_filler(new[left:right]):
        # Two halves of words may have been joined into one.
        while left < right and end < start and old[end] == new[left]:
            end, left = end + 1, left + 1
        while left < right and end < start and old[start - 1] == new[right - 1]:
            start, right = start - 1, right - 1
    return end, start, new[left:right]


def _gap(text: str) -> str:
    """What stands before its first word."""
    return gap[0] if (gap := _GAP.match(text)) else ""


def _right_stop(text: Words, run: Run) -> _Stop:
    source, length = run.source, run.end - run.start
    old, new = source.plain, text.plain
    end, edge = source.in_plain(run.end), text.in_plain(run.until)
    # The template's next line may begin with the word that the source goes on with.
    _, newline, run_on = new[max(edge - 16, 0) : edge].rpartition("\n")
    is_new_line = newline and re.match(r":| \w", new[edge : edge + 2])
    if is_new_line and (chance := len(Words(run_on).words) + 1) < length - SHORTEST:
        end, edge = source.in_plain(run.end - chance), text.in_plain(run.until - chance)
    shared = _PAUSE_NEXT.split(_gap(new[edge : edge + 200]))[0]
    extra = next((n for n, char in enumerate(shared) if old[end + n : end + n + 1] != char), len(shared))
    if shared[:extra].endswith(" ") and is_alnum(new[edge + extra : edge + extra + 1]):
        extra -= 1
    end, edge = end + extra, edge + extra
    return _Stop(end, edge, bool(_MARKER_NEXT.match(new, edge)), bool(_BREAK_NEXT.match(new, edge)))


def _left_stop(text: Words, run: Run) -> _Stop:
    old, new = run.source.plain, text.plain
    start, edge = run.source.in_plain(run.start), text.in_plain(run.at)
    shared = _PAUSE_LAST.split(_gap(new[max(edge - 40, 0) : edge][::-1])[::-1])[-1]
    extra = next((n for n in range(len(shared)) if old[start - n - 1 : start - n] != shared[-n - 1]), len(shared))
    lead = new[max(edge - extra - 100, 0) : edge - extra]
    return _Stop(start - extra, edge - extra, bool(_MARKER_LAST.search(lead)), bool(_BREAK_LAST.search(lead)))
