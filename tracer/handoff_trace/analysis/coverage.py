"""How much of a trace was compared, and what could not be."""

from collections.abc import Callable, Sequence

from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.tools import is_forced
from handoff_trace.model.findings import BlindSpot, Coverage, Handoff
from handoff_trace.model.ledger import Ledger, Value
from handoff_trace.model.trace import Call, Tool, Trace
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, is_unknown


def coverage_of(flow: Flow, ledger: Ledger, handoffs: Sequence[Handoff]) -> Coverage:
    trace = flow.trace
    if trace.payload_hint:
        spots = [BlindSpot("payloads that the sender left out or cut short", trace.payload_hint)]
    else:
        spots = [spot for applies, spot in _BLIND_SPOTS if applies(flow)]
    # A value was followed if some later place could have got it, or it came here from an earlier turn.
    last = max((place.node.start_ns for place in flow.places if place.fresh), default=0)
    own = [value for value in ledger.values if value.span_id in trace.by_id]
    followed = sum(value.time_ns < last for value in own if not _is_only_a_prompt(value, ledger, trace))
    followed += sum(bool(ledger.edges_of(value)) for value in ledger.values if value.span_id not in trace.by_id)
    unaccounted = sum(any(unit.fate == "unaccounted" for unit in value.units) for value in own)
    return Coverage(max(followed, sum(map(_was_compared, handoffs))), tuple(spots), unaccounted)


def _is_only_a_prompt(value: Value, ledger: Ledger, trace: Trace) -> bool:
    """Nothing recorded it before the one prompt that shows it, so there was nothing to compare."""
    is_prompt = value.kind != "reply" and isinstance(trace.by_id[value.span_id], Call)
    return is_prompt and len(ledger.edges_of(value)) < 2


def _was_compared(handoff: Handoff) -> bool:
    return bool(handoff.findings) or (not is_unknown(handoff.produced) and not is_unknown(handoff.seen))


def _is_ours(trace: Trace) -> bool:
    return any(call.is_ours for call in trace.calls)


def _lacks_tools(flow: Flow) -> bool:
    """An agent's framework answers some calls itself, such as transfers. Outside Python, the run itself says this."""
    steps, ran = flow.trace.steps, (flow.trace.by_id.get(span_id) for span_id in flow.requests)
    if any(tool and tool.status == "ok" and tool.output is UNRECORDED and not tool.is_ours for tool in ran):
        return True
    if not flow.answers or any(s.role == "agent" or keys.STEP_OUTSIDE_PYTHON in s.span.attributes for s in steps):
        return False
    # To answer a call that the model had to make is to tell it what was wrong with its record.
    forced = {asked.id for call in flow.trace.calls if is_forced(flow, call) for asked in call.replies[0].tool_calls}
    # A turn's history holds the results of the turns before it.
    ends = (call.messages[-1] for call in flow.trace.calls if call.messages)
    asked = {each.id for call in flow.trace.calls for reply in call.replies for each in reply.tool_calls}
    new = (asked & flow.answers.keys()) | {message.tool_call_id for message in ends if message.role == "tool"}
    return not forced.issuperset(new) and not any(isinstance(node, Tool) for node in flow.trace.nodes)


_BLIND_SPOTS: tuple[tuple[Callable[[Flow], bool], BlindSpot], ...] = (
    (
        lambda flow: any(call.status == "ok" and not call.messages for call in flow.trace.calls),
        BlindSpot("the prompts of some model calls"),
    ),
    (
        lambda flow: not flow.trace.calls and any((s.role, s.status) == ("agent", "ok") for s in flow.trace.steps),
        BlindSpot("any model call of its agents", "Mark a model that needs no server with `handoff_trace.llm_call`."),
    ),
    (
        lambda flow: any(call.partial for call in flow.trace.calls),
        BlindSpot("parts of some prompts, such as history that the server keeps"),
    ),
    (
        lambda flow: any(call.server_may_cut for call in flow.trace.calls),
        BlindSpot("what the server left out of a long prompt", 'Set truncation="disabled" to get an error instead.'),
    ),
    (
        lambda flow: _is_ours(flow.trace) and _lacks_tools(flow),
        BlindSpot(
            "what tools returned before it was put into a prompt",
            "Mark each tool's function with `@handoff_trace.tool`.",
        ),
    ),
    (
        lambda flow: not _is_ours(flow.trace) and _lacks_tools(flow),
        BlindSpot("what tools returned before it was put into a prompt", "Have the sender record each tool's result."),
    ),
    (
        lambda flow: any(step.superstep is not None and step.reads is None for step in flow.trace.steps),
        BlindSpot(
            "which keys a graph's nodes read, so a dropped or overwritten key is at most a note",
            "Run the program under `handoff-trace exec`.",
        ),
    ),
    (
        lambda flow: any(
            node.output is not UNRECORDED and is_unknown(node.output)
            for node in flow.trace.nodes
            if isinstance(node, Tool)
        ),
        BlindSpot("the results of some tools, which were objects that cannot be copied"),
    ),
)
