"""Counting an LLM call once when two instrumentations both recorded it."""

from dataclasses import replace

from handoff_trace.dialects.dialect import scope_name
from handoff_trace.model.trace import Call, Node, Trace
from handoff_trace.spans import keys

# A repeat that is not nested in its twin starts within this many calls of it.
_NEARBY = 16


def without_repeats(trace: Trace) -> dict[str, Node]:
    """The nodes to replace, by id."""
    inner: dict[str, list[Call]] = {}
    outer_of: dict[str, Call] = {}
    for place, call in enumerate(trace.calls):
        outer = _around(trace, call) or _twin(call, trace.calls[max(place - _NEARBY, 0) : place], inner)
        if outer and outer is not call and not (_is_ours(outer) and _is_ours(call)):
            outer = outer_of[call.id] = outer_of.get(outer.id, outer)
            inner.setdefault(outer.id, []).append(call)
    changed: dict[str, Node] = {}
    for calls in inner.values():
        outer = outer_of[calls[0].id]
        answered = [
            call for call in calls if call.status == "ok" and scope_name(call.span) == scope_name(calls[0].span)
        ]
        # A span around several answered calls is a loop, and its tokens are their sum.
        kept = answered if len(answered) > 1 else [_completed(outer, answered[0] if answered else outer)]
        changed |= {call.id: plain(call) for call in (outer, *calls)}
        changed |= {call.id: call for call in kept}
    return changed


def plain(node: Node) -> Node:
    """The span as one that is neither a step nor a call."""
    fields = ("span", "name", "status", "error", "input", "output", "scores", "accepts", "source")
    return Node(**{name: getattr(node, name) for name in fields})


def _around(trace: Trace, call: Call) -> Call | None:
    """A tool or step between two calls makes them separate calls."""
    for _, ancestor in zip(range(4), trace.ancestors(call), strict=False):
        if type(ancestor) is not Node:
            return ancestor if isinstance(ancestor, Call) else None
    return None


def _twin(call: Call, earlier: tuple[Call, ...], taken: dict[str, list[Call]]) -> Call | None:
    """Callback-based instrumentation does not make its span current, so the client's span lies beside it."""
    for other in reversed(earlier):
        overlaps = other.end_ns is not None and call.start_ns < other.end_ns
        if overlaps and other.id not in taken and scope_name(other.span) != scope_name(call.span):
            tokens = [(c.input_tokens, c.output_tokens) for c in (call, other)]
            asked = [
                [message.text for message in c.messages if message.role == "user" and message.text]
                for c in (call, other)
            ]
            if (None not in tokens[0] and tokens[0] == tokens[1]) or (asked[0] and asked[0] == asked[1]):
                return other
    return None


def _completed(outer: Call, inner: Call) -> Call:
    """The outer call, which knows its step, with whatever only the inner one recorded."""
    fuller = inner if (outer.partial and not inner.partial) or not any(m.text for m in outer.messages) else outer
    return replace(
        outer,
        model=outer.model or inner.model,
        messages=fuller.messages,
        partial=fuller.partial,
        replies=outer.replies or inner.replies,
        input_tokens=inner.input_tokens if outer.input_tokens is None else outer.input_tokens,
        output_tokens=inner.output_tokens if outer.output_tokens is None else outer.output_tokens,
        finish_reason=outer.finish_reason or inner.finish_reason,
    )


def _is_ours(call: Call) -> bool:
    return keys.KIND in call.span.attributes
