"""Whether a wrong answer came from a bad plan or from the bad execution of a good one.

The last plan is good if it has every executor and dependency that the task was expected to need. More do no harm.
"""

from collections.abc import Iterator

from handoff_runners.measures.expected import expectation_of
from handoff_trace.model.findings import Analysis
from handoff_trace.model.trace import Trace
from handoff_trace.results.measure import Measure
from handoff_trace.results.plans import plan_of
from handoff_trace.spans.payload import is_unknown


def blame(analysis: Analysis) -> Iterator[Measure]:
    trace = analysis.trace
    needed = expectation_of(trace).plan
    if needed is None or (wrong := _is_wrong(trace)) is None:
        return
    bad_plan = bad_execution = False
    if wrong:
        plan = next(filter(None, map(plan_of, reversed(trace.steps))), None)
        if plan is None:
            bad_plan = True
        else:
            bad_plan = not all(name in plan and set(needs) <= set(plan[name]) for name, needs in needed.items())
            bad_execution = not bad_plan and any(step.name in plan for step in trace.steps)
    # With payloads hidden, a plan cannot be told from none.
    hidden = wrong and any(step.status == "ok" and is_unknown(step.output) for step in trace.steps[:1])
    yield Measure("tasks lost to a bad plan", None if hidden else int(bad_plan))
    yield Measure("tasks lost to a bad execution", None if hidden else int(bad_execution))


def _is_wrong(trace: Trace) -> bool | None:
    root = trace.root
    if root.status == "failed":
        # A call that got no reply, as when the server is down, is the fault of neither.
        return not any(call.status == "failed" for call in trace.calls)
    return not all(score.correct for score in root.scores) if root.status == "ok" and root.scores else None
