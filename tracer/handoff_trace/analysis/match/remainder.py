"""Looking for the rest of a text, sentence by sentence, in whatever order and layout it may have arrived."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from handoff_trace.analysis.match.index import SHORTEST
from handoff_trace.analysis.match.words import Haystack, Words

_SENTENCE = re.compile(r"[^\n.!?。！？]{1,200}(?:[.!?](?!\s)[^\n.!?。！？]{0,200})*[.!?。！？]*")
_NUMBERING = re.compile(r"\A(?:\d+ )+")
_SAMPLES = 6


class Remainder(NamedTuple):
    # The length of the sentences that were found, and those that were not.
    found: int
    missing: list[str]

    @property
    def share(self) -> float:
        return self.found / max(self.found + sum(map(len, self.missing)), 1)


def remainder(parts: Sequence[str], haystacks: Sequence[Haystack], kept: Sequence[str] = ()) -> Remainder:
    """A sentence that is also in `kept` proves nothing. If a sample finds none, only the sample is given as missing."""
    shown = Haystack(map(Words, kept))
    sentences = [sentence for part in parts for sentence in _SENTENCE.findall(part)]

    def is_there(sentence: str) -> bool | None:
        words = _NUMBERING.sub("", Words(sentence).words)
        if len(words) < SHORTEST or shown.contains(words):
            return None
        return any(haystack.contains(words) for haystack in haystacks)

    sample = {sentence: is_there(sentence) for sentence in sentences[:: len(sentences) // _SAMPLES + 1]}
    if any(sample.values()):
        sample = {sentence: is_there(sentence) for sentence in sentences}
    found = sum(len(sentence) for sentence, there in sample.items() if there)
    return Remainder(found, [sentence.strip() for sentence, there in sample.items() if there is False])
