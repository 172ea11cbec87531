"""Hazards of a graph's own keys: parallel writes, and reducers that are not in use."""

import operator
from collections.abc import Iterator
from typing import Any, Literal

from handoff_trace.integrations.langchain.functions import plain_function
from handoff_trace.integrations.langgraph.audit.topology import Topology
from handoff_trace.integrations.langgraph.code import instructions
from handoff_trace.integrations.langgraph.shape import annotation_of
from handoff_trace.model.findings import Hazard
from handoff_trace.spans.state import Channel

# "last" and "first" keep one write by its place in the order. "messages" is `add_messages`.
ReducerRule = Literal["last", "first", "add", "union", "messages"] | None
_BUILT_IN: dict[str, ReducerRule] = dict.fromkeys(("add", "iadd", "concat", "iconcat"), "add")
_BUILT_IN |= dict.fromkeys(("or_", "ior"), "union")
_PURE = ("LOAD_FAST", "LOAD_CONST", "LOAD_SMALL", "STORE_FAST", "RETURN", "POP_", "JUMP_FORWARD", "JUMP_IF", "IS_OP")
_BY_OPERATIONS: dict[tuple[str, ...], ReducerRule] = {
    ("+",): "add",
    ("|",): "union",
    ("BUILD_MAP", "DICT_UPDATE", "DICT_UPDATE"): "union",
}


def reducer_rule(channel: Any) -> ReducerRule:
    """What a reducer does, as far as its code shows without any values."""
    reducer: Any = getattr(channel, "operator", None) or getattr(channel, "reducer", None)
    if type(channel).__name__ == "AnyValue":
        return "last"
    if (function := plain_function(reducer)) is None:
        return next((rule for name, rule in _BUILT_IN.items() if reducer is getattr(operator, name)), None)
    if function.__module__ == "langgraph.graph.message":
        return "messages"
    listing = [i for i in instructions(function.__code__) if not i.opname.startswith(_PURE)]
    if function is reducer and not listing:
        # It calls nothing and can only hand back an argument, so it is safe to try.
        chosen = reducer("old", "new")
        return "last" if chosen == "new" else "first" if chosen == "old" else None
    return _BY_OPERATIONS.get(tuple(i.argrepr if i.opname == "BINARY_OP" else i.opname for i in listing))


def merge_hazards(builder: Any, channels: dict[str, Channel], topology: Topology) -> Iterator[Hazard]:
    pairs = topology.parallel()
    for key, channel in channels.items():
        if channel.ignored_reducer:
            yield Hazard(hazard="ignored_reducer", key=key, source=channel.source, channel=channel)
        writers = {name for name in topology.usage if key in _writes(builder, topology, name)}
        possible = writers | {name for name, usage in topology.usage.items() if not usage.complete}
        named = [pair for pair in pairs if set(pair) <= writers]
        clashes = named or [pair for pair in pairs if set(pair) <= possible]
        # Any plain key is open to a node whose writes are unknown, so listing those would list them all.
        if clashes and channel.kind != "other" and (named or channel.kind == "reducer"):
            # LangGraph folds in order of name, and the nodes that were sent to after the rest.
            nodes = tuple(sorted({name for pair in clashes for name in pair}, key=lambda n: (n in topology.sent, n)))
            certain = any(pairs[pair] for pair in named)
            yield _clash(builder, channel, nodes, topology.sent, certain=certain, named=bool(named))


def _writes(builder: Any, topology: Topology, name: str) -> set[str]:
    writes = topology.usage[name].writes
    if child := topology.subgraphs.get(name):
        inner = child.builder
        echoed = inner.schemas[inner.input_schema].keys() & inner.schemas[inner.output_schema].keys()
        return writes.union(echoed & builder.schemas[builder.nodes[name].input_schema].keys())
    return writes


def _clash(
    builder: Any, channel: Channel, nodes: tuple[str, ...], sent: set[str], *, certain: bool, named: bool
) -> Hazard:
    rule = reducer_rule(builder.channels[channel.name])
    who = (f"{name} (once for each Send)" if name in sent else name for name in nodes)
    names = {"who": ", ".join(who), "write": "write" if certain else "can write" if named else "may write"}
    if channel.kind == "plain":
        hazard = "parallel_plain"
    elif rule in ("first", "last"):
        hazard, winner = f"{rule}_write_wins", nodes[0 if rule == "first" else -1]
        by_name = f"{winner} wins, as its name sorts {rule}"
        names["why"] = f"the {rule} Send to {winner} wins" if winner in sent else by_name
    elif rule == "add" and _holds(builder, channel, str):
        hazard = "add_on_text"
    elif rule == "messages" or (rule == "add" and not _holds(builder, channel, int, float)):
        hazard = "append"
    else:
        hazard = "shallow_merge" if rule == "union" and not _holds(builder, channel, set, bool) else "reducer"
    return Hazard(
        hazard=hazard,
        certain=certain,
        key=channel.name,
        nodes=nodes,
        source=channel.source,
        channel=channel,
        names=names,
    )


def _holds(builder: Any, channel: Channel, *kinds: type) -> bool:
    schema = next(schema for schema, fields in builder.schemas.items() if channel.name in fields)
    declared = getattr(annotation_of(schema, channel.name), "__origin__", None)
    return getattr(declared, "__origin__", declared) in kinds
