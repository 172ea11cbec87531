"""Telling a text that was split over several calls or steps, or edited, from one that was cut."""

from collections.abc import Sequence
from dataclasses import replace

from rapidfuzz.distance import Prefix

from handoff_trace.analysis.detect.infer.receivers import Receiver
from handoff_trace.analysis.diff import Cut
from handoff_trace.analysis.diff.excerpts import Excerpt
from handoff_trace.analysis.match.words import Haystack, Words

# The missing part is looked for by this many samples of this many characters.
_PROBES, _PROBE = 16, 18


def rest_arrived(words: str, kept: Sequence[str], receiver: Receiver, text: Words, since_ns: int) -> bool:
    """Whether the remainder is in the same text, which makes this an edit, or in chunks nearby since it was made."""
    near = receiver.neighbours(8 + 4 * len(words) // max(sum(map(len, kept)), 1))
    longest = max(kept, key=len)
    if words.count(half := longest[: len(longest) // 2 + 1]) > 2:
        # The text repeats itself, so its chunks look alike and can only be counted.
        alike = sum(r.consumer.name == receiver.consumer.name and r.haystack.contains(half) for r in near)
        if alike and (alike + 2) * (len(longest) + 2 * _PROBE) >= len(words):
            return True
    if not (probes := _probes(words, kept)):
        return False
    if _share(probes, [Haystack([text])]) >= 0.6:
        return True
    # A loop that works through a text moves the edge in every round.
    edge = probes[0] if words.startswith(kept[0]) else probes[-1]
    if any(other.contains(longest) and _share([edge], [other]) for other in receiver.other_rounds()):
        return True
    # Where most of the same part arrived again, with or without the rest, that is another copy and not another chunk.
    core = longest[len(longest) // 4 : len(longest) - len(longest) // 4]
    others = [other.haystack for other in near if other.node.start_ns >= since_ns and not other.haystack.contains(core)]
    return _share(probes, [receiver.everything, *others]) >= 0.9


def with_later_chunks(excerpt: Excerpt, source: Words, receiver: Receiver) -> Excerpt:
    """A head that is the first of several chunks goes on as far as the consumer's other chunks do."""
    if excerpt.cut.kept != "head":
        return excerpt
    words, name = source.words, receiver.consumer.name
    first = reached = len(Words(excerpt.kept).words)
    for later in receiver.following():
        rest = words[reached : reached + 1_000_000].lstrip()
        chunks = later.haystack.texts if later.consumer.name == name and len(rest) > _PROBE else ()
        fresh = (text.words for text in chunks if words[:_PROBE] not in text.words)
        if not (chunk := next((text for text in fresh if rest[:_PROBE] in text), None)):
            break
        reached += (words[reached] == " ") + len(
            rest[: Prefix.similarity(rest, chunk[chunk.find(rest[:_PROBE]) :])].rstrip()
        )
    if reached == first:
        return excerpt
    end = source.in_text(source.in_plain(reached))
    return replace(excerpt, cut=Cut("head", ((0, end),)), kept=source.text[:end])


def _probes(words: str, kept: Sequence[str]) -> list[list[str]]:
    """Samples of the missing part that the kept part lacks. Each has a spare, as one may lie across two chunks."""
    start = len(kept[0]) if words.startswith(kept[0]) else 0
    end = len(words) - len(kept[-1]) if len(kept) > 1 or not start else len(words)
    places = range(start + 1, max(end - _PROBE // 2, start + 2), max((end - start) // _PROBES, _PROBE))
    pairs = ([words[at : min(at + _PROBE, end)].strip() for at in (place, place + _PROBE)] for place in places)
    telling = ([probe for probe in pair if not any(probe in part for part in kept)] for pair in pairs)
    return [pair for pair in telling if pair]


def _share(probes: Sequence[Sequence[str]], haystacks: Sequence[Haystack]) -> float:
    found = sum(any(haystack.contains(probe) for probe in pair for haystack in haystacks) for pair in probes)
    return found / len(probes)
