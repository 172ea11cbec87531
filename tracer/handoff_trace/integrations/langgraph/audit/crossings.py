"""Hazards where a schema stands between the state and a subgraph, a node or a router."""

from collections.abc import Iterator
from typing import Any

from handoff_trace.integrations.langchain.functions import function_of
from handoff_trace.integrations.langgraph.audit.merges import reducer_rule
from handoff_trace.integrations.langgraph.audit.topology import Topology
from handoff_trace.integrations.langgraph.audit.usage import KeyUse, usage_of
from handoff_trace.integrations.langgraph.declarations import declared_at
from handoff_trace.model.findings import Hazard
from handoff_trace.spans.state import START, Channel


def crossing_hazards(builder: Any, channels: dict[str, Channel], topology: Topology, name: str) -> Iterator[Hazard]:
    child = topology.subgraphs[name].builder
    inner = Topology(child).usage
    written = set().union(*(usage.writes for usage in inner.values()))
    offered = builder.schemas[builder.nodes[name].input_schema].keys()
    taken, returned = child.schemas[child.input_schema].keys(), child.schemas[child.output_schema].keys()
    # A Send brings its own input.
    for key in [key for key in channels if key not in offered & taken and name not in topology.sent]:
        askers = tuple(node for node, usage in inner.items() if key in usage.asks - written)
        if askers or key not in returned:
            schema = child.input_schema if key not in taken else builder.nodes[name].input_schema
            yield _blocked(key, name, "enter", schema, askers)
    may_write = child.channels.keys() if not all(usage.complete for usage in inner.values()) else written
    for key in child.channels:
        if key in returned & channels.keys():
            yield from _doubled(builder, channels[key], topology, name) if key in offered & taken else ()
        elif key in may_write:
            schema = child.output_schema if key not in returned else builder.state_schema
            yield _blocked(key, name, "leave", schema, _later_askers(topology, name, {key} & written, channels))


def _later_askers(topology: Topology, name: str, keys: set[str], channels: dict[str, Channel]) -> tuple[str, ...]:
    """The nodes after a subgraph that ask for one of its keys, unless the outer graph writes that itself."""
    if any(keys & usage.writes & channels.keys() for usage in topology.usage.values()):
        return ()
    later = topology.reachable(name)
    return tuple(node for node, usage in topology.usage.items() if node in later and keys & usage.asks)


def _doubled(builder: Any, channel: Channel, topology: Topology, name: str) -> Iterator[Hazard]:
    key = channel.name
    if reducer_rule(builder.channels[key]) == "add" and name not in topology.sent:
        earlier = [n for n, usage in topology.usage.items() if key in usage.writes and name in topology.reachable(n)]
        yield Hazard(
            hazard="subgraph_doubles",
            certain=bool(earlier),
            key=key,
            nodes=(name,),
            source=channel.source,
            channel=channel,
            names={"doubled": f"what {', '.join(earlier)} wrote" if earlier else "any input"},
        )


def hidden_keys(builder: Any, channels: dict[str, Channel], topology: Topology) -> Iterator[Hazard]:
    """Keys of the state that a node or a router asks for, and that its own input schema lacks."""
    for name in (START, *builder.nodes):
        spec = builder.nodes.get(name)
        schema = spec.input_schema if spec else builder.state_schema
        own = topology.usage[name] if spec and name not in topology.sent | topology.subgraphs.keys() else KeyUse()
        for key in sorted(own.asks & channels.keys() - builder.schemas[schema].keys()):
            yield _hidden("node", key, name, name, schema)
        for label, branch in builder.branches.get(name, {}).items():
            # A router without a schema of its own also sees whatever its node returns.
            sees = {*builder.schemas[branch.input_schema or schema], *(() if branch.input_schema else own.writes)}
            for key in sorted(usage_of(function_of(branch.path)).asks & channels.keys() - sees):
                yield _hidden("router", key, name, f"The router `{label}` after {name}", branch.input_schema or schema)


def _hidden(reader: str, key: str, name: str, who: str, schema: type) -> Hazard:
    names = {"who": who, "schema": schema.__name__}
    return Hazard(hazard=f"hidden_from_{reader}", key=key, nodes=(name,), source=declared_at(schema), names=names)


def _blocked(key: str, name: str, way: str, schema: type, askers: tuple[str, ...]) -> Hazard:
    return Hazard(
        hazard=f"cannot_{way}_subgraph",
        certain=bool(askers),
        key=key,
        nodes=(name, *askers),
        source=declared_at(schema),
        names={"way": way, "schema": schema.__name__, "who": ", ".join(askers) or "No known node"},
    )
