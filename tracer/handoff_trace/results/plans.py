"""Reading a plan: the steps that are to run, and which of them wait for which."""

from collections.abc import Mapping

from handoff_trace.model.trace import Step
from handoff_trace.spans.contract import ContractCheck

# Each executor, with those that it depends on.
Plan = Mapping[str, tuple[str, ...]]


def plan_of(step: Step) -> Plan | None:
    """The plan in a step's output: `{executor, task, depends_on}` records, bare or under one key."""
    records = step.output
    if isinstance(records, dict) and len(records) == 1:
        (records,) = records.values()
    if not isinstance(records, list) or not records:
        return None
    plan = {}
    for record in records:
        if not (isinstance(record, dict) and "executor" in record and isinstance(record.get("depends_on"), list)):
            return None
        plan[str(record["executor"])] = tuple(map(str, record["depends_on"]))
    check = ContractCheck.read(step.span.attributes)
    return None if check and check.result in ("retried", "refused") else plan
