"""One graph's state at a moment of its replay, and what a node got of it."""

from collections.abc import Iterator

from handoff_trace.analysis.diff import holds
from handoff_trace.analysis.state import strays
from handoff_trace.analysis.state.cuts import cut_copy
from handoff_trace.analysis.state.harm import is_stand_in
from handoff_trace.analysis.state.ledger import Actor, Cell, Harm, Incident, Ledger, Part, Receipt, mark_read
from handoff_trace.analysis.state.strays import Stray, schema_named
from handoff_trace.analysis.state.tree import Graph, GraphNode
from handoff_trace.analysis.state.values import is_blank, is_number, text_length
from handoff_trace.analysis.state.wording import boundary_of, listed
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

EMPTY = Cell()


class Board:
    def __init__(self, graph: Graph, ledger: Ledger, outer: "tuple[Board, GraphNode, Actor] | None") -> None:
        """`outer` is the board of the graph around this one, and the node there that ran it."""
        self.state, self.ledger, self.outer = graph.state, ledger, outer
        self.channels = {channel.name: channel for channel in graph.state.channels}
        self.cells: dict[str, Cell] = {}
        self.strays: list[Stray] = []
        self.actors: dict[str, Actor] = {}
        # The keys that this graph's nodes write at any time.
        self.written: set[str] = set()
        self._doubted: set[str] = set()
        # By node name and key, the parts that it was last given.
        self._given: dict[tuple[str | None, str], tuple[Part, ...]] = {}

    def receive(self, node: GraphNode, actor: Actor) -> dict[str, Cell]:
        """Record the node's reads, and return its input key by key."""
        given, time = node.step.input, self.ledger.tick()
        if is_unknown(given):
            mark_read([part for cell in self.cells.values() for part in cell.parts], actor, certain=False)
            return self.cells
        sender = self.actors.get(node.state.sender or "") or Actor(None)
        if not isinstance(given, dict):
            self.ledger.receipts.append(Receipt(actor, None, given, (Part(sender, given),), time, "Send"))
            return {}
        if node.state.sent:
            cells = {key: self.trace_back(key, value, sender, self.cells) for key, value in given.items()}
        else:
            cells = {key: self._as_given(key, value, actor) for key, value in given.items()}
        for key in dict.fromkeys([*(given if actor.unknown else ()), *sorted(actor.asked)]):
            cell = cells.get(key, EMPTY)
            self.ledger.askers.setdefault(key, []).append((time, actor))
            if cell.parts:
                mark_read(cell.parts, actor, key in actor.asked)
                self._receipt(node, actor, key, cell, time)
            if key in actor.asked and not (node.state.sent and key in given):
                self.ledger.report(self._missed(node, actor, key, cell))
        if actor.unknown and actor.source and not node.state.sent:
            self.ledger.report(self._perhaps_missed(node, actor, cells))
        for key, place in node.state.picks if not actor.unknown else ():
            self.ledger.report(self._passed_over(actor, key, cells.get(key, EMPTY), place))
        return cells

    def trace_back(self, key: str, value: Payload, actor: Actor, sources: dict[str, Cell]) -> Cell:
        """A value that the actor put into a payload of its own making, with the parts that it came from."""
        same = sources.get(key, EMPTY)
        if same.value == value:
            return Cell(value, same.parts, same.batch)
        renamed = sources.values() if text_length(value) >= 12 else ()
        if cell := next((cell for cell in renamed if cell.parts and cell.value == value), None):
            return Cell(value, cell.parts)
        part = Part(actor, value)
        self.note_cut_copy(part, sources, direct=True)
        return Cell(value, (part,))

    def note_cut_copy(self, copy: Part, sources: dict[str, Cell], *, direct: bool) -> None:
        """`direct`: the copy goes to one consumer in place of the state, so that one cannot turn to the whole."""
        if isinstance(copy.value, str):
            for key, cell in sources.items():
                if incident := cut_copy(key, cell.parts, cell.value, copy.value, copy.actor):
                    incident.harm, incident.time = "yes" if direct else "if_read", self.ledger.tick()
                    self.ledger.copies.append((incident, copy))
                    return

    def strays_for(self, key: str) -> list[Stray]:
        """What was written under the key, here or in a graph around this one, and is not in this graph's state."""
        if own := [stray for stray in self.strays if key in (stray.key, stray.meant)]:
            return own
        if self.outer is None:
            return []
        board, node, actor = self.outer
        cell = board.cells.get(key, EMPTY)
        if not cell.parts or is_blank(cell.value):
            return board.strays_for(key)
        if not node.state.is_graph and not actor.source:
            # A graph that a tool runs is not built from this state at all.
            return []
        if not node.state.is_graph:
            return [
                strays.not_passed(key, cell.parts[-1], f"the input that {actor.label} gives its graph", actor.source)
            ]
        if isinstance(node.step.input, dict) and key not in node.step.input:
            return [board._withheld(node, actor, key, cell)]
        schema = schema_named(self.state, self.state.input_schema)
        return [strays.left_out(key, cell.parts[-1], schema, f"the input schema of the subgraph {actor.label}")]

    def missed_by_router(self, actor: Actor, router: str, key: str) -> Iterator[Incident]:
        """The router after this node asked for a key that its own node did not write."""
        if self.cells.get(key, EMPTY).parts:
            return
        for stray in self.strays_for(key):
            # A flag that its own node's router saw was meant for that one pass.
            served = stray.part.read if stray.notable else key in self.written
            if not stray.settled and not served and not is_blank(stray.part.value):
                yield stray.incident(
                    "yes", actor, effect=f"is followed by `{router}`, which asked for `{key}` in vain."
                )

    def _as_given(self, key: str, value: Payload, actor: Actor) -> Cell:
        cell = self.cells.get(key, EMPTY)
        if isinstance(value, str) and actor.may_have_read(key):
            schema = Actor(f"`{self.state.schema}`")
            if cut := cut_copy(key, cell.parts, cell.value, value, schema):
                cut.consumer, cut.fix = actor, f"Remove the limit in the validator of `{key}`."
                self.ledger.report([cut])
        return Cell(value, cell.parts, cell.batch)

    def _receipt(self, node: GraphNode, actor: Actor, key: str, cell: Cell, time: int) -> None:
        # On a growing list, a node in a loop is handed what is new to it, or a long run would pair all with all.
        before = self._given.get((actor.name, key), ())
        self._given[actor.name, key] = cell.parts
        parts = cell.parts[len(before) :] if cell.parts[: len(before)] == before else cell.parts
        channel = None if node.state.sent else self.channels.get(key)
        boundary = boundary_of(channel) if channel else "Send" if node.state.sent else None
        source = channel.source if channel else None
        self.ledger.receipts.append(Receipt(actor, key, cell.value, parts or cell.parts, time, boundary, source))

    def _missed(self, node: GraphNode, actor: Actor, key: str, got: Cell) -> Iterator[Incident]:
        held = self.cells.get(key, EMPTY)
        nothing = not got.parts or is_blank(got.value)
        if not got.parts and held.parts and not is_blank(held.value) and self.channels[key].kind != "other":
            yield self._withheld(node, actor, key, held).incident("yes", actor, got.value, _effect(key, got))
            return
        own = [stray for stray in self.strays if key in (stray.key, stray.meant)]
        for stray in own or (self.strays_for(key) if nothing and not held.parts else ()):
            value = stray.part.value
            if is_blank(value) or holds(got.value, value) or stray.settled:
                continue
            default = all(part.actor.name is None for part in got.parts) and _is_default(got.value)
            harmed = nothing or stray.when == "other" or (stray.when == "default" and default)
            # A key of the same name that this graph fills for itself is its own, and starts empty on purpose.
            private = key in (actor.wrote if own else self.written) and not stray.notable
            harm: Harm = "yes" if harmed and not private else "no"
            yield stray.incident(harm, actor, got.value, _effect(key, got))
        if nothing and not own and key in self.channels and key not in self.written:
            yield from self._misnamed(actor, key)

    def _perhaps_missed(self, node: GraphNode, actor: Actor, got: dict[str, Cell]) -> Iterator[Incident]:
        """Keys that a schema kept from a node whose reads are unknown."""
        around = self.outer[0].cells if self.outer and self.outer[1].state.is_graph else {}
        for key in sorted((around.keys() | self.cells.keys()) - actor.asked - self._doubted):
            held = self.cells.get(key, EMPTY)
            if got.get(key, EMPTY).parts or (key in self.channels and self.channels[key].kind == "other"):
                continue
            for stray in [self._withheld(node, actor, key, held)] if held.parts else self.strays_for(key):
                if not stray.notable and not is_blank(stray.part.value):
                    self._doubted.add(key)
                    yield stray.incident("no", actor, effect="used its whole state, so it may have needed it.")

    def _misnamed(self, actor: Actor, key: str) -> Iterator[Incident]:
        """A node's whole output was dropped, and a later one finds empty a key that nothing ever writes."""
        for stray in self.strays:
            wrote = stray.part.actor.wrote
            lone = stray.notable and stray.kind == "dropped" and list(wrote) == [stray.key] and stray.part.actor.name
            if lone and not stray.settled and not stray.part.read and text_length(stray.part.value):
                stray.fix = f"Write `{key}` instead, or add `{stray.key}` to `{self.state.schema}`."
                yield stray.incident("yes", actor, effect=f"asked for `{key}`, which no node writes.")

    def _withheld(self, node: GraphNode, actor: Actor, key: str, cell: Cell) -> Stray:
        if node.state.sent:
            return strays.not_passed(key, cell.parts[-1], f"the `Send` to {actor.label}", None)
        schema = schema_named(self.state, node.state.schema)
        return strays.left_out(key, cell.parts[-1], schema, f"the input schema of {actor.label}")

    def _passed_over(self, actor: Actor, key: str, cell: Cell, place: int) -> Iterator[Incident]:
        items = cell.value
        if not isinstance(items, list) or not -len(items) <= place < len(items):
            return
        holders = [part for part in cell.batch if holds(part.value, items[place])]
        used = holders[0 if place >= 0 else -1] if holders else None
        for part in cell.batch if used else ():
            if used and part is not used and not is_blank(part.value):
                channel = self.channels.get(key)
                yield Incident(
                    kind="unused",
                    harm="no",
                    key=key,
                    part=part,
                    writes=cell.batch,
                    seen=items,
                    headline="arrived and was passed over",
                    message=f"{listed(p.actor.label for p in cell.batch)} each added to `{key}`. {actor.label} takes "
                    f"only `{key}[{place}]`, which is {used.actor.label}'s, and ignores {part.actor.label}'s.",
                    fix=f"Let {actor.label} reconcile every item: their order says nothing of their merit.",
                    boundary=boundary_of(channel) if channel else None,
                    consumer=actor,
                )


def _is_default(value: Payload) -> bool:
    return is_stand_in(value) or is_number(value) or (isinstance(value, str) and len(value) < 40)


def _effect(key: str, got: Cell) -> str:
    if got.value is UNRECORDED or is_blank(got.value):
        return f"asked for `{key}` and got nothing."
    return f"asked for `{key}` and got {'an older value' if got.parts else 'its default'}."
