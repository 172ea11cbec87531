"""Everything that has been produced so far, indexed so that each later text or list can be traced back to it."""

from collections.abc import Container, Iterator, Sequence
from itertools import pairwise

from handoff_trace.analysis.ledger.values import (
    BUILT,
    FEW,
    PROMPT_ONLY,
    Output,
    Series,
    Taken,
    Text,
    contents,
    texts_of,
)
from handoff_trace.analysis.match.cuts import ends_sentence
from handoff_trace.analysis.match.excerpts import Excerpt, find_excerpt, is_edit
from handoff_trace.analysis.match.index import SHORTEST, SLACK, Index, Run
from handoff_trace.analysis.match.words import Lexicon, Words
from handoff_trace.model.ledger import Range
from handoff_trace.model.payloads import Path, as_text, fingerprint, has_unknown, is_conversation, parsed
from handoff_trace.model.repeats import Walked
from handoff_trace.model.reply_json import find_json
from handoff_trace.model.trace import Tool
from handoff_trace.spans.payload import Payload, is_unknown


class Origins:
    def __init__(self, followed: Container[str] | None = None) -> None:
        """With `followed`, only the outputs of those spans are looked for in later prompts and results."""
        self._followed = followed
        self.lexicon = Lexicon()
        # Every text in order of time, and the latest with each words.
        self.made: list[Text] = []
        self.texts: dict[Words, Text] = {}
        # By the id of a payload's list, which is kept alive here; and the latest, innermost list that holds each text.
        self.lists: dict[int, tuple[list[Payload], Series]] = {}
        self.holding: dict[Words, Series] = {}
        self._by_end: dict[str, list[Series]] = {}
        self._index = Index()
        self._passed_on: dict[tuple[Words, tuple[Range, ...]], Taken] = {}

    def get(self, text: str) -> Text | None:
        return self.texts.get(self.lexicon[text])

    def inside(self, text: Text) -> list[Text]:
        return [self.texts[words] for words in text.inner]

    def made_of(self, text: str) -> list[Text]:
        """The known texts that this one is, or that stand whole in it, longest first."""
        known = self.get(text)
        runs = known.runs if known else self._index.runs(self.lexicon[text])
        outer = [self.texts[run.source] for run in runs if run.is_whole]
        inner = [] if known else [self.texts[run.source] for each in outer for run in each.runs if run.is_whole]
        return sorted(filter(None, [known, *outer, *inner]), key=lambda each: -len(each.words.words))

    def add(self, output: Output, skip: Walked | None = None) -> list[Text]:
        """The output's texts, but for those in the items that `skip` holds."""
        found = self._add_all(output, (), output.payload, skip)
        # Only now, so that one text of an output is not taken for a cut of another.
        for text in found if self._followed is None or output.node.id in self._followed else ():
            if not text.inner and (text.author != "prompt" or unexplained(text) > 2 * SLACK):
                self._index.add(text.words)
        return found

    def _add_all(self, output: Output, path: Path, value: Payload, skip: Walked | None = None) -> list[Text]:
        if isinstance(value, str):
            return self._add_text(output, path, value)
        found: list[Text] = []
        for at, part in contents(value, skip):
            if isinstance(part, str):
                found += self._add_text(output, path + at, part)
            elif part and id(part) not in self.lists:
                self._add_list(output, path + at, part)
        return found

    def _add_text(self, output: Output, path: Path, part: str) -> list[Text]:
        if len(part) < SHORTEST:
            return []
        words = self.lexicon[part]
        known = self.texts.get(words)
        if known and (output.author in BUILT or (output.author != "model" and not _takes_over(output, known))):
            _pass_on(known, output, path)
            return [known]
        text = self.texts[words] = Text(words, output, path, output.author, output.time_ns, earlier=known)
        self.made.append(text)
        if known:
            known.later, text.copies = text, [known.output]
        return [*self._look_into(text), text]

    def _look_into(self, text: Text) -> list[Text]:
        """The texts of the structure that it spells. One that spells none is traced back, if code built it."""
        output, part = text.output, text.words.text
        if (structure := None if output.author in PROMPT_ONLY else _structure(part, output)) is None:
            if output.author in BUILT and (self._followed is None or output.author == "prompt" or output.tool):
                self._trace_back(text)
            return []
        inner = self._add_all(output, text.path, structure)
        if parsed(part) is not part:
            text.inner = tuple(each.words for each in inner) or (text.words,)
            for each in inner:
                text.runs += each.runs
                text.cuts += each.cuts
        return inner

    def _add_list(self, output: Output, path: Path, items: list[Payload]) -> None:
        ends = dict.fromkeys((fingerprint(items[0]), fingerprint(items[-1])))
        rivals = [series for end in ends for series in reversed(self._by_end.get(end, ()))]
        series = next((rival for rival in rivals if rival.items == items), None)
        if series is None or output.author not in BUILT:
            series = Series(items, output, path, _longer(items, rivals) if output.author in BUILT else None)
            for end in ends:
                self._by_end[end] = [*self._by_end.get(end, ())[1 - FEW :], series]
            if len(items) > 1:
                self.holding.update((self.lexicon[text], series) for text in texts_of(items))
        elif output.author == "code" and series.output.step is output.step and not series.output.requested:
            series.output, series.path = output, path
        self.lists[id(items)] = items, series

    def _trace_back(self, text: Text) -> None:
        partly: dict[Words, list[Run]] = {}
        for run in self._without_rivals(self._index.runs(text.words)):
            source = self.texts[run.source]
            along = run.carrying(source.runs)
            text.runs += [run, *along]
            if run.is_whole:
                text.cuts += source.cuts
            for part in () if run.is_whole else (run, *along):
                if not part.is_whole:
                    partly.setdefault(part.source, []).append(part)
        text.cuts += self._taken(text, partly) if partly else ()

    def _without_rivals(self, runs: list[Run]) -> list[Run]:
        """Where an earlier cut of a text lies inside a part of it, this is either that cut again or a longer one."""
        rivals = set()
        for first, second in pairwise(runs):
            whole, part = (first, second) if first.is_whole else (second, first)
            inside = whole.is_whole and not part.is_whole and part.at <= whole.at and whole.until <= part.until
            if inside and self.texts[whole.source].cuts:
                rivals.add(whole if (part.until - part.at) - (whole.until - whole.at) > SLACK // 2 else part)
        return [run for run in runs if run not in rivals] if rivals else runs

    def _taken(self, text: Text, partly: dict[Words, list[Run]]) -> Iterator[Taken]:
        wholes = [run for run in text.runs if run.is_whole]
        present = {run.source for run in wholes}
        edges: set[int] = set()
        innermost_first = [pair for pair in reversed(partly.items()) if pair[0] not in present]
        for words, runs in sorted(innermost_first, key=lambda pair: not self._is_output(*pair)):
            source = self.texts[words]
            excerpt = _excerpt_of(source, text, runs)
            if not excerpt or not edges.isdisjoint(stops := _stops(excerpt)):
                continue
            if _is_shared(source, excerpt, text, self._without_cuts_of(source, wholes)) or is_edit(excerpt, text.words):
                continue
            edges.update(stops)
            cut = self._passed_on.get((words, excerpt.cut.ranges)) or Taken(source, excerpt, text)
            if text.author in ("code", "given"):
                self._passed_on[words, excerpt.cut.ranges] = cut
            yield cut

    def _without_cuts_of(self, source: Text, wholes: list[Run]) -> list[Run]:
        return [run for run in wholes if all(cut.source is not source for cut in self.texts[run.source].cuts)]

    def _is_output(self, words: Words, runs: Sequence[Run]) -> bool:
        """A cut through a step's output is a cut of that. In any other joined text, it is one of what it fell in."""
        text = self.texts[words]
        return text.author == "code" and not text.output.tool and any(run.is_head or run.is_tail for run in runs)


def unexplained(text: Text) -> int:
    """How much of it is no earlier text."""
    return len(text.words.words) - sum(run.end - run.start for run in text.runs if run.is_whole)


def _takes_over(output: Output, known: Text) -> bool:
    """A tool or a boundary that returns a known text has chosen it. A plain tool may only be reading it back."""
    if output.author == "tool":
        return not known.cuts or (isinstance(output.node, Tool) and output.node.is_retriever)
    return output.author == "boundary" and bool(known.cuts)


def _pass_on(text: Text, output: Output, path: Path) -> None:
    """A step that returns its model's reply, or what it fetched, gives that text a key."""
    first = text.output
    own = output.author == "code" and first.step is output.step and first.author in ("model", "tool")
    if own and not first.requested and not is_conversation(output.payload):
        text.output, text.path, output = output, path, first
    if output.author in ("code", "model", "tool") and len(text.copies) < FEW:
        text.copies.append(output)


def _structure(text: str, output: Output) -> object:
    """What a text spells in JSON. A model may put words around that."""
    structure = parsed(text)
    if structure is text and output.author == "model" and ("{" in text or "[" in text):
        structure = find_json(text)
    return structure if isinstance(structure, dict | list) and not is_unknown(structure) else None


def _longer(items: list[Payload], rivals: list[Series]) -> Series | None:
    """The list that begins or ends with these items. One small number is equal by chance."""
    count = len(items)
    longer = (r for r in rivals if len(r.items) > count and items in (r.items[:count], r.items[-count:]))
    is_telling = count > 1 or len(as_text(items)) > SHORTEST + 4
    return next((each for each in longer if not has_unknown(each.items)), None) if is_telling else None


def _excerpt_of(source: Text, text: Text, runs: list[Run]) -> Excerpt | None:
    if source.author == "instructions":
        return None
    if source.author == "prompt" and not source.output.tool:
        # Two prompts share their wording too, so only the longest stretch can be a value's.
        runs = [max(runs, key=lambda run: run.end - run.start)]
    excerpt = find_excerpt(text.words, runs)
    return excerpt if excerpt and excerpt.sign != "unit" else None


def _stops(excerpt: Excerpt) -> set[int]:
    """Where the source breaks off, in the words of the text that holds it."""
    runs = excerpt.runs
    return {run.at for run in runs if not run.is_head} | {run.until for run in runs if not run.is_tail}


def _is_shared(source: Text, excerpt: Excerpt, text: Text, wholes: Sequence[Run]) -> bool:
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
    (start, end), total = excerpt.cut.ranges[0], len(text.words.words)
    if excerpt.cut.kept == "head":
        return first.at == 0 and last.until < total - SLACK and ends_sentence(source.words.text, end)
    return last.until == total and first.at > SLACK and ends_sentence(source.words.text, start)
