"""Measures of pipelines that plan, filter and call tools, such as the built-in `mesh`."""

from collections.abc import Callable, Iterable, Iterator

from handoff_trace.model.findings import Analysis
from handoff_trace.model.payloads import size
from handoff_trace.model.trace import Call, Crossing, Step, Tool, Trace
from handoff_trace.results.measure import Measure
from handoff_trace.results.timeline import Plan, Timeline, plan_of
from handoff_trace.spans.contract import Expectation
from handoff_trace.spans.payload import is_unknown


def filter_savings(analysis: Analysis) -> Iterator[Measure]:
    """The prompt tokens that declared filters saved.

    What was held back never met a tokenizer, so this is an estimate: its characters, at the tokens per character of
    each call that the consumer then made.
    """
    trace = analysis.trace
    savings: list[float | None] = []
    for handoff in analysis.handoffs:
        crossing, consumer = trace.by_id.get(handoff.id), trace.by_id.get(handoff.consumer_id or "")
        if isinstance(crossing, Crossing) and crossing.intended and isinstance(consumer, Step):
            produced, seen = size(handoff.produced), size(handoff.seen)
            held_back = None if produced is None or seen is None else max(produced - seen, 0)
            savings += [
                _tokens(held_back, call) for call in _calls(trace, consumer) if call.start_ns >= crossing.start_ns
            ]
    if savings:
        total = None if None in savings else round(sum(filter(None, savings)))
        yield Measure("tokens saved by filters (estimate)", total, "tokens")


def _calls(trace: Trace, consumer: Step) -> Iterator[Call]:
    """The calls of the step and of its retries, each of which would have carried the text."""
    steps = [consumer]
    for step in trace.steps:
        if (step.name, step.parent_id) == (consumer.name, consumer.parent_id) and step.start_ns > consumer.start_ns:
            if (step.attempt or 1) == 1:
                break
            steps.append(step)
    return (call for step in steps for call in trace.calls_of(step) if call.status == "ok")


def _tokens(chars: int | None, call: Call) -> float | None:
    prompt = sum(len(message.text) for message in call.messages)
    if chars is None or call.input_tokens is None or not prompt:
        return None
    return chars * call.input_tokens / prompt


def blame(analysis: Analysis) -> Iterator[Measure]:
    """Whether a wrong answer came from a bad plan or from the bad execution of a good one.

    The last plan is good if it has every executor and dependency that the task was expected to need, or more.
    """
    trace = analysis.trace
    needed = _expectation_of(trace).plan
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


def wrong_tools(analysis: Analysis) -> Iterator[Measure]:
    """Calls of a tool that the task was not expected to need."""
    needed = _expectation_of(analysis.trace).tools
    if needed is not None:
        called = [node.name for node in analysis.trace.nodes if isinstance(node, Tool)]
        yield Measure("tool calls", len(called))
        yield Measure("wrong-tool calls", sum(name not in needed for name in called))


def critical_path(analysis: Analysis) -> Iterator[Measure]:
    """The longest chain of steps that had to wait for each other, against the time of all steps added up.

    The order comes from the plan and not from the clock, because replayed steps take no time and never overlap.
    """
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


def _expectation_of(trace: Trace) -> Expectation:
    """What a task was expected to need."""
    stated = (Expectation.read(node.span) for node in trace.nodes if node.span.events)
    return next(filter(None, stated), Expectation())


# Each yields nothing for a trace that it does not apply to.
MEASURES: tuple[Callable[[Analysis], Iterable[Measure]], ...] = (
    filter_savings,
    blame,
    wrong_tools,
    critical_path,
)


def measures_of(analysis: Analysis) -> tuple[Measure, ...]:
    return tuple(measure for measure_of in MEASURES for measure in measure_of(analysis))
