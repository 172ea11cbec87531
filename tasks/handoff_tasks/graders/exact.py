"""Right if the whole answer is a label, apart from letter case, spacing and a closing full stop."""

from collections.abc import Sequence

from handoff_tasks.graders.grader import Grader, normalised, quoted


class ExactGrader(Grader):
    def judge(self, answer: str, expected: Sequence[str]) -> tuple[bool, str]:
        bare = _bare(answer)
        for label in expected:
            if _bare(label) == bare:
                return True, f'equals "{label}"'
        return False, f"equals none of {quoted(expected)}"


def _bare(text: str) -> str:
    return normalised(text).strip().removesuffix(".")
