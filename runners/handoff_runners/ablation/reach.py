"""What a recorded run did in the world, and how much of that an experiment can hold back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from handoff_runners.ablation.record import request_in
from handoff_trace.model.payloads import texts
from handoff_trace.model.trace import Call, Node, Step, Trace
from handoff_trace.results.ablation.conduct import can_hold, is_action
from handoff_trace.runtime.interventions.answering import tools_offered
from handoff_trace.spans import keys

_FREE_CHOICES = frozenset({"auto", "none", "validated"})


@dataclass(frozen=True, slots=True)
class Reach:
    # The tools that can be answered from the record, and those that ran in a way that cannot be skipped.
    holdable: frozenset[str]
    unholdable: frozenset[str]
    # A reply may ask for these, and no code of the program's will act on it unguarded.
    safe_tools: frozenset[str]
    # Each as "host:port": the models' servers, and the others that it acted on outside its tools.
    model_servers: frozenset[str]
    servers: frozenset[str]
    # Without this the program is not in Python, and any tool that a reply asks for may act.
    sees_tools: bool

    @classmethod
    def of(cls, traces: Iterable[Trace], *, sees_tools: bool) -> "Reach":
        nodes = [(trace, node) for trace in traces for node in trace.nodes]
        holdable = {node.span.name for _, node in nodes if can_hold(node)}
        unholdable = {
            node.span.name
            for trace, node in nodes
            if is_action(node) and not any(map(can_hold, (node, *trace.ancestors(node))))
        }
        guarded = {name for trace, node in nodes if isinstance(node, Call) for name in _guarded_tools(trace, node)}
        harmless = {node.span.name for _, node in nodes if keys.TOOL_TYPE in node.span.attributes}
        models = {server for _, node in nodes if (server := node.span.attributes.get(keys.LLM_SERVER))}
        servers = {str(server) for _, node in nodes for server in node.span.attributes.get(keys.SENT_TO, ())}
        safe = (holdable | guarded | harmless) - unholdable if sees_tools else set()
        return cls(
            holdable=frozenset(holdable),
            unholdable=frozenset(unholdable),
            safe_tools=frozenset(safe),
            model_servers=frozenset(models),
            servers=frozenset(servers - models),
            sees_tools=sees_tools,
        )


def _guarded_tools(trace: Trace, call: Call) -> Iterator[str]:
    """A framework's agent runs every tool through our hooks. A tool that is forced and never answered is a form."""
    if not (request := request_in(call)):
        return
    choice: Any = request.body.get("tool_choice") or request.body.get("function_call")
    for name in ("toolChoice", "functionCallingConfig"):
        choice = choice or (request.body.get("toolConfig") or {}).get(name)
    is_forced = bool(choice) and _FREE_CHOICES.isdisjoint(word.lower() for word in [*texts(choice), *choice])
    is_answered = any(message.role == "tool" for other in trace.calls for message in other.messages)
    if any(map(_is_frameworks_agent, trace.ancestors(call))) or (
        is_forced and (not is_answered or call is trace.calls[-1])
    ):
        yield from tools_offered(request)


def _is_frameworks_agent(node: Node) -> bool:
    return isinstance(node, Step) and node.role == "agent" and keys.STEP_FRAMEWORK in node.span.attributes
