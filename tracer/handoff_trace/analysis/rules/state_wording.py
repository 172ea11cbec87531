"""What is said of a gap in shared state, by the name of the rule that reported it."""

from collections.abc import Iterable
from pathlib import PurePath

from handoff_trace.analysis.ledger.state import gaps
from handoff_trace.analysis.ledger.state.records import Barrier, Visit, WithheldWrite
from handoff_trace.analysis.ledger.state.values import is_blank
from handoff_trace.analysis.rules.wording import Said, Wording
from handoff_trace.model.findings import Hazard
from handoff_trace.model.payloads import is_conversation
from handoff_trace.spans.state import Channel

_ADD = "Add `{key}` to {place}."
_MAKE_LAST = "Make it the last item of `Annotated[...]`, and `Annotated` the outermost type."
_ONLY_NEW = "Give the subgraph an input schema without `{key}`, or call it from a node that returns only what is new."
_LEFT_OUT = "{what} was left out, because {named}%s{comma} does not declare it."
# By barrier: the headline, the message and the fix. `what` is the write, and `at` the node where it stopped.
_BARRIERS: dict[Barrier, tuple[str, str, str]] = {
    "undeclared": ("not in the schema", "{what} was dropped, because {schema} does not declare it.", _ADD),
    "node_schema": ("not in the schema", _LEFT_OUT % "the input schema of {at}", _ADD),
    "router_schema": ("hidden from a router", _LEFT_OUT % "the input schema of the router `{router}`", _ADD),
    "input_schema": ("not in the schema", _LEFT_OUT % "the input schema of the subgraph in {at}", _ADD),
    "output_schema": ("not in the schema", _LEFT_OUT % "the output schema of the subgraph in {at}", _ADD),
    "send": ("not passed on", "{what} is missing from the `Send` to {at}.", "Put `{key}` into that `Send`."),
    "graph_input": (
        "not passed on",
        "{what} is missing from the input that {at} gives its graph.",
        "Put `{key}` into that input.",
    ),
    "graph_result": (
        "not passed on",
        "{what} is missing from what {at} returns of its graph's result.",
        "Return `{key}` from {at}.",
    ),
    "parent_command": (
        "not passed on",
        "{what} is missing from the `Command.PARENT` that ended {at}.",
        "Put `{key}` into that command's update.",
    ),
    "second_command": (
        "a second Command.PARENT",
        "{what} was dropped: a graph ends at its first `Command.PARENT`, and applies no other.",
        "Return one `Command.PARENT` that holds every update.",
    ),
    "second_goto": (
        "a second Command.PARENT",
        "{at} handed over to {value} in vain: a graph ends at its first `Command.PARENT`, and applies no other.",
        "Hand over once, with a `goto` that lists every node. For an agent, switch off parallel tool calls.",
    ),
    "own_checkpoint": (
        "did not reach the paused subgraph",
        "{what} went to the graph around {at}, but that subgraph was paused, and went on from its own checkpoint.",
        "Update the subgraph's own state, with the config in `get_state(config, subgraphs=True).tasks`; "
        "or pass the value as the resume, and let the paused node return it.",
    ),
    "restart": (
        "thrown away with a paused subgraph",
        "{what} was thrown away: the subgraph in {at} was paused, and did not go on from where it was.",
        "Changing a graph's state starts its paused subgraphs again. Update the subgraph's own state instead, "
        "with the config in `get_state(config, subgraphs=True).tasks`.",
    ),
    "other_key": (
        "written under another key",
        "{what} was never read, and nothing writes `{meant}`.",
        "If they are one thing, let {at} ask for `{key}`.",
    ),
    "assigned": (
        "changed and not returned",
        "{at} changed `{key}` in its own copy of the state, and the graph discarded the change.",
        "Return `{key}` from {at}.",
    ),
}
_IN_A_ROUTER = (
    "assigned in a router",
    "the router `{router}` after {at} changed `{key}` in its copy of the state, and the graph discarded the change.",
    "Return `{key}` from {at}, or use `Command(update=..., goto=...)`: a router cannot write.",
)


