"""A finding's diff as a report block."""

from collections.abc import Iterable

from handoff_trace.analysis.match import compare
from handoff_trace.model.findings import Finding, Handoff
from handoff_trace.model.payloads import as_text, format_path
from handoff_trace.phrases import counted
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_tui.reports.blocks import Diff, DiffPiece
from handoff_tui.reports.word_diff import diff_words

# Characters kept at each end of a long stretch, and stretches kept of a long diff.
_EQUAL_EDGE, _CHANGED_EDGE, _MOST_PIECES = 100, 400, 60


def diff_block(finding: Finding, handoff: Handoff, *, whole: bool) -> Diff | None:
    """None where the two sides do not differ, as for a value that arrived and was not read."""
    if handoff.facts:
        return _facts_block(handoff, whole=whole)
    produced, seen = _sides(finding, handoff)
    # A key that is missing arrives as None, which is no text.
    old, new = as_text(produced), "" if seen is None and produced is not None else as_text(seen)
    if old == new or produced is UNRECORDED:
        return None
    segments = diff_words(old, new)
    left = [DiffPiece("equal" if s.kind == "equal" else "removed", s.produced) for s in segments if s.produced]
    right = [DiffPiece("equal" if s.kind == "equal" else "added", s.seen) for s in segments if s.seen]
    hop = "prompted" if finding.hop == "prompted" else "seen"
    return Diff(
        f"produced ({counted(len(old), 'character')})",
        tuple(left if whole else _folded(left)),
        f"{hop} ({counted(len(new), 'character') if new else 'nothing'})",
        tuple(right if whole else _folded(right)),
    )


def _facts_block(handoff: Handoff, *, whole: bool) -> Diff:
    """A word diff of a rewording is all noise. Its facts are listed, those left out first."""
    facts = sorted(handoff.facts, key=lambda fact: fact.kept)
    left = [
        piece
        for fact in facts
        for piece in (
            DiffPiece("equal", "\n✓ " if fact.kept else "\n✗ "),
            DiffPiece("equal" if fact.kept else "removed", fact.text),
        )
    ]
    left[0] = DiffPiece("equal", left[0].text.lstrip())
    right = [DiffPiece("equal", as_text(handoff.seen))]
    kept = f"facts ({sum(fact.kept for fact in facts):,} of {len(facts):,} kept)"
    return Diff(kept, tuple(left if whole else _folded(left)), "reworded as", tuple(right if whole else _folded(right)))


def _sides(finding: Finding, handoff: Handoff) -> tuple[Payload, Payload]:
    """The part of the handoff that the finding is about: its producer's write, at its key."""
    own = [write.value for write in handoff.writes if write.producer == finding.producer]
    produced = own[0] if len(own) == 1 else handoff.produced
    seen = handoff.seen if finding.hop == "received" else handoff.arrived
    for change in compare(produced, seen):
        if change.path and format_path(handoff.key, change.path) == finding.key and change.kind != "duplicated":
            return change.produced, change.seen
    return produced, seen


def _folded(pieces: list[DiffPiece]) -> Iterable[DiffPiece]:
    for piece in pieces[:_MOST_PIECES]:
        edge = _EQUAL_EDGE if piece.kind == "equal" else _CHANGED_EDGE
        if len(piece.text) <= 3 * edge:
            yield piece
        else:
            yield DiffPiece(piece.kind, piece.text[:edge])
            yield _fold(len(piece.text) - 2 * edge)
            yield DiffPiece(piece.kind, piece.text[-edge:])
    if rest := pieces[_MOST_PIECES:]:
        yield _fold(sum(len(piece.text) for piece in rest))


def _fold(chars: int) -> DiffPiece:
    return DiffPiece("fold", f" ⟨{chars:,} characters folded; `check --all` shows them⟩ ")
