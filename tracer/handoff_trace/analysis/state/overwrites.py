"""A write took the place of a key's value."""

import re
from collections.abc import Iterator

from handoff_trace.analysis.diff import holds
from handoff_trace.analysis.diff.values import has_unknown, is_conversation, texts
from handoff_trace.analysis.state.cuts import cut_in_place
from handoff_trace.analysis.state.harm import is_stand_in, vanished
from handoff_trace.analysis.state.ledger import Cell, Harm, Incident, Part, Writing
from handoff_trace.analysis.state.values import extends, is_blank, is_label, is_number, role_of
from handoff_trace.analysis.state.wording import boundary_of, gather_fix, ignored_reducer_fix, reducer_of, sentence
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.state import Channel

_SUMMARY = re.compile(r"summar|recap|so far|compact|condens|compress|digest|earlier", re.IGNORECASE)


def replaced(channel: Channel, old: Cell, new: Writing, *, deliberate: bool = False) -> Iterator[Incident]:
    """`deliberate`: the write went around a reducer, or emptied one, which no node does by accident."""
    kept = set(new.parts)
    parts = [part for part in old.parts if part not in kept]
    if not parts or is_blank(old.value) or extends(old.value, new.value):
        return
    if has_unknown(old.value) or has_unknown(new.value):
        return
    writer = new.parts[-1].actor
    # From a node that never saw the old value, "ship" after "do not ship" is no cut.
    saw = writer.may_have_read(channel.name) or writer in parts[-1].readers or not is_label(new.value)
    if saw and (cut := cut_in_place(channel.name, parts, old.value, new.value, writer)):
        if deliberate:
            cut.harm = "no"
        yield cut
        return
    for part in parts:
        if "truncated" in part.reported or extends(part.value, new.value) or is_stand_in(part.value):
            continue
        if verdict := _judge(channel, part, new):
            harm, headline, how = verdict
            yield Incident(
                kind="overwritten",
                harm="no" if deliberate else harm,
                key=channel.name,
                part=part,
                writes=[part],
                seen=new.value,
                headline=headline,
                message=sentence(f"{writer.label} replaced {part.actor.owns(channel.name)} {how}. {_cause(channel)}"),
                effect="never saw it.",
                fix=_fix(channel, part.value),
                boundary=boundary_of(channel),
                source=channel.source,
            )


def _judge(channel: Channel, part: Part, new: Writing) -> tuple[Harm, str, str] | None:
    key, writer = channel.name, new.parts[-1].actor
    itself = writer.name == part.actor.name
    informed = key in writer.asked or any(
        reader in (writer, new.actor) for reader in part.readers if not reader.unknown
    )
    if is_conversation(part.value) and isinstance(new.value, list) and new.value:
        return _judge_history(key, part, new, informed, itself)
    if informed:
        return None
    if part.read:
        if itself or writer.name is None or part.actor.name is None or is_blank(new.value):
            return None
        if channel.ignored_reducer:
            return "if_read", "replaced instead of merged", "without reading it"
        gathers = isinstance(part.value, list | dict) and not writer.unknown
        return ("no", "replaced by a node that ignored it", "without reading it") if gathers else None
    harm = vanished(key, part, part.value)
    if part.maybe_read or writer.unknown:
        if harm == "no" or itself:
            return None
        return "no", "replaced, perhaps unread", "and the trace does not show whether anything had read it"
    if harm == "no" and part.actor.name is None:
        return None
    if itself and harm != "no":
        # A loop that keeps only its latest result loses the others only if something wanted them.
        harm = "no" if is_number(part.value) else "if_read"
    return harm, "replaced before anything read it", "before anything had read it"


def _judge_history(key: str, part: Part, new: Writing, informed: bool, itself: bool) -> tuple[Harm, str, str] | None:
    writer, headline = new.parts[-1].actor, "history replaced"
    if informed or writer.unknown:
        if any(holds(part.value, message) for message in new.value):
            return None
        # An answer to the last turn, or the work of a node that looked at one message, stands for none of the others.
        roles = {role_of(message) for message in new.value} if is_conversation(new.value) else {"other"}
        answers = role_of(part.value[-1]) == "user" and roles <= {"assistant", "tool"}
        condenses = _SUMMARY.search(" ".join([writer.label, *(text[:80] for text in texts(new.value))]))
        forgets = informed and not condenses and (answers or (key in writer.picks and len(part.value) > 1))
        return "if_read" if forgets else "no", headline, "with messages that hold none of the conversation"
    # A list that opens with instructions, after the last was used, is a prompt built afresh.
    afresh = part.read and is_conversation(new.value) and role_of(new.value[0]) == "system"
    if part.read and itself and (writer.name or len(part.value) == 1):
        return None
    unsure = afresh or (part.maybe_read and not part.read and not is_conversation(new.value))
    return "no" if unsure else "if_read" if part.read else "yes", headline, "without reading the conversation"


def _cause(channel: Channel) -> str:
    if channel.kind == "reducer":
        return sentence(f"{reducer_of(channel)} kept nothing of it.")
    if channel.ignored_reducer:
        return f"The reducer of `{channel.schema}.{channel.name}` is not in use, so each write replaces the last."
    return f"`{channel.schema}.{channel.name}` has no reducer, so each write replaces the last."


def _fix(channel: Channel, value: Payload) -> str:
    if channel.ignored_reducer:
        return ignored_reducer_fix(channel)
    place = f"`{channel.schema}.{channel.name}`"
    if is_conversation(value):
        return f"Declare {place} as `Annotated[list, add_messages]`."
    if isinstance(value, list):
        return f"Declare {place} as `Annotated[list, operator.add]`."
    return f"Give {place} a reducer that merges dicts." if isinstance(value, dict) else gather_fix(channel)
