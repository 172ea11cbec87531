"""Comparing what was produced with what was seen."""

from handoff_trace.analysis.diff.cuts import Cut, find_cut
from handoff_trace.analysis.diff.structure import Change, compare, survival
from handoff_trace.analysis.diff.values import as_text, format_path, holds, size
from handoff_trace.analysis.diff.words import Segment, diff_words

__all__ = [
    "Change",
    "Cut",
    "Segment",
    "as_text",
    "compare",
    "diff_words",
    "find_cut",
    "format_path",
    "holds",
    "size",
    "survival",
]
