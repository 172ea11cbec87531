"""The one matcher: what of a produced value is in what was seen. It gives no verdicts."""

from handoff_trace.analysis.match.cuts import Cut, find_cut
from handoff_trace.analysis.match.structure import Change, compare, survival
from handoff_trace.analysis.match.words import Haystack, Words

__all__ = ["Change", "Cut", "Haystack", "Words", "compare", "find_cut", "survival"]
