"""Which of a task's expected answers got through a handoff."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from handoff_trace.model.findings import Analysis
from handoff_trace.model.payloads import as_text
from handoff_trace.spans.payload import Payload


@dataclass(frozen=True, slots=True)
class KeywordCrossing:
    """One producer's part in one handoff."""

    producer: str
    consumer: str | None
    lossy: bool
    # The answer fields that have an expected keyword in what was produced, and in what arrived.
    produced: tuple[str, ...]
    arrived: tuple[str, ...]


def keyword_crossings(analysis: Analysis) -> Iterator[KeywordCrossing]:
    fields_in = _ExpectedFields(analysis.trace.expected)
    for handoff in analysis.handoffs:
        losers = {finding.producer for finding in handoff.findings if finding.is_loss}
        for write in handoff.writes:
            if write.producer:
                is_lossy = bool(losers) if len(handoff.writes) == 1 else write.producer in losers
                fields = fields_in(write.value), fields_in(handoff.arrived)
                yield KeywordCrossing(write.producer, handoff.consumer, is_lossy, *fields)


def lost_keywords(expected: Mapping[str, Sequence[str]], produced: Payload, seen: Payload) -> dict[str, list[str]]:
    """By answer field, its keywords that were produced, where none of them arrived."""
    if not expected:
        return {}
    before, after = as_text(produced).casefold(), as_text(seen).casefold()
    return {
        field: present
        for field, words in expected.items()
        if (present := [word for word in words if word and word.casefold() in before])
        and not any(word.casefold() in after for word in words)
    }


class _ExpectedFields:
    """The answer fields that have an expected keyword in a value. An item of a growing history is read once."""

    def __init__(self, expected: Mapping[str, tuple[str, ...]]) -> None:
        self._expected = {field: [word.casefold() for word in words] for field, words in expected.items()}
        # By the item's id, and with the item, which keeps the id its own.
        self._read: dict[int, tuple[Payload, list[str]]] = {}

    def __call__(self, value: Payload) -> tuple[str, ...]:
        if not self._expected:
            return ()
        found = {field for item in (value if isinstance(value, list) else [value]) for field in self._of_item(item)}
        return tuple(field for field in self._expected if field in found)

    def _of_item(self, item: Payload) -> list[str]:
        if id(item) not in self._read:
            text = as_text(item).casefold()
            fields = [name for name, words in self._expected.items() if any(word in text for word in words)]
            self._read[id(item)] = item, fields
        return self._read[id(item)][1]
