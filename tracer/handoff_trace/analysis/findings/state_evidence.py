"""What a run shows of a write that is gone: who wanted its key afterwards, and whether it was meant to be kept."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from handoff_trace.analysis.findings.evidence import Evidence
from handoff_trace.analysis.lineage.state.fates import StateLineage, WriteFate
from handoff_trace.analysis.lineage.state.records import Visit
from handoff_trace.analysis.lineage.state.values import is_blank, is_number, is_short, items_of, text_bytes
from handoff_trace.analysis.match import Words
from handoff_trace.model.payloads import holds, is_conversation, texts
from handoff_trace.model.trace import Call, Node, Tool
from handoff_trace.spans.payload import Payload

F = TypeVar("F", bound=WriteFate)
C = TypeVar("C")
# A caller's text of this many bytes is no default, whatever else the input holds.
_SUBSTANTIAL = 40
_OFTEN = 3
# Of the steps whose reads are unknown, the next few are searched for signs of the value.
_STEPS_SEARCHED = 5
_words = lru_cache(maxsize=2048)(lambda text: Words(text).words)


class StateRule(NamedTuple, Generic[C]):
    """The first rule that applies gives the evidence. None means that there is nothing to say."""

    name: str
    applies: Callable[[C], object]
    evidence: Evidence | None


def first_rule(rules: Iterable[StateRule[C]], case: C) -> StateRule[C]:
    return next(rule for rule in rules if rule.applies(case))


@dataclass(frozen=True)
class LostWrite(Generic[F]):
    fate: F
    lineage: StateLineage
    # All of the write, or the part of it that is gone.
    piece: Payload

    @property
    def writer(self) -> Visit:
        return self.fate.write.by

    @cached_property
    def next_reader(self) -> Visit | None:
        """The next step to ask for the key, or to show in its prompt or its output that it took the key's value."""
        readings = self.lineage.readings_after(self.fate)
        unknown = islice((r.reader for r in self.lineage.readings_after(self.fate) if not r.by_name), _STEPS_SEARCHED)
        named = next((reading.reader for reading in readings if reading.by_name), None)
        return named or next((reader for reader in unknown if self.uses(reader, self.fate.seen)), None)

    @cached_property
    def possible_reader(self) -> Visit | None:
        return self.next_reader or next((reading.reader for reading in self.lineage.readings_after(self.fate)), None)

    def uses(self, visit: Visit, value: Payload) -> bool:
        """Whether the value's longest text is in one of the step's prompts, or in what it wrote under another key."""
        wanted = _words(max(texts(value), key=len, default=""))
        others = texts([written for key, written in visit.wrote.items() if key != self.fate.key])
        shown = (message.text for call in self.calls(visit) for message in reversed(call.messages))
        return bool(wanted) and any(f" {wanted} " in f" {_words(text)} " for text in (*others, *shown))

    def calls(self, visit: Visit) -> list[Call]:
        return [node for node in self._inside(visit) if isinstance(node, Call)]

    def requests(self, visit: Visit) -> list[str]:
        """What the step asked of models and tools."""
        asked: list[Payload] = [node.input for node in self._inside(visit) if isinstance(node, Tool)]
        return [
            *(str(each) for each in asked),
            *(call.messages[-1].text for call in self.calls(visit) if call.messages),
        ]

    @cached_property
    def is_result(self) -> bool:
        """Whether a model or a tool made it, and not the step's own code."""
        made: list[Payload] = [node.output for node in self._inside(self.writer) if isinstance(node, Tool)]
        for reply in (reply for call in self.calls(self.writer) for reply in call.replies):
            made += [reply.text, *(call.arguments for call in reply.tool_calls)]
        results = [_words(text) for text in texts(made)]
        pieces = [_words(text) for text in texts(self.piece)]
        return any(a and b and (a in b or (b in a and not is_short(b))) for a in pieces for b in results)

    @property
    def is_callers_default(self) -> bool:
        """Callers fill a state with defaults for the nodes to replace. Their request has more to it, or comes alone."""
        writer, piece = self.writer, self.piece
        if writer.name is not None or writer.edits or is_conversation(piece) or text_bytes(piece) >= _SUBSTANTIAL:
            return False
        return is_short(piece) or any(text_bytes(value) for value in self._others)

    @property
    def is_set_up(self) -> bool:
        """A step that consults nothing and empties most of the other keys that it writes is setting defaults."""
        empty = [value for value in self._others if is_blank(value) or not value]
        idle = not self.writer.asked and not self.writer.unknown and len(list(self._inside(self.writer))) < 2
        return self.writer.name is not None and idle and bool(empty) and 2 * len(empty) >= len(self._others)

    @property
    def is_kept_elsewhere(self) -> bool:
        """It also went to a key that keeps it, such as a history beside the latest value."""
        if isinstance(self.piece, str) and not is_short(self.piece):
            return holds(self._others, self.piece)
        return any(self.piece in items_of(value) for value in self._others if not is_number(value))

    @property
    def is_progress(self) -> bool:
        """A label that code writes beside its work, in most rounds or as the step's own name."""
        state, piece = self.fate.state, self.piece
        habit = state.habits.get(self.fate.key)
        often = habit is not None and habit.rewrites >= _OFTEN and 2 * habit.beside_others > state.rounds
        return not isinstance(piece, list | dict) and (piece == self.writer.name or (often and not self.is_result))

    @cached_property
    def _others(self) -> list[Payload]:
        return [value for key, value in self.writer.wrote.items() if key != self.fate.key]

    def _inside(self, visit: Visit) -> Iterator[Node]:
        """The step's span and those within it."""
        pending = [visit.node] if visit.node else []
        for node in islice(pending, len(self.lineage.trace.nodes)):
            pending += self.lineage.trace.children(node)
            yield node


# Why a write may be gone with no harm done. They hold for a replaced write and for a discarded one.
HARMLESS: tuple[StateRule[Any], ...] = (
    StateRule('a caller\'s {"answer": "none yet"}', lambda case: case.is_callers_default, None),
    StateRule('a first step\'s {"answer": "pending", "tries": 0}', lambda case: case.is_set_up, None),
    StateRule('{"quote": q, "quotes": [q]}', lambda case: case.is_kept_elsewhere, None),
    StateRule('every step\'s {"status": "…", …}', lambda case: case.is_progress, None),
)
