"""`dropped`: a write never reached the state that a later step was given.

lookup writes `customer_tier`, a subgraph's schema lacks that key, and gather, inside the subgraph, asks for it.
"""

from typing import NamedTuple

from handoff_trace.analysis.findings.state_evidence import LostWrite, StateRule, first_rule
from handoff_trace.analysis.findings.state_wording import (
    StateFinding,
    declared,
    lost_of,
    name_of,
    owned,
    state_finding,
)
from handoff_trace.analysis.lineage.state.fates import Barrier, Missed, StateLineage
from handoff_trace.analysis.lineage.state.records import UNSET, Visit
from handoff_trace.analysis.lineage.state.values import is_blank, is_short
from handoff_trace.spans.state import Schema


class _BarrierWording(NamedTuple):
    """Templates. `what` is the write, `at` the node where it stopped, and `schema` the schema at fault."""

    headline: str
    message: str
    fix: str


_ADD = "Add `{key}` to {place}."
_LEFT_OUT = "{what} was left out, because {named}%s{comma} does not declare it."
_WORDINGS: dict[Barrier, _BarrierWording] = {
    "undeclared": _BarrierWording(
        "not in the schema", "{what} was dropped, because {schema} does not declare it.", _ADD
    ),
    "node_schema": _BarrierWording("not in the schema", _LEFT_OUT % "the input schema of {at}", _ADD),
    "router_schema": _BarrierWording(
        "hidden from a router", _LEFT_OUT % "the input schema of the router `{router}`", _ADD
    ),
    "input_schema": _BarrierWording("not in the schema", _LEFT_OUT % "the input schema of the subgraph in {at}", _ADD),
    "output_schema": _BarrierWording(
        "not in the schema", _LEFT_OUT % "the output schema of the subgraph in {at}", _ADD
    ),
    "send": _BarrierWording(
        "not passed on", "{what} is missing from the `Send` to {at}.", "Put `{key}` into that `Send`."
    ),
    "graph_input": _BarrierWording(
        "not passed on", "{what} is missing from the input that {at} gives its graph.", "Put `{key}` into that input."
    ),
    "graph_result": _BarrierWording(
        "not passed on", "{what} is missing from what {at} returns of its graph's result.", "Return `{key}` from {at}."
    ),
    "parent_command": _BarrierWording(
        "not passed on",
        "{what} is missing from the `Command.PARENT` that ended {at}.",
        "Put `{key}` into that command's update.",
    ),
    "second_command": _BarrierWording(
        "a second Command.PARENT",
        "{what} was dropped: a graph ends at its first `Command.PARENT`, and applies no other.",
        "Return one `Command.PARENT` that holds every update.",
    ),
    "second_goto": _BarrierWording(
        "a second Command.PARENT",
        "{at} handed over to {value} in vain: a graph ends at its first `Command.PARENT`, and applies no other.",
        "Hand over once, with a `goto` that lists every node. For an agent, switch off parallel tool calls.",
    ),
    "own_checkpoint": _BarrierWording(
        "did not reach the paused subgraph",
        "{what} went to the graph around {at}, but that subgraph was paused, and went on from its own checkpoint.",
        "Update the subgraph's own state, with the config in `get_state(config, subgraphs=True).tasks`; "
        "or pass the value as the resume, and let the paused node return it.",
    ),
    "restart": _BarrierWording(
        "thrown away with a paused subgraph",
        "{what} was thrown away: the subgraph in {at} was paused, and did not go on from where it was.",
        "Changing a graph's state starts its paused subgraphs again. Update the subgraph's own state instead, "
        "with the config in `get_state(config, subgraphs=True).tasks`.",
    ),
    "other_key": _BarrierWording(
        "written under another key",
        "{what} was never read, and nothing writes `{meant}`.",
        "If they are one thing, let {at} ask for `{key}`.",
    ),
    "assigned": _BarrierWording(
        "changed and not returned",
        "{at} changed `{key}` in its own copy of the state, and the graph discarded the change.",
        "Return `{key}` from {at}.",
    ),
}
_IN_A_ROUTER = _BarrierWording(
    "assigned in a router",
    "the router `{router}` after {at} changed `{key}` in its copy of the state, and the graph discarded the change.",
    "Return `{key}` from {at}, or use `Command(update=..., goto=...)`: a router cannot write.",
)
_AT_A_SUBGRAPH = ("input_schema", "output_schema")


def _is_misplaced(fate: Missed) -> bool:
    """Whether its own step plainly meant it for the state, as against a narrow schema keeping it out."""
    return fate.withheld.barrier in ("undeclared", "assigned") and not fate.withheld.inner


def _is_an_unset_result(fate: Missed) -> bool:
    meant = fate.withheld.meant
    return bool(meant and fate.write.by.name and not fate.state.values.get(meant, UNSET).writes)


