"""Comparing what was produced with what was seen."""

from handoff_trace.analysis.match.cuts import Cut, find_cut
from handoff_trace.analysis.match.diff import Segment, diff_words
from handoff_trace.analysis.match.structure import Change, compare, survival
from handoff_trace.model.payloads import as_text, format_path, holds, size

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
