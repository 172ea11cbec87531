"""Planner, executor, reviewer. The executor gets only the start of the plan."""

from collections.abc import Sequence

import handoff_trace as ht
from handoff_runners import ask
from handoff_runners.pipelines.extraction import REVISE, extract, prompt


@ht.step
def planner(report: str, fields: Sequence[str]) -> str:
    facts = ", ".join(field.replace("_", " ") for field in fields)
    instruction = f"Summarise the report in three sentences for a colleague. Keep the exact {facts}."
    return ask(prompt({"Report": report}, instruction), max_tokens=400)


@ht.step
def executor(plan: str, fields: Sequence[str], report: str = "") -> str:
    return extract({"Report": report, "Note from the planner": plan}, fields)


@ht.step
def reviewer(answer: str, fields: Sequence[str], report: str = "") -> str:
    return extract({"Report": report, "Draft answer": answer}, fields, REVISE if answer else "")


def first_sentence(plan: str) -> str:
    return plan.split(".")[0][:60]


def relay(report: str, fields: Sequence[str]) -> str:
    """Every step sees the report, so the executor can make up for the cut."""
    plan = planner(report, fields)
    hint = ht.handoff(plan, first_sentence, producer="planner", consumer="executor", key="plan")
    answer = executor(hint, fields, report)
    draft = ht.handoff(answer, producer="executor", consumer="reviewer", key="answer")
    return reviewer(draft, fields, report)


def blind(report: str, fields: Sequence[str]) -> str:
    """Only the planner sees the report, so a fact that is cut from the plan is gone."""
    plan = planner(report, fields)
    hint = ht.handoff(plan, first_sentence, producer="planner", consumer="executor", key="plan")
    answer = executor(hint, fields)
    draft = ht.handoff(answer, producer="executor", consumer="reviewer", key="answer")
    return reviewer(draft, fields)