_PARALLEL = "{who} {write} `{channel}` in the same superstep. "
_WINS = ("merge_lost", _PARALLEL + "{reducer} keeps one write and discards the others: {why}.", "{gather}")
_HIDDEN = ("dropped", "{who} asks for `{key}` and is never given it: its input schema, {place}, lacks it.", _ADD)
_BLOCKED = ("dropped", "`{key}` cannot {way} the subgraph {at}, since {place} lacks it. {who} asks for it.", _ADD)
# By hazard of `audit`: the kind of finding that a run would show, the message and the fix.
_HAZARDS: dict[str, tuple[str | None, str, str]] = {
    "parallel_plain": (None, _PARALLEL + "It has no reducer, so the graph will raise InvalidUpdateError.", "{gather}"),
    "first_write_wins": _WINS,
    "last_write_wins": _WINS,
    "add_on_text": ("altered", _PARALLEL + "{reducer} joins their texts with nothing between them.", "{gather}"),
    "append": (
        None,
        _PARALLEL + "{reducer} appends every write, in order of name.",
        "If a node uses all the items, leave it. If one is acted on, reconcile them first.",
    ),
    "shallow_merge": (
        "merge_lost",
        _PARALLEL + "{reducer} merges one level deep: where two use the same entry, the name that sorts last wins.",
        "Give each node an entry of its own, or merge nested dicts too.",
    ),
    "reducer": (None, _PARALLEL + "{reducer} combines them.", "Trace a run to see whether any write is discarded."),
    "ignored_reducer": (
        "overwritten",
        "`{ignored}` on `{channel}` is ignored, so the last write wins.",
        _MAKE_LAST,
    ),
    "subgraph_doubles": (
        "duplicated",
        "The subgraph {at} is given `{key}` and returns all of it. {reducer} adds that again: {doubled} is doubled.",
        _ONLY_NEW,
    ),
    "hidden_from_node": _HIDDEN,
    "hidden_from_router": _HIDDEN,
    "cannot_enter_subgraph": _BLOCKED,
    "cannot_leave_subgraph": _BLOCKED,
    "endless_cycle": (
        None,
        "The cycle {round} has no way out, so it runs to the recursion limit.",
        "Replace one of its edges with a conditional edge that can reach END.",
    ),
    "cycle": (
        None,
        "The cycle {round} ends only when a router says so.",
        "Make sure that the router counts the rounds, or pass a `recursion_limit`.",
    ),
    "interrupt_without_checkpointer": (
        None,
        "The graph pauses at {who}, and cannot be resumed without a checkpointer. {has}",
        "Pass `checkpointer=` to `compile`, unless a server supplies one.",
    ),
}


def hazard_wording(hazard: Hazard) -> tuple[str | None, str, str]:
    channel, (kind, message, fix) = hazard.channel or Channel(hazard.key or ""), _HAZARDS[hazard.hazard]
    names = hazard.names | {
        "key": channel.name,
        "at": next(iter(hazard.nodes), ""),
        "channel": key_of(channel),
        "reducer": "Its reducer" if channel.reducer == "<lambda>" else f"Its reducer, `{channel.reducer}`,",
        "ignored": channel.ignored_reducer,
        "place": f"`{hazard.names.get('schema')}`",
        "gather": gather_fix(channel),
    }
    return kind, message.format_map(names), fix.format_map(names)


def _withheld(gap: gaps.Missed) -> Said:
    withheld, assigned, router = gap.withheld, gap.withheld.barrier == "assigned", gap.withheld.router
    names = {
        "what": owned(gap.writer, gap.key),
        "key": gap.key or "its key",
        "at": name_of(withheld.at),
        "value": gap.write.value,
        "meant": withheld.meant,
        "router": router and router.name,
        **_schema_names(withheld),
    }
    headline, message, fix = _IN_A_ROUTER if assigned and router else _BARRIERS[withheld.barrier]
    message, fix = _to(gap, message.format_map(names), _effect(gap)), fix.format_map(names)
    if withheld.meant and withheld.barrier == "undeclared":
        fix = f"Write `{withheld.meant}` instead, or a{fix[1:]}"
    return Said("mutated_in_place" if assigned else "dropped", headline, message, fix, withheld.barrier)


def _schema_names(withheld: WithheldWrite) -> dict[str, str]:
    if (schema := withheld.schema) and schema.name:
        is_built_in = schema.of_agent and not schema.source
        place = "the agent's `state_schema`" if is_built_in else declared(schema.name, schema.source)
        return {"schema": f"`{schema.name}`", "named": f"`{schema.name}`, ", "comma": ",", "place": place}
    unnamed = "the subgraph's schema" if withheld.barrier in ("input_schema", "output_schema") else "the graph's schema"
    return {"schema": unnamed, "named": "", "comma": "", "place": unnamed}


def _stray_key(gap: gaps.Missed) -> Said:
    said = _withheld(gap)
    return said._replace(message=f"{said.message} No node is known to have asked for it.")


def _effect(gap: gaps.Missed) -> str:
    if gap.reader is None:
        return "never saw it."
    if gap.asked is None:
        return "was given its whole state, so it may have needed it."
    if gap.router:
        return f"is followed by `{gap.router.name}`, which asked for `{gap.asked}` in vain."
    got = "nothing" if is_blank(gap.got.value) else "an older value" if gap.got.writes else "its default"
    return f"asked for `{gap.asked}` and got {got}."


