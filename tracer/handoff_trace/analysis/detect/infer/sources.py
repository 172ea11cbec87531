"""Everything that has been produced so far in a trace, indexed so that later texts can be searched for it."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from handoff_trace.analysis.diff.excerpts import Match
from handoff_trace.analysis.diff.openings import Openings
from handoff_trace.analysis.match.words import Words
from handoff_trace.model.findings import Write
from handoff_trace.model.payloads import Path, as_text, is_conversation, is_message, parsed, parts
from handoff_trace.model.trace import Node, Step
from handoff_trace.spans.payload import Payload, is_unknown

# Who made a value. "code" may have cut it from something earlier; a "model" wrote its own words; a "boundary" was
# declared and has been judged; a "prompt" stands in for an input that was not recorded, and includes its template.
Author = Literal["code", "model", "boundary", "prompt"]


@dataclass(frozen=True, eq=False)
class Origin:
    """One output, or one key of it."""

    write: Write
    key: str | None
    node: Node


@dataclass(frozen=True, eq=False)
class Source:
    """A text inside an origin; or, if `serialised`, a structure written out as text."""

    origin: Origin
    path: Path
    folded: Words
    author: Author
    order: int
    serialised: bool = False
    # The list that this is, or is in an item of, and its path.
    within: tuple[Path, list[Payload]] | None = None


@dataclass(frozen=True, slots=True)
class Sightings:
    """Where sources show in one text, by their words."""

    whole: list[tuple[str, Match]]
    heads: dict[str, Match]
    tails: dict[str, Match]


class Sources:
    def __init__(self) -> None:
        self.by_words: dict[str, Source] = {}
        self.order = 0
        self._heads, self._tails = Openings(), Openings()
        self._folded: dict[str, Words] = {}
        self._sightings: dict[Words, Sightings] = {}

    def fold(self, text: str) -> Words:
        if (folded := self._folded.get(text)) is None:
            folded = self._folded[text] = Words(text)
        return folded

    def add(self, write: Write, key: str | None, node: Node, author: Author, own: Container[str] = ()) -> None:
        """Index a value. A text that is already known keeps its first producer, unless its words are in `own`."""
        self.order += 1
        value = write.value
        if isinstance(value, dict) and key is None and not is_message(value) and not is_unknown(value):
            for name, item in value.items():
                self._add(Origin(replace(write, value=item), name, node), author, own)
            # A step's arguments are not one value that anything could serialise.
            whole = author != "boundary" and (write.producer is not None or not isinstance(node, Step))
            if whole and len(value) > 1 and not any(map(is_conversation, value.values())):
                self._index(Source(Origin(write, key, node), (), Words(as_text(value)), author, self.order, True), ())
        else:
            self._add(Origin(write, key, node), author, own)

    def sightings(self, text: Words) -> Sightings:
        """A text is searched once: whatever is produced after its first appearance cannot be its source."""
        if (found := self._sightings.get(text)) is None:
            found = self._sightings[text] = self._search(text.words)
        return found

    def _add(self, origin: Origin, author: Author, own: Container[str]) -> None:
        value = origin.write.value
        structure = parsed(value)
        lists: dict[Path, list[Payload]] = {}
        for path, part in parts(structure):
            if isinstance(part, list) and len(part) > 2:
                lists[path] = part
            elif isinstance(part, str) and (" " in part or "\n" in part or not part.isascii()):
                outer = next((path[:n] for n in reversed(range(len(path))) if path[:n] in lists), None)
                within = None if outer is None else (outer, lists[outer])
                self._index(Source(origin, path, self.fold(part), author, self.order, within=within), own)
        if isinstance(structure, dict | list) and not is_conversation(structure) and not is_unknown(structure):
            within = ((), lists[()]) if () in lists else None
            self._index(Source(origin, (), self.fold(as_text(value)), author, self.order, True, within), own)

    def _index(self, source: Source, own: Container[str]) -> None:
        words = source.folded.words
        if (known := self.by_words.get(words)) is not None:
            # A step that returns its model's reply gives that text a key.
            same_step = source.origin.write.span_id == known.origin.write.span_id and known.author == "model"
            if same_step and source.serialised == known.serialised:
                self.by_words[words] = replace(source, author="model")
            elif words in own and source.serialised == known.serialised:
                self.by_words[words] = source
        elif words.count(" ", 0, 500) >= 2:
            self.by_words[words] = source
            self._heads.add(words)
            if not source.serialised and source.author != "prompt":
                self._tails.add(words[::-1])

    def _search(self, words: str) -> Sightings:
        found = Sightings([], {}, {})
        if not self.by_words:
            return found
        if words in self.by_words and self.by_words[words].author in ("model", "boundary"):
            return Sightings([(words, Match(0, len(words)))], {}, {})
        for start, length, known in self._heads.scan(words):
            if length == len(known):
                found.whole.append((known, Match(start, start + length)))
            else:
                _keep_longest(found.heads, known, Match(start, start + length))
        # Most of a healthy prompt is whole sources, and those need no second reading.
        for start, end in self._gaps(found, len(words)):
            for place, length, known in self._tails.scan(words[start:end][::-1]):
                if length < len(known):
                    _keep_longest(found.tails, known[::-1], Match(end - place - length, end - place))
        return found

    def _gaps(self, found: Sightings, total: int) -> Iterator[tuple[int, int]]:
        start = 0
        for known, match in found.whole:
            if self.by_words[known].author != "code" and match.end - match.start > 200:
                if match.start > start:
                    yield start, match.start
                start = max(start, match.end)
        yield start, total


def _keep_longest(matches: dict[str, Match], words: str, match: Match) -> None:
    best = matches.get(words)
    if best is None or match.end - match.start > best.end - best.start:
        matches[words] = match
