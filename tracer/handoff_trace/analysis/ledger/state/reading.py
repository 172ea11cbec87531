"""One graph's state at a moment of its replay, and what a node gets of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from handoff_trace.analysis.ledger.state.gaps import Missed, PassedOver, StateRun
from handoff_trace.analysis.ledger.state.graphs import Graph, GraphNode
from handoff_trace.analysis.ledger.state.records import (
    UNSET,
    Barrier,
    Delivery,
    KeyValue,
    StateHistory,
    StateWrite,
    Visit,
    WithheldWrite,
    mark_read,
)
from handoff_trace.analysis.ledger.state.values import is_blank, is_short, items_of
from handoff_trace.model.payloads import holds
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown
from handoff_trace.spans.state import Router

Given = dict[str, KeyValue]


class Outer(NamedTuple):
    """The state of the graph around this one, the node there that ran it, and what that node was given."""

    state: "ReplayedState"
    node: GraphNode
    visit: Visit
    given: Given


class ReplayedState:
    def __init__(self, graph: Graph, run: StateRun, outer: Outer | None) -> None:
        self.graph, self.run, self.outer = graph, run, outer
        path = (*outer.state.history.path, outer.visit.name) if outer else ()
        self.history: StateHistory = StateHistory(graph.name, path, graph.status, graph.state.resumed)
        run.states.append(self.history)
        self.values = self.history.values
        self.channels = {channel.name: channel for channel in graph.state.channels}
        # A schema's other fields are worked out by the framework, such as the count of steps that remain.
        self.computed = {key for schema in graph.state.schemas for key in schema.fields} - self.channels.keys()
        self.withheld: list[WithheldWrite] = []
        self.visits: dict[str, Visit] = {}
        # The keys that this graph's nodes write at any time.
        self.written = {key for node in graph.nodes for update in node.updates for key in update.values}
        self._doubted: set[str] = set()
        # By node name and key, the writes that it was last given.
        self._last_given: dict[tuple[str | None, str], tuple[StateWrite, ...]] = {}

    def receive(self, node: GraphNode, visit: Visit) -> Given:
        """Record the node's reads, and return its input key by key."""
        payload, sent = node.step.input, node.state.sent
        sender = self.visits.get(node.state.sender or "") or Visit(None)
        if is_unknown(payload) or (self.graph.inferred and sent):
            return self.receive_whole(visit)
        if self.graph.inferred and not isinstance(payload, dict):
            # Some senders record a state of one text as that text.
            payload = {key: held.value for key, held in self.values.items() if held.value == payload}
        if not isinstance(payload, dict):
            self.run.deliveries.append(Delivery(visit, None, payload, (StateWrite(sender, payload),), sent=True))
            return {}
        given = {
            key: trace_back(key, value, sender, self.values) if sent else self._as_given(key, value)
            for key, value in payload.items()
        }
        self._record_reads(node, visit, given)
        return given

    def _record_reads(self, node: GraphNode, visit: Visit, given: Given) -> None:
        sent = node.state.sent
        for key in self._read(visit, given):
            self._deliver(visit, key, given[key], sent=sent)
        for key in sorted(visit.asked - (given.keys() if sent else set())):
            self.run.add(*self._missed(node, visit, key, given))
        if visit.unknown and not sent and (visit.source or self.graph.inferred):
            self.run.add(*self._perhaps_missed(node, visit, given))

    def receive_whole(self, visit: Visit) -> Given:
        """For a node whose input is not in the trace."""
        self._read(visit, self.values)
        for key in sorted(visit.asked):
            self.run.add(*self._asked_in_vain(visit, key, self.values.get(key, UNSET)))
        return self.values

    def route(self, visit: Visit, router: Router, wrote: dict[str, tuple[StateWrite, ...]]) -> None:
        """A router sees the state with its own node's writes applied, as far as its schema lets it."""
        for key in {*self.values, *wrote} if router.unknown else router.asked:
            channel, held = self.channels.get(key), self.values.get(key, UNSET).writes
            replaced = key in wrote and channel is not None and channel.kind == "plain"
            writes = (*(() if replaced else held), *wrote.get(key, ()))
            if key not in router.missed:
                mark_read(writes, None, by_name=key in router.asked)
            elif writes and not is_blank(writes[-1].value) and not (channel and channel.kind == "other"):
                schema = self.graph.schema(router.schema)
                hidden = WithheldWrite(key, writes[-1], "router_schema", visit, schema, router)
                self.run.add(self.missed(hidden, reader=visit, router=router, asked=key))
            if key in router.asked and not writes:
                self.run.add(*self._missed_by_router(visit, router, key))

    def missed(self, withheld: WithheldWrite, **facts: Any) -> Missed:
        withheld.settled |= facts.get("reader") is None or facts.get("asked") is not None
        got = facts.get("got", UNSET).value
        seen = None if got is UNRECORDED else got
        return Missed(key=withheld.key, write=withheld.write, seen=seen, state=self.history, withheld=withheld, **facts)

    def withheld_under(self, key: str) -> list[WithheldWrite]:
        """What was written under the key, here or in a graph around this one, and is not in this graph's state."""
        if own := self._own_withheld(key):
            return own
        if self.outer is None:
            return []
        state, node, visit, _ = self.outer
        held = state.values.get(key, UNSET)
        if not held.writes or is_blank(held.value):
            return state.withheld_under(key)
        if not node.state.is_graph:
            # A function of a library's, such as a node of tools, does not build its graph's input from the state.
            return [WithheldWrite(key, held.writes[-1], "graph_input", visit)] if visit.source else []
        if isinstance(node.step.input, dict) and key not in node.step.input:
            return [state._kept_from(node, visit, key, held)]
        schema = self.graph.schema(self.graph.state.input_schema)
        barrier: Barrier = "own_checkpoint" if key in schema.fields else "input_schema"
        entered = key in schema.fields and not self.history.resumed
        return [] if entered else [WithheldWrite(key, held.writes[-1], barrier, visit, schema)]

    def _own_withheld(self, key: str) -> list[WithheldWrite]:
        return [each for each in self.withheld if key in (each.key, each.meant)]

    def _as_given(self, key: str, value: Payload) -> KeyValue:
        held = self.values.get(key, UNSET)
        if self.graph.inferred and is_unknown(held.value):
            held = self.values[key] = KeyValue(value, held.writes or (StateWrite(Visit(None), value, read=True),))
        return KeyValue(value, held.writes, held.parallel)

    def _read(self, visit: Visit, given: Given) -> list[str]:
        """Mark what the node may have read, and return those of the keys that anyone had written."""
        keys = dict.fromkeys([*(given if visit.unknown else ()), *sorted(visit.asked)])
        for key in keys:
            self.run.note_reading(key, visit, by_name=key in visit.asked)
            mark_read(given.get(key, UNSET).writes, visit, by_name=key in visit.asked)
        return [key for key in keys if given.get(key, UNSET).writes]

    def _deliver(self, visit: Visit, key: str, got: KeyValue, *, sent: bool) -> None:
        # On a growing list, a node in a loop is handed what is new to it, or a long run would pair all with all.
        # Where no reads are known, each write is handed to the next node alone.
        taker = None if self.graph.inferred else visit.name
        before, self._last_given[taker, key] = self._last_given.get((taker, key), ()), got.writes
        writes = got.writes[len(before) :] if got.writes[: len(before)] == before else got.writes
        if self.graph.inferred:
            writes = tuple(write for write in writes if write.by.name)
        if writes or not self.graph.inferred:
            channel = None if sent else self.channels.get(key)
            self.run.deliveries.append(Delivery(visit, key, got.value, writes or got.writes, channel, sent))
        if key in visit.asked:
            self.run.add(*self._passed_over(visit, key, got))

    def _passed_over(self, visit: Visit, key: str, got: KeyValue) -> Iterator[PassedOver]:
        rivals = [write for write in got.parallel if not is_short(write.value)]
        if len(rivals) < 2 or not isinstance(got.value, list):
            return
        used = [write for write in rivals if any(holds(visit.wrote, item) for item in items_of(write.value))]
        if len(used) == 1 and used[0] in (got.parallel[0], got.parallel[-1]):
            place: dict[str, Any] = {"key": key, "seen": got.value, "state": self.history, "shown": got.parallel}
            for write in rivals:
                if write is not used[0]:
                    yield PassedOver(**place, write=write, channel=self.channels.get(key), reader=visit, used=used[0])

    def _missed(self, node: GraphNode, visit: Visit, key: str, given: Given) -> Iterator[Missed]:
        held = self.values.get(key, UNSET)
        if key not in given and held.writes and not is_blank(held.value) and self.channels[key].kind != "other":
            yield self.missed(self._kept_from(node, visit, key, held), reader=visit, asked=key)
        else:
            yield from self._asked_in_vain(visit, key, given.get(key, UNSET))

    def _asked_in_vain(self, visit: Visit, key: str, got: KeyValue) -> Iterator[Missed]:
        nothing, own = not got.writes or is_blank(got.value), self._own_withheld(key)
        outside = nothing and not self.values.get(key, UNSET).writes
        for withheld in own or (self.withheld_under(key) if outside else ()):
            if not (withheld.settled or is_blank(withheld.write.value) or holds(got.value, withheld.write.value)):
                own_key = key in (visit.wrote if own else self.written)
                yield self.missed(withheld, reader=visit, asked=key, got=got, own_key=own_key)
        if nothing and not own and key in self.channels and key not in self.written:
            # A node's whole output was dropped, and this one finds empty a key that nothing ever writes.
            for withheld in filter(_is_a_whole_output, self.withheld):
                withheld.meant = key
                yield self.missed(withheld, reader=visit, asked=key, got=got)

    def _missed_by_router(self, visit: Visit, router: Router, key: str) -> Iterator[Missed]:
        for withheld in self.withheld_under(key):
            # A flag that its own node's router saw was meant for that one pass.
            served = withheld.write.read if withheld.barrier in ("undeclared", "assigned") else key in self.written
            if not withheld.settled and not served and not is_blank(withheld.write.value):
                yield self.missed(withheld, reader=visit, router=router, asked=key)

    def _perhaps_missed(self, node: GraphNode, visit: Visit, given: Given) -> Iterator[Missed]:
        """Keys that a schema kept from a node whose reads are unknown."""
        around = self.outer.state.values if self.outer and self.outer.node.state.is_graph else {}
        inside = {each.key for each in self.withheld} if self.graph.inferred else self.values.keys()
        for key in sorted((around.keys() | inside) - visit.asked - self._doubted):
            held, channel = self.values.get(key, UNSET), self.channels.get(key)
            if (key in given and given[key].writes) or (channel and channel.kind == "other"):
                continue
            for withheld in [self._kept_from(node, visit, key, held)] if held.writes else self.withheld_under(key):
                if not is_blank(withheld.write.value) and self._is_worth_doubting(withheld):
                    self._doubted.add(key)
                    withheld.settled |= self.graph.inferred
                    yield self.missed(withheld, reader=visit)

    def _is_worth_doubting(self, withheld: WithheldWrite) -> bool:
        if self.graph.inferred:
            return withheld.barrier in ("undeclared", "input_schema") and withheld.write.by.name is not None
        return withheld.inner or withheld.barrier not in ("undeclared", "assigned")

    def _kept_from(self, node: GraphNode, visit: Visit, key: str, held: KeyValue) -> WithheldWrite:
        if node.state.sent:
            return WithheldWrite(key, held.writes[-1], "send", visit)
        return WithheldWrite(key, held.writes[-1], "node_schema", visit, self.graph.schema(node.state.schema))


def trace_back(key: str, value: Payload, by: Visit, sources: Given) -> KeyValue:
    """A value that a node put into a payload of its own making, with the writes that it came from."""
    same = sources.get(key, UNSET)
    if same.value == value:
        return same
    renamed = (each for each in sources.values() if each.writes and each.value == value and not is_short(value))
    return KeyValue(value, next((each.writes for each in renamed), (StateWrite(by, value),)))


def _is_a_whole_output(withheld: WithheldWrite) -> bool:
    write = withheld.write
    alone = withheld.barrier == "undeclared" and write.by.name and list(write.by.wrote) == [withheld.key]
    return bool(alone) and not (withheld.inner or withheld.settled or write.read or is_blank(write.value))
