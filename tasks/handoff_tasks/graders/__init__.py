"""The graders by name. To add one, write its file and list it here."""

from handoff_tasks.graders.exact import ExactGrader
from handoff_tasks.graders.function import FunctionGrader
from handoff_tasks.graders.grader import Grader
from handoff_tasks.graders.keyword import KeywordGrader
from handoff_tasks.graders.numeric import NumericGrader
from handoff_tasks.graders.regex import RegexGrader
from handoff_trace.errors import InputError

__all__ = ["Grader", "get_grader"]

_BUILT_IN: dict[str, type[Grader]] = {
    "keyword": KeywordGrader,
    "exact": ExactGrader,
    "numeric": NumericGrader,
    "regex": RegexGrader,
}


def get_grader(name: str = "keyword") -> Grader:
    """A built-in grader, as `NAME` or `NAME:OPTION`, or a user's as `module:function`."""
    name = name.strip()
    kind, colon, _ = name.partition(":")
    if built_in := _BUILT_IN.get(kind.lower()):
        return built_in(name)
    if colon:
        return FunctionGrader(name)
    raise InputError(f'no grader "{name}": use {", ".join(_BUILT_IN)}, numeric:TOLERANCE or module:function')
