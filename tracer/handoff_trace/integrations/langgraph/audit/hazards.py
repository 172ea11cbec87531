"""The audit of a graph and of the subgraphs in it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from handoff_trace.integrations.langchain.functions import function_of
from handoff_trace.integrations.langgraph.audit.crossings import crossing_hazards, hidden_keys
from handoff_trace.integrations.langgraph.audit.merges import merge_hazards
from handoff_trace.integrations.langgraph.audit.topology import Topology
from handoff_trace.integrations.langgraph.code import code_facts
from handoff_trace.integrations.langgraph.shape import shape_of
from handoff_trace.model.findings import Hazard


def audit(graph: Any, saved: bool | None, path: tuple[str, ...] = ()) -> tuple[list[Hazard], list[str]]:
    """The hazards, and what could not be known of this graph. `saved`: whether it has a checkpointer, if known."""
    builder, channels, topology = graph.builder, shape_of(graph).channels, Topology(graph.builder)
    found = [*merge_hazards(builder, channels, topology), *_cycles(topology), *_pauses(graph, saved)]
    found += hidden_keys(builder, channels, topology)
    for name in topology.subgraphs:
        found += crossing_hazards(builder, channels, topology, name)
    hazards = [replace(hazard, subgraph="/".join(path)) for hazard in found]

    def named(names: list[str]) -> str:
        return ", ".join("/".join((*path, name)) for name in names)

    plain = [name for name in builder.nodes if name not in topology.subgraphs]
    unknown = []
    if opaque := [name for name in plain if not topology.usage[name].complete]:
        unknown.append(f"Every key written by {named(opaque)}: not all the return values are spelt out in the source.")
    if topology.unrouted:
        unknown.append(f"Where the router after {named(topology.unrouted)} leads: give it a path map.")
    if callers := [name for name in plain if graph.nodes[name].subgraphs]:
        unknown.append(f"What crosses into the graph that {named(callers)} calls: audit that graph by itself.")
    for name, child in topology.subgraphs.items():
        inner, unsure = audit(child, False if child.checkpointer is False else saved, (*path, name))
        hazards += inner
        unknown += unsure
    return hazards, unknown


def _cycles(topology: Topology) -> Iterator[Hazard]:
    for path, endless in topology.cycles():
        name = "endless_cycle" if endless else "cycle"
        yield Hazard(hazard=name, certain=endless, nodes=tuple(path[:-1]), names={"round": " → ".join(path)})


def _pauses(graph: Any, saved: bool | None) -> Iterator[Hazard]:
    builder = graph.builder
    declared = [graph.interrupt_before_nodes, graph.interrupt_after_nodes]
    nodes = tuple(
        name
        for name, spec in builder.nodes.items()
        if code_facts(function_of(spec.runnable)).interrupts or any(at == "*" or name in at for at in declared)
    )
    if nodes and not saved:
        names = {"who": ", ".join(nodes), "has": "It is not compiled yet." if saved is None else "It has none."}
        yield Hazard(hazard="interrupt_without_checkpointer", certain=saved is not None, nodes=nodes, names=names)
