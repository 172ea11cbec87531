"""The three workers that every release gate shares. Each judges one part of a release's report."""

from typing import Literal

from pydantic import BaseModel

from handoff_runners import ask
from handoff_trace.contracts import ModelContract
from handoff_trace.model.reply_json import find_json

AREAS = ("performance", "security", "tests")
Verdict = dict[str, str]


class Judgement(BaseModel):
    reason: str
    verdict: Literal["ship", "hold"]


JUDGEMENT = ModelContract(Judgement)


def sections(report: str) -> dict[str, str]:
    """A report is a JSON object with a text for each area. Any other report goes whole to every worker."""
    parts = find_json(report)
    return {area: str(parts.get(area, report)) if isinstance(parts, dict) else report for area in AREAS}


def judge(area: str, section: str) -> Verdict:
    prompt = (
        'You check a software release. Reply as JSON with "reason", in a few words, and "verdict": '
        f'"hold" if the report shows a problem, "ship" if all is well.\n\nReport on {area}: {section}'
    )
    reply = JUDGEMENT.check(ask(prompt, schema=JUDGEMENT.schema, max_tokens=96))
    if reply.problems:
        return {"worker": area, "verdict": "hold", "reason": f"no usable verdict: {reply.problems[0]}"}
    return {"worker": area, "verdict": reply.value.verdict, "reason": reply.value.reason}
