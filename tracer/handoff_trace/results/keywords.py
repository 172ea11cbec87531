"""Which expected answers a handoff lost."""

from collections.abc import Mapping, Sequence

from handoff_trace.model.payloads import as_text
from handoff_trace.spans.payload import Payload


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
