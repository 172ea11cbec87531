"""The longest chain of steps that had to wait for each other, against the time of all steps added up.

The order comes from the plan and not from the clock, because a replayed step takes no time and overlaps with nothing.
"""

from collections.abc import Iterator

from handoff_trace.model.findings import Analysis
from handoff_trace.model.trace import Step, Trace
from handoff_trace.results.measures.measure import Measure
from handoff_trace.results.measures.plans import Plan, plan_of


def critical_path(analysis: Analysis) -> Iterator[Measure]:
    trace = analysis.trace
    planner = next((step for step in trace.steps if plan_of(step)), None)
    if planner is None:
        return
    around = trace.step_of(planner)
    steps = [step for step in trace.steps if trace.step_of(step) is around]
    times = _times(trace, steps)
    yield Measure("critical path", None if times is None else _longest(steps, times), "ms")
    yield Measure("total step time", None if times is None else sum(times.values()), "ms")


def _longest(steps: list[Step], times: dict[str, float]) -> float:
    plan: Plan = {}
    finished: dict[str, float] = {}
    dispatched = longest = 0.0
    for step in steps:
        if step.name in plan:
            # An executor waits for its dependencies and for its own last attempt.
            ready = max(finished.get(name, dispatched) for name in (step.name, *plan[step.name]))
            finished[step.name] = ready + times[step.id]
            longest = max(longest, finished[step.name])
        else:
            # Any other step waits for all that came before it.
            dispatched = longest = longest + times[step.id]
            plan, finished = plan_of(step) or plan, {}
    return longest


def _times(trace: Trace, steps: list[Step]) -> dict[str, float] | None:
    """Each step's time without model loading, with recorded times for replayed calls. None if any is unknown."""
    times = {step.id: step.duration_ms or 0 for step in steps}
    if any(step.duration_ms is None for step in steps):
        return None
    for call in trace.calls:
        if call.served and call.latency_ms is None:
            return None
        if owner := next((node for node in trace.ancestors(call) if node.id in times), None):
            times[owner.id] += (call.latency_ms or 0) - (call.duration_ms or 0)
    return {span_id: max(time, 0) for span_id, time in times.items()}
