"""A planner and an executor in plain Python, with a bug between them. It needs no model.

python examples/plain_python.py            # the plan is cut, and the report says where
python examples/plain_python.py --fixed    # the whole plan arrives
"""

import sys

import handoff_trace as ht

ht.init()


@ht.step
def planner(ticket: str) -> str:
    return f"Find the customer's order for '{ticket}'. Send a replacement today. Refund the shipping fee."


@ht.step
def executor(plan: str) -> list[str]:
    return [action for action in ("replacement", "refund") if action in plan.lower()]


def main(fixed: bool) -> None:
    plan = planner("the lamp arrived broken")
    # The bug: a limit that once kept a log line short now sits between the two steps.
    print(executor(plan if fixed else plan[:80]))


if __name__ == "__main__":
    main(fixed="--fixed" in sys.argv)
