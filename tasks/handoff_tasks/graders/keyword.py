"""Right if the answer contains any keyword, in any letter case."""

from collections.abc import Sequence

from handoff_tasks.graders.grader import Grader, normalised, quoted


class KeywordGrader(Grader):
    def judge(self, answer: str, expected: Sequence[str]) -> tuple[bool, str]:
        text = normalised(answer)
        for keyword in expected:
            if normalised(keyword) in text:
                return True, f'contains "{keyword}"'
        return False, f"contains none of {quoted(expected)}"
