"""Texts of which a place got only a part, and whether the rest reached that consumer some other way."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from handoff_trace.analysis.lineage.contents import prompt_texts, texts_of
from handoff_trace.analysis.lineage.fates import PartHow
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.links import Shortfall
from handoff_trace.analysis.lineage.places import Arrival, Place
from handoff_trace.analysis.lineage.values import Piece, Shortening
from handoff_trace.analysis.match.cuts import Cut, Range, ends_sentence, gaps, is_round
from handoff_trace.analysis.match.index import SLACK
from handoff_trace.analysis.match.remainder import remainder
from handoff_trace.analysis.match.units import is_unit
from handoff_trace.analysis.match.words import Haystack, Words
from handoff_trace.model.findings import Remnant
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Call, Step

# Between two chunks, this much may go unnoticed.
_SEAM = 48
_REPLIES = 8


class TextParts:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._told: set[Shortening | tuple[Words, tuple[Range, ...], str, str]] = set()

    def at(self, place: Place) -> Iterator[Shortfall]:
        """A cut is told at the first consumer that goes without the rest."""
        for cut in dict.fromkeys(cut for piece in place.fresh for cut in piece.cuts):
            again = (cut.source.words, cut.excerpt.cut.ranges, place.consumer.name, place.hop)
            if cut in self._told or again in self._told or self._was_chosen(cut, place):
                continue
            self._told.add(again)
            if shortfall := self._shortfall(cut, place):
                self._told.add(cut)
                yield shortfall

    def _was_chosen(self, cut: Shortening, place: Place) -> bool:
        """Whether a model, a person or a parser decided on the part, or it never came from this source."""
        source, made_in, excerpt = cut.source, cut.within.value, cut.excerpt
        limited = excerpt.sign == "limit"
        if (code := source.value.code) is not None:
            # The model's code prints what it likes. Only the framework adds a marker of its own.
            return not excerpt.cut.marked or str(excerpt.cut.chars) in code
        if self._flow.was_chosen(source.value, made_in):
            return True
        if source.value.node is made_in.node and source.author in ("code", "given") and excerpt.sign == "break":
            # Both are new here, so the longer may as well have been built from the shorter.
            return True
        if source.author == "prompt":
            return not _is_cut_of_a_prompt(cut)
        if isinstance(place.node, Step) and place.is_unsure and made_in.key != source.value.key:
            # It may lie unread in the state. A prompt will show it if it does not.
            return True
        if excerpt.cut.kept == "middle":
            return not limited and not _is_bare(cut)
        if limited:
            return False
        return self._was_quoted(cut) or (source.author == "model" and self._was_parsed_or_repeated(cut))

    def _was_quoted(self, cut: Shortening) -> bool:
        """Whether a model wrote just this part since, so that code may only have taken it out of that reply."""
        run, since, until = cut.excerpt.runs[0], cut.source.value.node, cut.within.value.node
        words = run.source.words
        kept, more = words[run.start : run.end], words[max(run.start - SLACK, 0) : run.end + SLACK]
        end = (until.end_ns or until.start_ns) if cut.within.author == "code" else until.start_ns
        between = [call for call in self._flow.trace.calls if since.start_ns < call.start_ns < end][-_REPLIES:]
        replies = self._flow.search(prompt_texts(reply for call in between for reply in call.replies))
        return replies.contains(kept) and not replies.contains(more)

    def _was_parsed_or_repeated(self, cut: Shortening) -> bool:
        """An agent takes the action or answer out of its own reply; a reply may open with words from its prompt."""
        reply = next((v for v in (cut.source.value, *cut.source.copies) if isinstance(v.node, Call)), None)
        if reply is None or not isinstance(reply.node, Call):
            return False
        maker = cut.within.value.node
        owner = self._flow.trace.step_of(maker) if isinstance(maker, Call) else maker
        is_agent = isinstance(maker, Call) or (isinstance(maker, Step) and maker.role == "agent")
        if cut.excerpt.sign == "break" and is_agent and owner is reply.step:
            return True
        run, prompt = cut.excerpt.runs[0], self._flow.search(prompt_texts(reply.node.messages))
        return prompt.contains(run.source.words[run.start : run.end]) and not prompt.holds(run.source.words)

    def _shortfall(self, cut: Shortening, place: Place) -> Shortfall | None:
        source, excerpt = cut.source, cut.excerpt
        arrivals = self._flow.arrivals.get(source.words, [])
        own = [
            a
            for a in arrivals
            if a.place.consumer.name == place.consumer.name and place.hop in ("received", a.place.hop)
        ]
        if wholes := [arrival.place.order for arrival in own if arrival.run is None]:
            later = max(wholes) >= place.order or self._flow.haystack(place).holds(source.words.words)
            is_quiet = later or excerpt.sign == "break" or _is_overlap(cut)
            return None if is_quiet else self._described(cut, excerpt.cut, "had_whole")
        if place.is_unsure and isinstance(place.node, Call) and excerpt.runs[-1].until >= _length(cut.within) - SLACK:
            # The sender cut the prompt here, not the program.
            return None
        kept = _with_chunks(cut, own, arrivals)
        if kept is None or (kept != excerpt.cut and _is_one_unit(kept, source.words.text)):
            return None
        text, others = source.words.text, [self._flow.had_by(place.consumer.name, place.hop), *self._moved_to(cut)]
        rest = remainder(kept.lost(text), others, [text[start:end] for start, end in kept.ranges])
        if rest.share >= 0.9 or _is_chunked_alike(cut, self._flow.places, place):
            return None
        if rest.share > 0.2:
            return replace(self._described(cut, kept, "scattered"), lost=tuple(rest.missing))
        return self._described(cut, kept, self._how(cut, kept, place))

    def _how(self, cut: Shortening, kept: Cut, place: Place) -> PartHow:
        source, made_in = cut.source, cut.within.value
        keyed = made_in.author == "code" and made_in.key is not None and source.value.key is not None
        in_place = keyed and made_in.key == source.value.key and _is_bare(cut)
        if kept.kept == "middle" and source.author != "prompt" and not (in_place and kept == cut.excerpt.cut):
            return "scattered"
        if isinstance(place.node, Call):
            return "doubtful" if place.is_unsure else "cut"
        # Whole sentences under a new key, for code alone to read, may be a title or a label.
        for_code = keyed and not in_place and cut.excerpt.sign == "break" and not self._flow.first_prompt_in(place.node)
        return "doubtful" if for_code and ends_sentence(source.words.text, kept.ranges[0][1]) else "cut"

    def _moved_to(self, cut: Shortening) -> list[Haystack]:
        """The other keys that the same step wrote. A step that splits a text over them has lost nothing."""
        made_in = cut.within.value
        output = made_in.node.output
        if made_in.author != "code" or made_in.key is None or not isinstance(output, dict):
            return []
        texts = texts_of([value for key, value in output.items() if key != made_in.key])
        return [self._flow.search(text for text in texts if cut.excerpt.kept[:_SEAM] not in text)]

    def _described(self, cut: Shortening, kept: Cut, how: PartHow) -> Shortfall:
        source, text = cut.source, cut.source.words.text
        lost, whole = list[object](kept.lost(text)), text
        if source.author == "prompt" and kept.kept == "middle":
            # What stands before it there is that prompt's own wording.
            text, lost = text[kept.ranges[0][0] :], lost[1:]
            whole, kept = text, Cut("head", ((0, kept.chars),), kept.marked)
        elif kept.kept == "head" and (following := self._following(cut)):
            lost, whole = [*lost, *following], "\n\n".join([text, *map(as_text, following)])
        return Shortfall(
            value=source.value,
            path=source.path,
            produced=text,
            kept=cut.excerpt.kept if kept == cut.excerpt.cut else "".join(text[a:b] for a, b in kept.ranges),
            lost=tuple(lost),
            how=how,
            cut=kept,
            remnant=Remnant(cut.excerpt.kept, whole),
            made_in=cut.within.value,
            copies=source.copies,
        )

    def _following(self, cut: Shortening) -> list[object]:
        """What came after the text in the list or joined text that the cut went through, and went with it."""
        if cut.joined:
            outer, run = cut.joined
            after = outer.words.text.partition(cut.source.words.text)[2]
            return [after.strip()] if run.is_head and after.strip() else []
        series = self._flow.pieces.lists.holding(cut.source.words)
        if series is None or not (place := self._place_in(series.items, cut.source)):
            return []
        shown = Haystack([cut.within.words])
        items = [[self._flow.pieces.lexicon[t] for t in texts_of(item)] for item in series.items[place - 1 :]]
        longest = [max(texts, key=lambda words: len(words.words)) for texts in items if texts]
        if len(longest) < 3 or not shown.holds(longest[0].words) or shown.shows(longest[2]):
            return []
        return [words.text for words in longest[2:] if not shown.shows(words)]

    def _place_in(self, items: Sequence[object], piece: Piece) -> int | None:
        position = next((part for part in reversed(piece.path) if isinstance(part, int)), None)
        if isinstance(position, int) and position < len(items) and piece.words.text in texts_of(items[position]):
            return position
        return None


def _length(piece: Piece) -> int:
    return len(piece.words.words)


def _is_cut_of_a_prompt(cut: Shortening) -> bool:
    """Where a value was never recorded, an earlier prompt shows it, but not where in that prompt it starts and ends."""
    excerpt, text = cut.excerpt, cut.source.words.text
    if cut.source.value.tool:
        return excerpt.sign != "break"
    if cut.within.author == "code":
        return False
    if excerpt.cut.kept == "tail" or not excerpt.apart:
        return excerpt.cut.marked
    start, end = excerpt.cut.ranges[0]
    if end - start < 40 or not cut.source.words.text[end:].strip():
        return False
    if excerpt.cut.marked or Cut("head", ((0, end),)).sign(text) == "limit":
        return True
    starts = [start, *(label.end() for label in re.compile(r": |\n+").finditer(text, start, start + 80))]
    return not ends_sentence(text, end) and any(is_round(end - place) for place in starts if end - place >= 40)


def _is_bare(cut: Shortening) -> bool:
    """Whether the part stands alone, with no other words around it."""
    return cut.excerpt.runs[0].at == 0 and cut.excerpt.runs[-1].until == _length(cut.within)


def _is_one_unit(kept: Cut, text: str) -> bool:
    """Whether chunks add up to a unit, as a list's items do without the line that announces them."""
    return len(kept.ranges) == 1 and is_unit(text, *kept.ranges[0])


