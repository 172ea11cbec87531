"""Which spans are steps, what those took and gave, and when they ended, where one span alone cannot say."""

from collections.abc import Container
from dataclasses import replace

from handoff_trace.dialects.repeats import plain
from handoff_trace.model.payloads import holds
from handoff_trace.model.trace import Call, Node, Step, Trace
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

# A bare value's key is looked for in the inputs of this many nodes that follow.
_NODES_AHEAD = 50


def settle_steps(trace: Trace, unclaimed: Container[str]) -> dict[str, Node]:
    """The nodes to replace, by id. `unclaimed` are the spans of no dialect: the application's own."""
    changed: dict[str, Node] = {}
    inner_roles: dict[str, set[str | None]] = {}
    for step in trace.steps:
        if step.role != "parser" and (around := trace.step_of(step)):
            inner_roles.setdefault(around.id, set()).add(step.role)
    for step in _foreign_steps(trace):
        parent = trace.by_id.get(step.parent_id or "")
        only_runs_steps = step.id in inner_roles and step.superstep is None and not trace.calls_of(step)
        if step.parent_id not in changed and _echoes(step, parent):
            changed[step.id] = plain(step)
        elif only_runs_steps and (parent is None or step.role == "agent" or inner_roles[step.id] == {"agent"}):
            changed[step.id] = replace(step, role="container")
    for call in trace.calls:
        parent = trace.by_id.get(call.parent_id or "")
        if parent and parent.id in unclaimed and parent.parent_id in trace.by_id and not trace.step_of(call):
            changed[parent.id] = Step(span=parent.span, name=parent.name, status=parent.status, error=parent.error)
    return changed


def _echoes(step: Step, parent: Node | None) -> bool:
    """A runnable inside a graph's node inherits the node's name and round."""
    if not isinstance(parent, Step) or step.superstep is None:
        return False
    return (parent.name, parent.superstep) == (step.name, step.superstep)


def complete_steps(trace: Trace) -> dict[str, Node]:
    """Give a step without payloads those of its calls, and give back their keys to a graph's bare values."""
    changed: dict[str, Node] = {}
    graphs: dict[str | None, list[Step]] = {}
    for step in _foreign_steps(trace):
        if step.superstep is not None:
            graphs.setdefault(step.parent_id, []).append(step)
        elif calls := trace.calls_of(step):
            changed[step.id] = _from_calls(step, calls)
    for parent_id, steps in graphs.items():
        changed |= _with_keys(steps, trace.by_id.get(parent_id or ""))
    return changed


def returned_functions(trace: Trace) -> dict[str, Node]:
    """An unmarked function's step ends with its last call, though the recorder says so only at the program's next."""
    ended: dict[str, Node] = {}
    for step in (step for step in trace.steps if step.role == "function" and step.status == "open"):
        ends = [child.end_ns for child in trace.children(step)]
        if ends and None not in ends:
            ended[step.id] = replace(step, status="ok", span=replace(step.span, end_ns=max(filter(None, ends))))
    return ended


def _foreign_steps(trace: Trace) -> list[Step]:
    return [step for step in trace.steps if not step.is_ours]


def _from_calls(step: Step, calls: list[Call]) -> Step:
    asked = [message.text for message in calls[0].messages if message.role == "user" and message.text]
    if step.input is UNRECORDED and asked:
        step = replace(step, input=asked[-1], input_is_prompt=True)
    return replace(step, output=calls[-1].reply) if step.output is UNRECORDED and calls[-1].reply else step


def _with_keys(steps: list[Step], graph: Node | None) -> dict[str, Node]:
    """OpenInference records a mapping with one text as that text. The state that follows shows its key."""
    changed: dict[str, Node] = {}
    final = [graph.output] if graph else []
    ahead = [[s.input for s in steps[place + 1 : place + _NODES_AHEAD]] + final for place in range(len(steps))]
    found = [_key_of(step.output, step.input, later) for step, later in zip(steps, ahead, strict=True)]
    in_round: dict[int | None, set[str]] = {}
    for step, key in zip(steps, found, strict=True):
        in_round.setdefault(step.superstep, set()).update([key] if key else [])
    for step, key, later in zip(steps, found, ahead, strict=True):
        if not step.input_is_late or not isinstance(step.output, str):
            continue
        # A text that is nowhere in the later state lost to the parallel write that is.
        rivals = in_round[step.superstep]
        if key is None and len(rivals) == 1 and _vanished(step, steps[-1], later):
            (key,) = rivals
        if key is not None:
            changed[step.id] = replace(step, output={key: step.output})
    return changed


def _key_of(text: Payload, before: Payload, later: list[Payload]) -> str | None:
    if not isinstance(text, str):
        return None
    old = before if isinstance(before, dict) else {}
    states = (state for state in later if isinstance(state, dict))
    keys_found = next(filter(None, ([key for key, value in state.items() if value == text] for state in states)), [])
    return min(keys_found, key=lambda key: old.get(key) == text, default=None)


def _vanished(step: Step, last: Step, later: list[Payload]) -> bool:
    known = not any(map(is_unknown, later))
    return known and last.superstep != step.superstep and not any(holds(state, step.output.strip()) for state in later)
