"""What became of a value at a consumer that did not get it whole, and the circumstances that the trace shows."""

from dataclasses import dataclass
from typing import Literal

from handoff_trace.analysis.match import Change, Cut, find_cut
from handoff_trace.model.ledger import Hop
from handoff_trace.model.payloads import Path, is_conversation
from handoff_trace.spans.payload import UNRECORDED, Payload

# A part of a text or list arrived.
PartHow = Literal[
    "cut",  # code kept a part, and the consumer never got the rest
    "had_whole",  # the consumer had it whole before
    "scattered",  # stretches from here and there arrived, as a search or a reader of pages would choose
    "doubtful",  # the trace does not hold all that the consumer got, or a queue may have been worked
    "latest_turns",  # some turns of a conversation were kept
    "marked",  # only a marker shows it; the whole was never recorded
]
# Nothing of it arrived.
AbsentHow = Literal[
    "asked",  # the consumer asked for this key
    "not_asked",
    "reads_unknown",
    "emptied",  # a boundary gave nothing for it
    "result_unread",  # a model asked for a tool's result, and no model got it
    "result_replaced",  # the model was answered with something else
    "result_fields",  # only some fields of a tool's result were shown
    "media",  # an image, sound or file
    "call_unanswered",  # a model's tool call was never run
    "second_handover",  # a model handed over to two agents at once, and one never ran
    "call_unseen",  # it was never answered, and the trace cannot show whether it ran
    "field_discarded",  # by a parser or a schema
    "output_withheld",  # an agent ran as a tool, and the tool returned none of its output
    "output_unused",  # no later step of its team got an agent's output
    "read_not_prompted",  # a step read a model's reply, and no prompt has it
    "request",  # an agent's model never got what it was to act on
    "message_unprompted",  # a user's message is in no prompt
    "erased",  # a summary stands for history that the summariser was not given
    "left_context",  # a model had it, and its later prompts do not
    "instructions_left",  # the same for its system message
    "not_handed_over",  # one agent had it, and the next does not
]
Outcome = Literal["part", "absent", "doubled", "changed", "outvoted"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Route:
    """The way that a value took, by name."""

    handoff_id: str
    producer: str | None
    consumer: str | None
    key: str | None = None
    hop: Hop = "received"
    # Where it happened: the step, its "file:line", and the function at a declared boundary.
    step: str | None = None
    source: str | None = None
    boundary: str | None = None
    declared: bool = False
    # A declared filter.
    intended: bool = False
    # What was produced, where it has no key: "output", "result", "message" and so on.
    noun: str = "output"
    aliases: tuple[tuple[str, str | None], ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Fate:
    outcome: Outcome
    how: PartHow | AbsentHow | None = None
    route: Route
    path: Path = ()
    produced: Payload
    seen: Payload = UNRECORDED
    lost: tuple[Payload, ...] = ()
    # For a part of a text.
    cut: Cut | None = None
    # For a write that was outvoted, the producers whose writes stand, and how many wrote in all.
    winners: tuple[str | None, ...] = ()
    writers: int = 0


def fate_of(change: Change, route: Route, reads: tuple[str, ...] | None) -> Fate:
    """For a change between two payloads that are known to be one value. `reads` are the keys that were asked for."""
    produced, seen, path = change.produced, change.seen, change.path
    outcome: Outcome = "doubled" if change.kind == "duplicated" else "changed"
    how: PartHow | AbsentHow | None = None
    lost: list[Payload] = []
    cut = find_cut(produced, seen) if change.kind == "truncated" and isinstance(produced, str) else None
    if cut and cut.sign(produced) != "unit":
        outcome, how, lost = "part", "cut", list(cut.lost(produced))
    elif change.kind == "truncated" and isinstance(produced, list):
        outcome, how, lost = "part", "latest_turns" if is_conversation(produced) else "cut", rest_of(produced, seen)
    elif change.kind == "dropped":
        outcome, how, lost = "absent", _need(path, reads), [produced]
    return Fate(outcome=outcome, how=how, route=route, path=path, produced=produced, seen=seen, lost=(*lost,), cut=cut)


def rest_of(items: list[Payload], kept: list[Payload]) -> list[Payload]:
    """`kept` is the list's first or last items."""
    return items[len(kept) :] if items[: len(kept)] == kept else items[: len(items) - len(kept)]


def _need(path: Path, reads: tuple[str, ...] | None) -> AbsentHow:
    if not path:
        return "emptied"
    # An item missing from a list that was read may have been filtered out on purpose.
    if reads is None or not all(isinstance(part, str) for part in path):
        return "reads_unknown"
    return "not_asked" if path[0] not in reads else "asked" if len(path) == 1 else "reads_unknown"
