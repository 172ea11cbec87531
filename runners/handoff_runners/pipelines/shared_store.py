"""The relay with its loss remedied: the whole plan goes to a store, and only a reference crosses."""

from collections.abc import Sequence
from inspect import unwrap

import handoff_trace as ht
from handoff_runners.pipelines import relay


def shared_store(report: str, fields: Sequence[str]) -> str:
    store: dict[str, str] = {}

    def put(value: str) -> str:
        reference = f"store://plans/{len(store) + 1}"
        store[reference] = value
        return reference

    def get(reference: str) -> str:
        return store.get(reference, "")

    @ht.step
    def executor(plan: str, fields: Sequence[str], report: str) -> str:
        return str(unwrap(relay.executor)(get(plan), fields, report))

    plan = relay.planner(report, fields)
    reference = ht.handoff(plan, put, resolve=get, producer="planner", consumer="executor", key="plan")
    answer = executor(reference, fields, report)
    draft = ht.handoff(answer, producer="executor", consumer="reviewer", key="answer")
    return relay.reviewer(draft, fields, report)