def _overwritten(gap: gaps.Replaced) -> Said:
    if isinstance(gap, gaps.HistoryReplaced):
        return _replaced(gap, "history replaced", "with messages that hold none of the conversation")
    if gap.write.read:
        return _replaced(gap, "replaced instead of merged", "without reading it")
    return _replaced(gap, "replaced before anything read it", "before anything had read it")


def _perhaps_unread(gap: gaps.Replaced) -> Said:
    return _replaced(gap, "replaced, perhaps unread", "and the trace does not show whether anything had read it")


def _replaced(gap: gaps.Replaced, headline: str, how: str) -> Said:
    channel = gap.channel or Channel(gap.key)
    cause, place = (
        f"`{key_of(channel)}` has no reducer, so each write replaces the last.",
        declared(key_of(channel), channel.source),
    )
    fix = gather_fix(channel)
    if isinstance(gap.piece, list):
        fix = (
            f"Declare {place} as `Annotated[list, {'add_messages' if is_conversation(gap.piece) else 'operator.add'}]`."
        )
    if channel.ignored_reducer:
        cause = f"The reducer of `{key_of(channel)}` is not in use, so each write replaces the last."
        fix = f"`{channel.ignored_reducer}` on {place} is ignored. {_MAKE_LAST}"
    elif not channel.schema:
        cause = f"Each write to `{channel.name}` replaces the last."
        fix = fix if gap.run.inferred else f"Give each write a key of its own, or read `{gap.key}` first and add to it."
    elif channel.kind == "reducer":
        cause = f"T{reducer_of(channel)[1:]} kept nothing of it."
    message = f"{name_of(gap.by)} replaced {owned(gap.writer, gap.key)} {how}. {cause}"
    return Said("overwritten", headline, _to(gap, message, "never saw it."), fix)


def _cut_in_place(gap: gaps.Replaced) -> Said:
    kept, who = gap.route.seen_chars, name_of(gap.by)
    message = f"{who} kept only {kept:,} of the {len(gap.piece):,} characters of {owned(gap.writer, gap.key)}."
    fix = f"Raise or remove the limit in {who}."
    return Said(
        "truncated", f"cut to {kept:,} characters", _to(gap, message, "never saw the rest."), fix, "characters", kept
    )


def _discarded(gap: gaps.Discarded) -> Said:
    first, channel, path = gap.first, gap.channel or Channel(gap.key), gap.route.full_key or gap.key
    what, fix = owned(gap.writer, path), _reducer_fix(gap, channel, path)
    what, effect = ("the user's messages", "lacks one now.") if gap.gave_way_to_a_new_turn else (what, "never saw it.")
    if first.cut:
        kept = first.cut.chars
        message = f"{reducer_of(channel)} kept only {kept:,} of the {len(first.piece):,} characters of {what}."
        headline = f"cut to {kept:,} characters by the reducer"
        return Said("merge_lost", headline, _to(gap, message, "got the cut value."), fix, first.cut.kept, kept)
    others = f" and kept the write of {listed(each.by for each in gap.kept)}" if gap.kept and gap.how != "field" else ""
    rivals = f" It had {len(gap.writers)} writes in one superstep." if gap.fresh and len(gap.writers) > 1 else ""
    message = f"{reducer_of(channel)} discarded {'' if gap.whole or first.path else 'some of '}{what}{others}.{rivals}"
    return Said("merge_lost", "discarded by the reducer", _to(gap, message, effect), fix)


def _reducer_fix(gap: gaps.Discarded, channel: Channel, path: str) -> str:
    if gap.how == "field":
        return (
            f"Let {reducer_of(channel)} keep messages as they are, without a `format`, or give this a key of its own."
        )
    if gap.how == "twin":
        return "Give each item an id of its own: one with a known id takes the place of the other."
    if gap.how == "key" and len(gap.first.path) > 1:
        return f"Give {declared(key_of(channel), channel.source)} a reducer that merges nested dicts too."
    if gap.first.path:
        return f"Let each writer use an entry of its own in `{gap.key}`, in place of `{path}`."
    if gap.how == "cut" or (gap.how == "item" and gap.seen not in [each.value for each in gap.kept]):
        return f"Raise or remove the limit in {reducer_of(channel)}, and let one node choose what to keep."
    if gap.how == "item":
        return f"Declare {declared(key_of(channel), channel.source)} as `Annotated[list, operator.add]`."
    return gather_fix(channel)