def _got_a_stand_in(fate: Missed) -> bool:
    """The reader got nothing, or something that the withheld write was to replace."""
    got, withheld = fate.got, fate.withheld
    if not got.writes or is_blank(got.value) or withheld.barrier in ("assigned", "own_checkpoint"):
        return True
    from_the_caller = all(write.by.name is None for write in got.writes)
    return from_the_caller and fate.write.by.name is not None and not withheld.inner


_RULES: tuple[StateRule[Missed], ...] = (
    StateRule(
        "a second command to the parent",
        lambda f: f.withheld.barrier in ("second_command", "second_goto"),
        "reached_nobody",
    ),
    StateRule(
        "a resume redid the work, with another result",
        lambda f: f.withheld.barrier == "restart" and f.state.resumed and not is_blank(f.seen),
        "reached_nobody",
    ),
    StateRule("a paused subgraph was given up", lambda f: f.withheld.barrier == "restart", "deliberate"),
    StateRule("a result under a mistaken key", lambda f: not f.reader and _is_an_unset_result(f), "reached_nobody"),
    StateRule("a stray key that nobody wants", lambda f: not f.reader and _is_misplaced(f), "deliberate"),
    StateRule("a narrow schema", lambda f: not f.reader, None),
    StateRule("the reader's reads are unknown", lambda f: f.asked is None, "unsettled"),
    StateRule("a key of its own, which starts empty", lambda f: f.own_key and not _is_misplaced(f), "deliberate"),
    StateRule("it asked, and went without", _got_a_stand_in, "asked_and_absent"),
    StateRule("it got another step's value", lambda f: True, "unsettled"),
)


def dropped_write(fate: Missed, lineage: StateLineage) -> StateFinding | None:
    evidence = first_rule(_RULES, fate).evidence
    if evidence is None or (fate.withheld.barrier == "other_key" and not _went_without(fate, lineage)):
        return None
    withheld, assigned = fate.withheld, fate.withheld.barrier == "assigned"
    schema, router = withheld.schema if withheld.schema and withheld.schema.name else None, withheld.router
    unnamed = "the subgraph's schema" if withheld.barrier in _AT_A_SUBGRAPH else "the graph's schema"
    names = {
        "what": owned(fate.write.by, fate.key),
        "key": fate.key or "its key",
        "at": name_of(withheld.at),
        "value": fate.write.value,
        "meant": withheld.meant,
        "router": router and router.name,
        "schema": f"`{schema.name}`" if schema else unnamed,
        "named": f"`{schema.name}`, " if schema else "",
        "comma": "," if schema else "",
        "place": _to_edit(schema) if schema else unnamed,
    }
    wording = _IN_A_ROUTER if assigned and router else _WORDINGS[withheld.barrier]
    message, fix = wording.message.format_map(names), wording.fix.format_map(names)
    if withheld.meant and withheld.barrier == "undeclared":
        fix = f"Write `{withheld.meant}` instead, or a{fix[1:]}"
    if evidence == "deliberate" and not fate.reader and withheld.barrier != "restart":
        message += " No node is known to have asked for it."
    in_the_schema = schema and (withheld.barrier in _AT_A_SUBGRAPH or not withheld.at.source) and schema.source
    return state_finding(
        fate,
        evidence,
        "mutated_in_place" if assigned else "dropped",
        fate.reader or _next_asker(fate, lineage),
        key=fate.key or None,
        step=withheld.at.name or fate.state.owner,
        source=(router and router.source) or in_the_schema or withheld.at.source,
        boundary=(schema and schema.name) or (router and router.name) or withheld.at.name,
        cause=withheld.barrier,
        lost=lost_of(fate.write.value, fate.seen),
        headline=wording.headline,
        message=message,
        effect=_effect(fate),
        fix=fix,
    )


def _to_edit(schema: Schema) -> str:
    made_by_agent = schema.of_agent and not schema.source
    return "the agent's `state_schema`" if made_by_agent else declared(schema.name, schema.source)


def _went_without(fate: Missed, lineage: StateLineage) -> bool:
    """Whether a model or a tool made the value, and the reader's model was not given it by another route."""
    case = LostWrite(fate, lineage, fate.write.value)
    prompted = fate.reader is not None and case.calls(fate.reader) and not case.uses(fate.reader, case.piece)
    return bool(prompted) and case.is_result and not is_short(case.piece)


def _next_asker(fate: Missed, lineage: StateLineage) -> Visit | None:
    readings = lineage.readings_after(fate) if fate.withheld.barrier == "second_command" else ()
    return next((reading.reader for reading in readings), None)


def _effect(fate: Missed) -> str:
    if fate.reader is None:
        return "never saw it."
    if fate.asked is None:
        return "was given its whole state, so it may have needed it."
    if fate.router:
        return f"is followed by `{fate.router.name}`, which asked for `{fate.asked}` in vain."
    got = "nothing" if is_blank(fate.got.value) else "an older value" if fate.got.writes else "its default"
    return f"asked for `{fate.asked}` and got {got}."
