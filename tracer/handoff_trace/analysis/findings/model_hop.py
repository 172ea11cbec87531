"""What the two kinds of finding at the model share: a call's handoff, its options, and whether it was tried again."""

from collections.abc import Iterator

from handoff_trace.model.findings import Finding, Handoff, Write
from handoff_trace.model.trace import Call, Node, Trace
from handoff_trace.spans.payload import Payload


def with_later_calls(trace: Trace, went_through: set[str]) -> Iterator[tuple[Call, Node, Call | None]]:
    """Each call, its step, and that step's next call among those whose ids are given."""
    answered: dict[str, Call] = {}
    for call in reversed(trace.calls):
        owner = trace.step_of(call) or call
        yield call, owner, answered.get(owner.id)
        if call.id in went_through:
            answered[owner.id] = call


def model_handoff(call: Call, owner: Node, produced: Payload, seen: Payload, found: Finding) -> Handoff:
    return Handoff(
        id=f"{call.id}:{found.key}",
        writes=(Write(owner.name, produced, owner.id),),
        consumer=found.consumer,
        consumer_id=call.id,
        key=found.key,
        seen=seen,
        call_id=call.id,
        boundary=call.model,
        source=call.source or owner.source,
        inferred=found.kind == "context_overflow" and not call.overflow,
        findings=(found,),
    )


def option(call: Call, *names: str) -> int | None:
    """The first of these numbers that the request sets, at its top or among its options."""
    request = call.request if isinstance(call.request, dict) else {}
    groups = [request, *(value for value in request.values() if isinstance(value, dict))]
    values = (group.get(name) for name in names for group in groups)
    return next((value for value in values if type(value) is int and value > 0), None)
