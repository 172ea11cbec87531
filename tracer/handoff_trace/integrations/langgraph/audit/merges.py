"""Hazards of a graph's own keys: parallel writes, and reducers that are not in use."""

from collections.abc import Iterator
from typing import Any

from handoff_trace.integrations.langgraph.audit.reducers import reducer_rule
from handoff_trace.integrations.langgraph.audit.report import Hazard
from handoff_trace.integrations.langgraph.audit.topology import Topology
from handoff_trace.integrations.langgraph.shape import annotation_of
from handoff_trace.spans.state import Channel

_GATHER = "Declare it as `Annotated[list, operator.add]` and let one node reconcile the writes."


def merge_hazards(builder: Any, channels: dict[str, Channel], topology: Topology) -> Iterator[Hazard]:
    pairs = topology.parallel()
    for key, channel in channels.items():
        place = f"`{channel.schema}.{key}`"
        if channel.ignored_reducer:
            yield Hazard(
                hazard="ignored_reducer",
                kind="overwritten",
                severity="loss",
                key=key,
                message=f"`{channel.ignored_reducer}` on {place} is ignored, so each write replaces the last.",
                fix="Make it the last item of `Annotated[...]`, and `Annotated` the outermost type.",
                source=channel.source,
            )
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
    who = ", ".join(f"{name} (once for each Send)" if name in sent else name for name in nodes)
    opening = f"{who} {'write' if certain else 'can write' if named else 'may write'} "
    opening += f"`{channel.schema}.{channel.name}` in the same superstep."
    reducer = "Its reducer" if channel.reducer == "<lambda>" else f"Its reducer, `{channel.reducer}`,"
    loses, kind, rule = False, None, reducer_rule(builder.channels[channel.name])
    if channel.kind == "plain":
        loses, hazard, fix = True, "parallel_plain", _GATHER
        what = "It has no reducer, so LangGraph will raise InvalidUpdateError."
    elif rule in ("first", "last"):
        end = "first" if rule == "first" else "last"
        winner = nodes[0 if end == "first" else -1]
        why = f"the {end} Send to {winner} wins" if winner in sent else f"{winner} wins, as its name sorts {end}"
        loses, kind, hazard, fix = True, "merge_lost", f"{end}_write_wins", _GATHER
        what = f"{reducer} keeps the {end} write and discards the others: {why}."
    elif rule == "add" and _holds(builder, channel, str):
        kind, hazard, fix = "altered", "add_on_text", _GATHER
        what = f"{reducer} joins their texts with nothing between them, in order of name."
    elif rule == "messages" or (rule == "add" and not _holds(builder, channel, int, float)):
        hazard, what = "append", f"{reducer} appends every write, in order of name."
        fix = "Gather or decision? If a node uses all the items, leave it. If one is acted on, reconcile them first."
    elif rule == "union" and not _holds(builder, channel, set, bool):
        kind, hazard = "merge_lost", "shallow_merge"
        what = f"{reducer} merges one level deep: where two use the same entry, the name that sorts last wins."
        fix = "Give each node an entry of its own, or merge nested dicts too."
    else:
        hazard, what = "reducer", f"{reducer} combines them; what it keeps depends on the values."
        fix = "Trace a run to see whether any write is discarded."
    return Hazard(
        hazard=hazard,
        kind=kind,
        severity="loss" if loses and certain else "note",
        key=channel.name,
        nodes=nodes,
        message=f"{opening} {what}",
        fix=fix,
        source=channel.source,
    )


def _holds(builder: Any, channel: Channel, *kinds: type) -> bool:
    schema = next(schema for schema, fields in builder.schemas.items() if channel.name in fields)
    declared = getattr(annotation_of(schema, channel.name), "__origin__", None)
    return getattr(declared, "__origin__", declared) in kinds
