"""The longest chain of steps that had to wait for each other, against the time of all steps added up.

The order comes from the plan and not from the clock, because a replayed step takes no time and overlaps with nothing.
"""

from collections.abc import Iterator

from handoff_trace.model.findings import Analysis
from handoff_trace.model.trace import Step
from handoff_trace.results.measure import Measure
from handoff_trace.results.plans import Plan, plan_of
from handoff_trace.results.timeline import Timeline


def critical_path(analysis: Analysis) -> Iterator[Measure]:
    trace = analysis.trace
    planner = next((step for step in trace.steps if plan_of(step)), None)
    if planner is None:
        return
    around = trace.step_of(planner)
    steps = [step for step in trace.steps if trace.step_of(step) is around]
    timeline = Timeline(trace)
    known = {step.id: ms for step in steps if (ms := timeline.duration(step)) is not None}
    times = known if len(known) == len(steps) else None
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
