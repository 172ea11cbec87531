"""`overwritten`: a write took the place of one that nothing had read.

legal writes {"verdict": "reject"}, sales writes {"verdict": "accept"} without looking, and decide reads `verdict`.
"""

from dataclasses import dataclass
from functools import cached_property

from handoff_trace.analysis.findings.state_evidence import HARMLESS, LostWrite, StateRule, first_rule
from handoff_trace.analysis.findings.state_wording import (
    StateFinding,
    declared,
    gather_fix,
    key_of,
    lost_of,
    name_of,
    owned,
    reducer_of,
    sentence,
    state_finding,
)
from handoff_trace.analysis.lineage.state.fates import Replaced, StateLineage
from handoff_trace.analysis.lineage.state.values import is_blank, is_label, is_number, is_short
from handoff_trace.analysis.match import compare
from handoff_trace.model.payloads import holds, is_conversation
from handoff_trace.providers.roles import role_of
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.state import Channel


@dataclass(frozen=True)
class _Overwrite(LostWrite[Replaced]):
    @property
    def by_itself(self) -> bool:
        return self.fate.by.name == self.writer.name

    @property
    def reads_unknown(self) -> bool:
        return self.fate.write.maybe_read or self.fate.by.unknown

    @property
    def shows_use(self) -> bool:
        """Whether a step whose reads are unknown prompted with it, or the new value is made from it."""
        if any(self.uses(reader, self.piece) for reader in self.fate.write.readers):
            return True
        return self.fate.by.unknown and any(
            change.kind == "truncated" for change in compare(self.piece, self.fate.seen)
        )

    @property
    def is_retry(self) -> bool:
        """The same step asked the same again, perhaps with more."""
        before, again = self.requests(self.writer), self.requests(self.fate.by)
        return self.by_itself and bool(before) and all(any(old in new for new in again) for old in before)

    @cached_property
    def is_reply(self) -> bool:
        """The new messages answer the last turn, and are no summary: the model was sent that turn last."""
        old, new, calls = self.piece, self.fate.seen, self.calls(self.fate.by)
        roles = set(map(_role, new)) if is_conversation(new) else {"other"}
        asked = holds(old[-1], calls[-1].messages[-1].text) if calls and calls[-1].messages else self.fate.informed
        return _role(old[-1]) == "user" and roles <= {"assistant", "tool"} and asked


def _role(message: Payload) -> str:
    return role_of(str(message[0] if isinstance(message, list) else message.get("role") or message.get("type")))


def _ignores_its_reducer(case: _Overwrite) -> bool:
    channel, fate = case.fate.channel, case.fate
    others = case.writer.name and fate.by.name and not case.by_itself
    return bool(channel and channel.ignored_reducer and others and not is_blank(fate.seen))


_UNREAD: tuple[StateRule[_Overwrite], ...] = (
    StateRule("no step reads the key afterwards", lambda case: not case.next_reader, "deliberate"),
    StateRule("a later step reads the key", lambda case: True, "replaced_unread"),
)
_VALUE_RULES: tuple[StateRule[_Overwrite], ...] = (
    StateRule("a revision", lambda case: case.fate.informed, None),
    StateRule("it had been used", lambda case: case.fate.write.read and not _ignores_its_reducer(case), None),
    *HARMLESS,
    StateRule("a command to the reducer", lambda case: case.fate.commanded, None),
    StateRule(
        "a step whose reads are unknown had it",
        lambda case: (
            case.reads_unknown and (case.by_itself or is_short(case.piece) or not case.next_reader or case.shows_use)
        ),
        None,
    ),
    StateRule("a step whose reads are unknown may have read it", lambda case: case.reads_unknown, "unsettled"),
    StateRule("a counter", lambda case: case.by_itself and (is_number(case.piece) or is_label(case.piece)), None),
    StateRule("a retry", lambda case: case.is_retry, None),
    *_UNREAD,
)
# A conversation is meant to grow, so having been read does not make it dispensable.
_HISTORY_RULES: tuple[StateRule[_Overwrite], ...] = (
    StateRule("a command to the reducer", lambda case: case.fate.commanded, None),
    StateRule(
        "it was trimmed, summarised or rewritten",
        lambda case: (
            (case.fate.informed or case.fate.by.unknown)
            and (not case.is_reply or any(holds(case.piece, message) for message in case.fate.seen))
        ),
        None,
    ),
    StateRule(
        "a step builds its prompt afresh",
        lambda case: (
            case.fate.write.read
            and not case.is_reply
            and (
                (case.by_itself and (case.writer.name or len(case.piece) == 1))
                or (is_conversation(case.fate.seen) and _role(case.fate.seen[0]) == "system")
            )
        ),
        None,
    ),
    *_UNREAD,
)


def overwritten(fate: Replaced, lineage: StateLineage) -> StateFinding | None:
    case, channel = _Overwrite(fate, lineage, fate.write.value), fate.channel or Channel(fate.key)
    is_history = is_conversation(case.piece) and isinstance(fate.seen, list) and bool(fate.seen)
    evidence = first_rule(_HISTORY_RULES if is_history else _VALUE_RULES, case).evidence
    if evidence is None:
        return None
    if is_history:
        headline, how = "history replaced", "with messages that hold none of the conversation"
    elif evidence == "unsettled":
        headline, how = "replaced, perhaps unread", "and the trace does not show whether anything had read it"
    elif fate.write.read:
        headline, how = "replaced instead of merged", "without reading it"
    else:
        headline, how = "replaced before anything read it", "before anything had read it"
    return state_finding(
        fate,
        evidence,
        "overwritten",
        case.possible_reader,
        step=fate.by.name,
        source=fate.by.source or channel.source,
        lost=lost_of(case.piece, fate.seen),
        headline=headline,
        message=f"{name_of(fate.by)} replaced {owned(case.writer, fate.key)} {how}. {_cause(channel)}",
        effect="never saw it.",
        fix=_fix(channel, case.piece) if channel.schema or lineage.inferred else _own_key_fix(fate.key),
    )


def _cause(channel: Channel) -> str:
    if channel.ignored_reducer:
        return f"The reducer of `{key_of(channel)}` is not in use, so each write replaces the last."
    if not channel.schema:
        return f"Each write to `{channel.name}` replaces the last."
    if channel.kind == "reducer":
        return sentence(f"{reducer_of(channel)} kept nothing of it.")
    return f"`{key_of(channel)}` has no reducer, so each write replaces the last."


def _fix(channel: Channel, value: Payload) -> str:
    place = declared(key_of(channel), channel.source)
    if channel.ignored_reducer:
        return (
            f"`{channel.ignored_reducer}` on {place} is ignored. Make it the last item of `Annotated[...]`, and "
            "`Annotated` the outermost type."
        )
    if isinstance(value, list):
        return f"Declare {place} as `Annotated[list, {'add_messages' if is_conversation(value) else 'operator.add'}]`."
    return gather_fix(channel)


def _own_key_fix(key: str) -> str:
    return f"Give each write a key of its own, or read `{key}` first and add to it."