def _is_overlap(cut: Shortening) -> bool:
    """Whether the end of one chunk opens the next, and goes on into text that nothing else has."""
    last = cut.excerpt.runs[-1]
    is_followed_by_news = last.until < _length(cut.within) - SLACK and all(r.at < last.until for r in cut.within.runs)
    return cut.excerpt.cut.kept == "tail" and last.at == 0 and not cut.excerpt.cut.marked and is_followed_by_news


def _with_chunks(cut: Shortening, own: Sequence[Arrival], arrivals: Sequence[Arrival]) -> Cut | None:
    """The part, with the others that this consumer got or that other consumers got instead. None if that is all."""
    runs, words = cut.excerpt.runs, cut.source.words
    longest = max(runs, key=lambda run: run.end - run.start)
    centre = (longest.start + longest.end) // 2
    copies = {a.place for a in arrivals if a.run is None or a.run.start <= centre < a.run.end}
    ranges = [(a.run.start, a.run.end) for a in (*own, *(a for a in arrivals if a.place not in copies)) if a.run]
    before, total = gaps(((run.start, run.end) for run in runs), len(words.words)), len(words.words)
    left = gaps([*ranges, *((run.start, run.end) for run in runs)], total)
    if sum(end - start for start, end in before) - sum(end - start for start, end in left) <= SLACK:
        return cut.excerpt.cut
    left = [(start, end) for start, end in left if end - start > (_SEAM if start and end < total else SLACK)]
    if not left:
        return None
    spans = gaps(left, total)
    kept = tuple((_in_text(words, start), _in_text(words, end)) for start, end in spans)
    shapes = {(True, False, 1): "head", (False, True, 1): "tail", (True, True, 2): "ends"}
    shape = shapes.get((spans[0][0] == 0, spans[-1][1] == total, len(spans)))
    return replace(
        cut.excerpt.cut, ranges=kept, kept=cut.excerpt.cut.kept if shape == cut.excerpt.cut.kept else "middle"
    )


def _in_text(words: Words, position: int) -> int:
    if position in (0, len(words.words)):
        return position and len(words.text)
    return words.in_text(words.in_plain(position))


def _is_chunked_alike(cut: Shortening, places: Sequence[Place], place: Place) -> bool:
    """The chunks of a text that repeats itself look alike, and can only be counted."""
    run, words = cut.excerpt.runs[0], cut.source.words.words
    if words.count(words[run.start : (run.start + run.end) // 2 + 1]) <= 2:
        return False
    alike = sum(other.consumer.name == place.consumer.name and other.hop == place.hop for other in places)
    return alike > 1 and (alike + 1) * (run.end - run.start + _SEAM) >= len(words)
