"""Word-level diffs that stay quick on megabytes."""

import re
from dataclasses import dataclass
from typing import Literal

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from handoff_trace.analysis.match import find_cut

# Scripts without spaces are compared character by character.
_TOKEN = re.compile(r"[^\W\u2e80-\u9fff]+|\s+|.", re.DOTALL)
# Aligning costs about tokens × edits; past this the changed stretch is shown as replaced whole.
_BUDGET = 10**9
_LONGEST = 2_000_000
_STRETCH, _ANCHOR = 20_000, 48


@dataclass(frozen=True, slots=True)
class DiffSegment:
    """Joined in order, the `produced` parts give the produced text and the `seen` parts the seen text."""

    kind: Literal["equal", "removed", "added", "replaced"]
    produced: str
    seen: str
    # The texts differ only because one was cut.
    is_cut: bool = False


def diff_words(produced: str, seen: str) -> list[DiffSegment]:
    head = Prefix.similarity(produced, seen)
    tail = Postfix.similarity(produced[head:], seen[head:])
    # A cut shows at its exact character; any other change is widened to whole words.
    if cut := find_cut(produced, seen):
        if cut.kept in ("tail", "middle"):
            start, end = cut.ranges[0]
            before, kept, after = seen.partition(produced[start:end])
            return _tidy([(produced[:start], before), (kept, kept), (produced[end:], after)], is_cut=True)
    else:
        head, tail = _at_word_edge(produced[:head]), _at_word_edge(produced[len(produced) - tail :][::-1])
    old, new = produced[head : len(produced) - tail], seen[head : len(seen) - tail]
    ends = produced[:head], produced[len(produced) - tail :]
    return _tidy(
        [(ends[0], ends[0]), *([(old, new)] if cut else _align(old, new)), (ends[1], ends[1])], is_cut=bool(cut)
    )


def _at_word_edge(shared: str) -> int:
    """The length of the shared text without its last, possibly partial, word."""
    partial = re.match(r"[^\W\u2e80-\u9fff]*", shared[:-41:-1])
    return len(shared) - (partial.end() if partial else 0)


def _align(old: str, new: str) -> list[tuple[str, str]]:
    """Long texts are aligned a stretch at a time, between places that both have, which bounds time and memory."""
    pairs: list[tuple[str, str]] = []
    left = right = 0
    place = _STRETCH
    while place + _STRETCH < len(old):
        start = old.find(" ", place, place + 200) + 1 or place
        anchor, reach = old[start : start + _ANCHOR], right + (start - left) + 10 * _STRETCH
        first = right + max(start - left - 10 * _STRETCH, 0)
        found = new.find(anchor, first, reach)
        if found >= 0 and new.find(anchor, found + 1, reach) < 0:
            pairs += _align_words(old[left:start], new[right:found])
            left, right = start, found
        place = start + _STRETCH
    return pairs + _align_words(old[left:], new[right:])


def _align_words(old: str, new: str) -> list[tuple[str, str]]:
    if not old or not new or old == new or max(len(old), len(new)) > _LONGEST:
        return [(old, new)]
    left, right = _TOKEN.findall(old), _TOKEN.findall(new)
    longest = max(len(left), len(right))
    most_edits = _BUDGET // longest
    edits = Levenshtein.distance(left, right, score_cutoff=most_edits)
    if edits > most_edits:
        return [(old, new)]
    return [
        ("".join(left[op.src_start : op.src_end]), "".join(right[op.dest_start : op.dest_end]))
        for op in Levenshtein.opcodes(left, right, score_hint=edits)
    ]


def _tidy(pairs: list[tuple[str, str]], *, is_cut: bool) -> list[DiffSegment]:
    """Join neighbours of one sort. A lone space between two changes joins them, so a rewritten phrase reads as one."""
    pairs = [pair for pair in pairs if any(pair)]
    groups: list[tuple[bool, list[str], list[str]]] = []
    for place, (old, new) in enumerate(pairs):
        same = old == new
        if same and old == " " and 0 < place < len(pairs) - 1:
            same = groups[-1][0] or pairs[place + 1][0] == pairs[place + 1][1]
        if not groups or groups[-1][0] != same:
            groups.append((same, [], []))
        groups[-1][1].append(old)
        groups[-1][2].append(new)
    texts = [("".join(olds), "".join(news)) for _, olds, news in groups]
    return [
        DiffSegment("equal" if a == b else "replaced" if a and b else "removed" if a else "added", a, b, is_cut)
        for a, b in texts
    ]
