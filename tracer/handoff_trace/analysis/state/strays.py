"""Values that were written and never reached the state that a later node was given."""

from dataclasses import dataclass
from typing import Literal

from rapidfuzz.distance import OSA

from handoff_trace.analysis.state.ledger import Actor, Harm, Incident, Part
from handoff_trace.analysis.state.wording import sentence
from handoff_trace.model.findings import Kind
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.state import GraphState, Router, Schema


@dataclass(eq=False, slots=True, kw_only=True)
class Stray:
    key: str
    part: Part
    headline: str
    message: str
    fix: str
    kind: Kind = "dropped"
    boundary: str | None = None
    source: str | None = None
    # What makes it a loss when a node asks for the key: that the node got nothing; that it got nothing or the
    # input's default; or that it got anything else.
    when: Literal["nothing", "default", "other"] = "nothing"
    # Whether it is worth a note when no node asks. A narrow schema is not.
    notable: bool = False
    # The declared key that it may have been meant for.
    meant: str | None = None
    settled: bool = False

    def incident(self, harm: Harm, consumer: Actor | None, seen: Payload = UNRECORDED, effect: str = "") -> Incident:
        self.settled |= harm != "no" or consumer is None or self.key in consumer.asked
        return Incident(
            kind=self.kind,
            harm=harm,
            key=self.key,
            part=self.part,
            writes=[self.part],
            seen=None if seen is UNRECORDED else seen,
            headline=self.headline,
            message=sentence(self.message),
            effect=effect,
            fix=self.fix,
            boundary=self.boundary,
            source=self.source,
            consumer=consumer,
        )


def schema_named(state: GraphState, name: str | None) -> Schema:
    name = name or state.schema
    return next((schema for schema in state.schemas if schema.name == name), Schema(name))


def undeclared(state: GraphState, key: str, part: Part) -> Stray:
    is_input = part.actor.name is None
    schema = schema_named(state, state.input_schema if is_input else state.schema)
    names = schema.fields if is_input else [channel.name for channel in state.channels]
    meant = next((name for name in names if name not in part.actor.wrote and _is_misspelling(key, name)), None)
    return Stray(
        key=key,
        part=part,
        headline="not in the input schema" if is_input else "not in the schema",
        message=f"{part.actor.owns(key)} was dropped, because `{schema.name}` does not declare it.",
        fix=f"Write `{meant}` instead, or add `{key}` to `{schema.name}`."
        if meant
        else f"Add `{key}` to `{schema.name}`.",
        boundary=schema.name,
        source=schema.source,
        when="default" if not is_input else "nothing",
        notable=True,
        meant=meant,
    )


def left_out(key: str, part: Part, schema: Schema, place: str) -> Stray:
    """`place` says whose schema it is."""
    return Stray(
        key=key,
        part=part,
        headline="not in the schema",
        message=f"{part.actor.owns(key)} was left out, because `{schema.name}`, {place}, does not declare it.",
        fix=f"Add `{key}` to `{schema.name}`.",
        boundary=schema.name,
        source=schema.source,
    )


def not_passed(key: str, part: Part, carrier: str, source: str | None) -> Stray:
    """`carrier` is the hand-built payload that lacks it."""
    return Stray(
        key=key,
        part=part,
        headline="not passed on",
        message=f"{part.actor.owns(key)} is missing from {carrier}.",
        fix=f"Put `{key}` into {carrier}.",
        source=source,
    )


def not_returned(key: str, part: Part, router: Router | None = None) -> Stray:
    node = part.actor.label
    who = f"the router `{router.name}` after {node}" if router else node
    return Stray(
        key=key,
        part=part,
        kind="mutated_in_place",
        headline="assigned in a router" if router else "changed and not returned",
        message=f"{who} changed `{key}` in its own copy of the state, and the graph discarded the change.",
        fix=f"Return `{key}` from {node}, or use `Command(update=..., goto=...)`: a router cannot write."
        if router
        else f"Return `{key}` from {node}.",
        boundary=router.name if router else part.actor.name,
        source=router.source if router else part.actor.source,
        when="other",
        notable=True,
    )


def _is_misspelling(written: str, declared: str) -> bool:
    a, b = (name.casefold().replace("_", "").replace("-", "") for name in (written, declared))
    numbered = a.rstrip("0123456789") == b.rstrip("0123456789") and a != b
    return not numbered and OSA.distance(a, b) <= (0 if len(b) < 4 else 1 if len(b) < 9 else 2)