def _refused(gap: gaps.WritesRefused) -> Said:
    channel = gap.channel or Channel(gap.key)
    message = (
        f"{listed(write.by for write in gap.shown)} wrote `{gap.key}` in the same superstep. "
        f"`{key_of(channel)}` has no reducer, so the graph refused all {len(gap.shown)} writes and failed."
    )
    return Said("merge_lost", "parallel writes refused", message, gather_fix(channel), "refused")


def _run_together(gap: gaps.RunTogether) -> Said:
    channel = gap.channel or Channel(gap.key)
    message = f"{reducer_of(channel)} joined {len(gap.shown)} texts with nothing between them."
    return Said("altered", "texts run together", message, gather_fix(channel))


def _passed_over(gap: gaps.PassedOver) -> Said:
    reader = name_of(gap.reader)
    message = (
        f"{listed(write.by for write in gap.shown)} each added to `{gap.key}`. {reader} passed on only "
        f"{owned(gap.used.by, gap.key)}, which stands at one end of the list."
    )
    fix = f"Let {reader} reconcile every item: their order says nothing of their merit."
    return Said("unused", "arrived and was passed over", message, fix)


def _doubled(gap: gaps.Doubled) -> Said:
    by, key = gap.by, gap.key
    added = f"{reducer_of(gap.channel or Channel(key))} added {owned(gap.writer, key)}"
    if by is None:
        message = f"{added} twice."
        fix = "Return a new list from the reducer, and leave the old one alone: a router calls the reducer too."
    elif gap.from_graph:
        message = (
            f"the graph in {name_of(by)} returned its whole `{key}`, with what it had been given, and {added} again."
        )
        fix = _ONLY_NEW.format(key=key)
    else:
        message = f"{name_of(by)} {'returned' if by.name else 'held'} what `{key}` already had, and {added} again."
        fix = f"Let {name_of(by)} give only what is new: the reducer does the adding."
    return Said("duplicated", "arrived twice", _to(gap, message, "got it twice."), fix)


def _changed_in_place(gap: gaps.ChangedInPlace) -> Said:
    who, key = name_of(gap.by), gap.key
    message = (
        f"{who} removed some of {owned(gap.writer, key)} in place, outside its return value."
        if gap.removed
        else f"{who} changed `{key}` in place and did not return it. Later nodes see the change only because they "
        "share the object; streams of updates, and a run resumed from a checkpoint, may not."
    )
    fix = f"Let {who} work on a copy of `{key}`, and return what should change."
    return Said("mutated_in_place", "changed in place", _to(gap, message, "got what was left."), fix)


def _to(gap: gaps.WriteGap, message: str, effect: str) -> str:
    """The message, and what it meant for the consumer."""
    return f"{message} {gap.route.consumer} {effect}" if gap.route.consumer else message


def name_of(visit: Visit) -> str:
    return visit.name or ("the caller" if visit.edits else "the run's input")


def owned(visit: Visit, key: str) -> str:
    """Such as "legal's `verdict`"."""
    what = f"`{key}`" if key else "output"
    if visit.name:
        return f"{visit.name}'{'' if visit.name.endswith('s') else 's'} {what}"
    return f"the {'caller' if visit.edits else 'checkpoint' if visit.earlier else 'input'}'s {what}"


def declared(name: str, source: str | None) -> str:
    """A schema or one of its keys, with the place to edit: "`State.votes` (app.py:17)"."""
    return f"`{name}` ({PurePath(source).name})" if source else f"`{name}`"


def key_of(channel: Channel) -> str:
    return f"{channel.schema}.{channel.name}" if channel.schema else channel.name


def reducer_of(channel: Channel) -> str:
    name = "" if channel.reducer in (None, "<lambda>") else f" `{channel.reducer}`"
    return f"the reducer{name} of `{key_of(channel)}`"


def gather_fix(channel: Channel) -> str:
    return (
        f"Declare {declared(key_of(channel), channel.source)} as `Annotated[list, operator.add]`, write a list of one, "
        "and let one node reconcile the writes; or give each writer a key of its own."
    )


def listed(visits: Iterable[Visit]) -> str:
    unique = list(dict.fromkeys(map(name_of, visits)))
    if len(unique) > 5:
        unique[4:] = [f"{len(unique) - 4} more"]
    return " and ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))


STATE_WORDINGS: dict[str, Wording] = {
    "withheld": _withheld,
    "stray_key": _stray_key,
    "overwritten": _overwritten,
    "perhaps_unread": _perhaps_unread,
    "cut_in_place": _cut_in_place,
    "discarded": _discarded,
    "writes_refused": _refused,
    "run_together": _run_together,
    "branch_passed_over": _passed_over,
    "doubled": _doubled,
    "changed_in_place": _changed_in_place,
}
