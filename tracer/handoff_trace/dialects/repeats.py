"""Counting a model call or a tool once, though nested layers or two instrumentations each recorded it."""

from collections.abc import Hashable, Mapping
from dataclasses import fields, replace

from handoff_trace.model.trace import Call, Node, Tool, Trace
from handoff_trace.providers.endings import worst_ending
from handoff_trace.spans.payload import is_unknown

# A repeat that is not nested in its twin starts within this many calls of it.
_NEARBY = 16
_DEEPEST = 50
_COUNTS = ("input_tokens", "output_tokens", "cached_tokens")
_FACTS = ("model", "provider", "replies", "response_id", "previous_response_id", "server_may_cut")


def without_repeats(trace: Trace, makers: Mapping[str, Hashable]) -> dict[str, Node]:
    """The nodes to replace, by id. `makers` has an equal value for the spans of one instrumentation."""
    inner: dict[str, list[Call]] = {}
    repeats: set[str] = set()
    for place, call in enumerate(trace.calls):
        nearby = (other for other in reversed(trace.calls[max(place - _NEARBY, 0) : place]) if other.id not in inner)
        outer = _around(trace, call) or next((other for other in nearby if _are_twins(other, call, makers)), None)
        if outer and outer is not call and not (outer.is_ours and call.is_ours):
            inner.setdefault(outer.id, []).append(call)
            repeats.add(call.id)
    changed: dict[str, Node] = {name: plain(trace.by_id[name]) for name in (*inner, *repeats)}
    for call in trace.calls:
        if call.id in inner and call.id not in repeats:
            changed |= {made.id: made for made in _made(call, inner, makers, _DEEPEST)}
    return changed


def without_tool_shells(trace: Trace) -> dict[str, Node]:
    """Our span of a tool's function stands for the framework's span around it, and takes the work that that holds."""
    changed: dict[str, Node] = {}
    for tool in (node for node in trace.nodes if isinstance(node, Tool) and node.is_ours):
        shell = trace.by_id.get(tool.parent_id or "")
        if isinstance(shell, Tool) and not shell.is_ours and shell.id not in changed:
            inside = (each for each in trace.children(shell) if each is not tool)
            changed |= {each.id: replace(each, span=replace(each.span, parent_id=tool.id)) for each in inside}
            changed |= {shell.id: plain(shell), tool.id: replace(tool, call_id=shell.call_id or tool.call_id)}
    return changed


def plain(node: Node) -> Node:
    """The span as one that is neither a step nor a call."""
    return Node(**{field.name: getattr(node, field.name) for field in fields(Node)})


def completed(call: Call, other: Call) -> Call:
    """The call, with whatever only another record of it holds."""
    fuller = max(
        call, other, key=lambda one: (any(m.text for m in one.messages if m.role != "system"), not one.partial)
    )
    has_system = any(message.role == "system" for message in fuller.messages)
    system = () if has_system else (message for message in call.messages if message.role == "system")
    return replace(
        call,
        messages=(*system, *fuller.messages),
        partial=fuller.partial,
        request=other.request if is_unknown(call.request) else call.request,
        finish_reason=worst_ending((call.finish_reason, other.finish_reason)),
        **{name: getattr(call, name) or getattr(other, name) for name in _FACTS},
        **{name: getattr(other if getattr(call, name) is None else call, name) for name in _COUNTS},
    )


def _made(call: Call, inner: Mapping[str, list[Call]], makers: Mapping[str, Hashable], depth: int) -> list[Call]:
    """The calls to a server that a span stands for."""
    children = inner.get(call.id, []) if depth else []
    answered = [made for child in children for made in _made(child, inner, makers, depth - 1) if made.status == "ok"]
    answered = [made for made in answered if makers[made.id] == makers[answered[0].id]]
    # A span around several answered calls is a loop, and its tokens are their sum.
    return answered if len(answered) > 1 else [_nested(call, answered[0]) if answered else call]


def _nested(outer: Call, inner: Call) -> Call:
    """The outer call knows its step. The inner one has the server's tokens, where a platform may guess the other's."""
    counts = {name: count for name in _COUNTS if (count := getattr(inner, name)) and not outer.is_ours}
    return replace(completed(outer, inner), **counts)


def _around(trace: Trace, call: Call) -> Call | None:
    """A tool or step between two calls makes them separate calls."""
    for _, ancestor in zip(range(4), trace.ancestors(call), strict=False):
        if type(ancestor) is not Node:
            return ancestor if isinstance(ancestor, Call) else None
    return None


def _are_twins(earlier: Call, call: Call, makers: Mapping[str, Hashable]) -> bool:
    """Callback-based instrumentation does not make its span current, so the client's span lies beside it."""
    if earlier.end_ns is None or call.start_ns >= earlier.end_ns or makers[earlier.id] == makers[call.id]:
        return False
    if call.response_id and call.response_id == earlier.response_id:
        return True
    tokens = [(one.input_tokens, one.output_tokens) for one in (call, earlier)]
    asked = [[m.text for m in one.messages if m.role == "user" and m.text] for one in (call, earlier)]
    return (None not in tokens[0] and tokens[0] == tokens[1]) or bool(asked[0] and asked[0] == asked[1])
