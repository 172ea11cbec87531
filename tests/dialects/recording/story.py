"""What the scripted models say, and the ways in which the programs pass it on."""

import json

JOB = "The north tank at the harbour works is silting up again, and the inspector is due on Friday morning."
PLAN = (
    "Drain the north tank before anyone opens the inspection hatch. Then measure the sediment depth at three points "
    'and write each figure in the "café" log.\nIf any reading is above nine centimetres, call the contractor today. '
    "Refill slowly, and never let the pressure pass four bar."
)
RULE = "Two people must be present whenever the hatch is open, and one of them stays outside with the radio."
DRAFT = "The tank was drained by noon. Sediment stood at eleven centimetres, so the contractor comes tomorrow."
VERDICT = "Approved, provided that the contractor confirms the visit in writing."
SCRIPT = {"planner": [PLAN], "executor": [DRAFT], "reviewer": [VERDICT]}

PASSES = {
    "whole": lambda plan: plan,
    "json": lambda plan: json.dumps({"plan": plan}),
    "head": lambda plan: plan[:70] + "...",
    "tail": lambda plan: plan[-90:],
    "ends": lambda plan: f"{plan[:50]} [...] {plan[-50:]}",
}


def brief(plan):
    return f"Job: {JOB}\nPlan: {plan}\nReport what was done."


def look_up_rule() -> str:
    """Give the standing safety rule."""
    return RULE
