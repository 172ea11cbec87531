"""Everything that has been produced so far, indexed so that each later text can be traced back to it."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise

from handoff_trace.analysis.lineage.contents import contents, texts_of
from handoff_trace.analysis.lineage.lists import Lists
from handoff_trace.analysis.lineage.values import BUILT, Piece, Shortening, Value
from handoff_trace.analysis.match.cuts import Range, ends_sentence
from handoff_trace.analysis.match.excerpts import Excerpt, find_broken_json, find_excerpt, is_edit, open_brackets
from handoff_trace.analysis.match.index import SHORTEST, SLACK, Index, Run, longest_head
from handoff_trace.analysis.match.words import Lexicon, Words
from handoff_trace.model.payloads import Path, as_text, is_conversation, is_message, parsed
from handoff_trace.model.reply_json import find_json
from handoff_trace.model.trace import Tool
from handoff_trace.spans.payload import is_unknown

# How many of the latest structures a text with open brackets is compared with.
_STRUCTURES = 50
# What a prompt shows without any span having produced it.
_SHOWN = ("prompt", "instructions")


class Pieces:
    def __init__(self) -> None:
        self.lexicon, self.lists = Lexicon(), Lists()
        self.values: list[Value] = []
        # The texts that something is a cut of.
        self.shortened: set[Words] = set()
        self._known: dict[Words, Piece] = {}
        self._index = Index()
        self._structures: deque[Value] = deque(maxlen=_STRUCTURES)
        self._spellings: dict[Value, Piece] = {}
        self._passed_on: dict[tuple[Words, tuple[Range, ...]], Shortening] = {}

    def __getitem__(self, words: Words) -> Piece:
        return self._known[words]

    def get(self, text: str) -> Piece | None:
        return self._known.get(self.lexicon[text])

    def add(self, value: Value, skip: set[int] | None = None) -> list[Piece]:
        """The value's texts, but for those in the items that `skip` holds."""
        payload, found, known = value.payload, list[Piece](), len(self._known)
        for path, part in [((), payload)] if isinstance(payload, str) else contents(payload, skip):
            found += self._add(value, path, part)
        # Only now, so that one text of a value is not taken for a cut of another.
        for piece in found:
            if not piece.inner and (piece.author != "prompt" or _unexplained(piece) > 2 * SLACK):
                self._index.add(piece.words)
        if value.author not in _SHOWN:
            if len(self._known) > known:
                self.values.append(value)
            if _is_structure(payload) or (found and found[-1].inner and isinstance(payload, str)):
                self._structures.append(value)
        return found

    def add_structure(self, value: Value) -> None:
        """A mapping whose keys were added one by one may also be written out whole."""
        self._structures.append(value)

    def _add(self, value: Value, path: Path, part: str | list[object]) -> Iterator[Piece]:
        if isinstance(part, list):
            if self.lists.of(part) is None:
                self.lists.add(part, value, path, (self.lexicon[text] for text in texts_of(part)))
            return
        if len(part) < SHORTEST:
            return
        words = self.lexicon[part]
        known = self._known.get(words)
        if known and (value.author in BUILT or (value.author != "model" and not self._takes_over(value, known))):
            self._pass_on(known, value, path)
            yield known
            return
        piece = self._known[words] = Piece(words, value, path, value.author, copies=[known.value] if known else [])
        structure = None if value.author in _SHOWN else _structure(part, value)
        if structure is not None:
            inner = [p for at, item in contents(structure) for p in self._add(value, (*path, *at), item)]
            yield from inner
            if parsed(part) is not part:
                piece.inner = tuple(p.words for p in inner) or (words,)
                piece.runs = [run for p in inner for run in p.runs]
                piece.cuts = [cut for p in inner for cut in p.cuts]
        elif value.author in BUILT:
            self._trace_back(piece)
        yield piece

    def _takes_over(self, value: Value, known: Piece) -> bool:
        """A tool or a boundary that returns a known text has chosen it. A plain tool may only be reading it back."""
        if value.author == "tool":
            return not known.cuts or (isinstance(value.node, Tool) and value.node.is_retriever)
        return value.author == "boundary" and bool(known.cuts)

    def _pass_on(self, piece: Piece, value: Value, path: Path) -> None:
        """A step that returns its model's reply, or what it fetched, gives that text a key."""
        first = piece.value
        own = value.author == "code" and first.step is value.step and first.author in ("model", "tool")
        if own and not first.requested and not is_conversation(value.payload):
            piece.value, piece.path, value = value, path, first
        if value.author in ("code", "model", "tool") and len(piece.copies) < 8:
            piece.copies.append(value)

    def _trace_back(self, piece: Piece) -> None:
        shortened: dict[Words, list[Run]] = {}
        outer_of: dict[Words, tuple[Piece, Run]] = {}
        for run in self._without_rivals(self._index.runs(piece.words)):
            source = self._known[run.source]
            along = list(filter(None, (inner.through(run) for inner in source.runs)))
            piece.runs += [run, *along]
            if run.is_whole:
                piece.cuts += source.cuts
                continue
            for part in (run, *along):
                if not part.is_whole:
                    shortened.setdefault(part.source, []).append(part)
                    if part is not run and source.author in ("code", "given"):
                        outer_of[part.source] = source, run
        broken = list(self._broken_structures(piece))
        if shortened:
            spoken_for = {cut.source.value.node.id for cut in broken}
            found = self._shortenings(piece, shortened, outer_of)
            piece.cuts += [cut for cut in found if cut.source.value.node.id not in spoken_for]
        piece.cuts += broken

    def _without_rivals(self, runs: list[Run]) -> list[Run]:
        """Where an earlier cut of a text lies inside a part of it, this is either that cut again or a longer one."""
        rivals = set()
        for first, second in pairwise(runs):
            whole, part = (first, second) if first.is_whole else (second, first)
            inside = whole.is_whole and not part.is_whole and part.at <= whole.at and whole.until <= part.until
            if inside and self._known[whole.source].cuts:
                rivals.add(whole if (part.until - part.at) - (whole.until - whole.at) > SLACK // 2 else part)
        return [run for run in runs if run not in rivals] if rivals else runs

    def _shortenings(
        self, piece: Piece, shortened: dict[Words, list[Run]], outer_of: dict[Words, tuple[Piece, Run]]
    ) -> Iterator[Shortening]:
        wholes = [run for run in piece.runs if run.is_whole]
        present = {run.source for run in wholes}
        edges: set[int] = set()
        innermost_first = list(shortened.items())[::-1]
        for words, runs in sorted(innermost_first, key=lambda pair: not self._is_output(*pair)):
            source = self._known[words]
            if words in present or source.author == "instructions":
                continue
            if source.author == "prompt" and not source.value.tool:
                # Two prompts share their wording too, so only the longest stretch can be a value's.
                runs = [max(runs, key=lambda run: run.end - run.start)]
            excerpt = find_excerpt(piece.words, runs)
            if not excerpt or excerpt.sign == "unit" or not edges.isdisjoint(stops := _stops(excerpt)):
                continue
            others = [run for run in wholes if all(cut.source.words is not words for cut in self[run.source].cuts)]
            if _is_shared(source, excerpt, piece, others) or is_edit(excerpt, piece.words):
                continue
            edges.update(stops)
            self.shortened.add(words)
            cut = self._passed_on.get((words, excerpt.cut.ranges))
            if cut is None:
                cut = Shortening(source, excerpt, piece, outer_of.get(words))
                if piece.author in ("code", "given"):
                    self._passed_on[words, excerpt.cut.ranges] = cut
            yield cut

    def _is_output(self, words: Words, runs: Sequence[Run]) -> bool:
        """A cut through a step's output is a cut of that. In any other joined text, it is one of what it fell in."""
        piece = self._known[words]
        return piece.author == "code" and not piece.value.tool and any(run.is_head or run.is_tail for run in runs)

    def _broken_structures(self, piece: Piece) -> Iterator[Shortening]:
        text = piece.words
        if open_brackets(text.text) <= 0:
            return
        # Of two that agree equally far, the one that produced it, not one that was only given it.
        sources = [self._spelling(value) for value in self._structures]
        heads = [(run, source) for source in sources if (run := longest_head(source.words, text))]
        wholes = [run for run, _ in heads if run.is_whole]
        heads = [(run, s) for run, s in heads if not any(w.at <= run.at and run.until <= w.until for w in wholes)]
        if heads:
            run, source = max(heads, key=lambda pair: pair[0].end)
            if excerpt := find_broken_json(text, run):
                self.shortened.update(map(self.lexicon.__getitem__, texts_of(parsed(source.value.payload))))
                yield Shortening(source, excerpt, piece)

    def _spelling(self, value: Value) -> Piece:
        if value not in self._spellings:
            words = self.lexicon[as_text(value.payload)]
            self._spellings[value] = Piece(words, value, (), value.author, inner=(words,))
        return self._spellings[value]


def _structure(text: str, value: Value) -> object:
    """What a text spells in JSON. A model may put words around that."""
    structure = parsed(text)
    if structure is text and value.author == "model" and ("{" in text or "[" in text):
        structure = find_json(text)
    return structure if isinstance(structure, dict | list) and not is_unknown(structure) else None


def _is_structure(payload: object) -> bool:
    return isinstance(payload, dict | list) and not (is_conversation(payload) or is_message(payload))


def _unexplained(piece: Piece) -> int:
    return len(piece.words.words) - sum(run.end - run.start for run in piece.runs if run.is_whole)


def _stops(excerpt: Excerpt) -> set[int]:
    """Where the source breaks off, in the words of the text that holds it."""
    runs = excerpt.runs
    return {run.at for run in runs if not run.is_head} | {run.until for run in runs if not run.is_tail}


def _is_shared(source: Piece, excerpt: Excerpt, piece: Piece, wholes: Sequence[Run]) -> bool:
    """Whether both texts have these words from somewhere else: a value that is there whole, or one template."""
    slack = 1 if excerpt.sign == "limit" else SLACK
    for run in excerpt.runs:
        for whole in wholes:
            if not run.is_tail and whole.at + SLACK < run.until <= whole.until + slack:
                return True
            if not run.is_head and whole.at - slack <= run.at < whole.until - SLACK:
                return True
    if excerpt.sign == "limit" or source.author == "model":
        return False
    first, last = excerpt.runs[0], excerpt.runs[-1]
    (start, end), total = excerpt.cut.ranges[0], len(piece.words.words)
    if excerpt.cut.kept == "head":
        return first.at == 0 and last.until < total - SLACK and ends_sentence(source.words.text, end)
    return last.until == total and first.at > SLACK and ends_sentence(source.words.text, start)
