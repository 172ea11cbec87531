"""Texts and lists of which matching finds only a part at a place, and whether the rest got there some other way."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from handoff_trace.analysis.ledger.flow import REPORT, Flow
from handoff_trace.analysis.ledger.gaps import Gap, Route
from handoff_trace.analysis.ledger.handoffs import Handoffs
from handoff_trace.analysis.ledger.values import (
    PROMPT_ONLY,
    Arrival,
    Output,
    Place,
    Series,
    Taken,
    contents,
    input_read,
    longest_text,
    prompt_texts,
    texts_of,
)
from handoff_trace.analysis.match.cuts import TELLING, Cut, ends_sentence, gaps, telling_marker
from handoff_trace.analysis.match.index import SLACK
from handoff_trace.analysis.match.shown import Remainder, remainder
from handoff_trace.analysis.match.units import is_unit
from handoff_trace.analysis.match.words import Haystack
from handoff_trace.model.findings import Remnant
from handoff_trace.model.ledger import PHRASE, Range
from handoff_trace.model.payloads import as_text, has_unknown, is_conversation, parsed, size
from handoff_trace.model.trace import Call, Node, Step, Tool
from handoff_trace.spans.payload import Payload

# Between two chunks, this much may go unnoticed.
_CHUNK_GAP = 48
# So many replies or places nearby are searched.
_NEARBY = 8
_PLACEHOLDER = re.compile(r"\{\w+\}")
_AT_A_PLACEHOLDER = re.compile(rf"\A\W*{_PLACEHOLDER.pattern}|{_PLACEHOLDER.pattern}\W*\Z")


@dataclass(eq=False)
class Shortened(Gap):
    """A place got a part of something that `output` held whole."""

    handoffs: Handoffs
    place: Place
    output: Output
    # The output that first held just that part, if one did before the place.
    made_in: Output | None

    @property
    def cutter(self) -> Node | None:
        """An argument was cut by the code that called the step."""
        if self.made_in is None or self.made_in.author in PROMPT_ONLY:
            return self.place.consumer
        return self.made_in.node if self.made_in.author == "code" else self.flow.trace.step_of(self.made_in.node)

    @property
    def was_chosen(self) -> bool:
        """Whether the part is what a tool looked up, or a person's edit while the run was paused."""
        if self.made_in is None:
            return False
        since, maker = self.output.node.start_ns, self.made_in.node
        if isinstance(maker, Tool):
            return since < maker.start_ns
        paused = {step.name for step in self.flow.paused if since < (step.end_ns or 0) <= maker.start_ns}
        if self.made_in.author == "given":
            return bool(paused) or self.output.node.id not in self.flow.trace.by_id
        return self.made_in.author == "code" and maker.name in paused

    @property
    def may_lie_unread(self) -> bool:
        """It is a function's argument, or a new key of a state with unknown reads. A prompt shows if it is read."""
        step, is_new_key = self.place.node, self.made_in is not None and self.made_in.key != self.output.key
        return isinstance(step, Step) and (step.role == "function" or (self.place.is_unsure and is_new_key))


@dataclass(eq=False)
class TextPart(Shortened):
    taken: Taken

    @cached_property
    def route(self) -> Route:
        source, excerpt, kept = self.taken.source, self.taken.excerpt, self.kept or self.taken.excerpt.cut
        text, lost = source.words.text, kept.lost(source.words.text)
        if source.author == "prompt" and kept.kept == "middle":
            # What stands before it there is that prompt's own wording.
            text, lost = text[kept.ranges[0][0] :], lost[1:]
        return self.handoffs.route(
            (self.output, *source.copies),
            source.path,
            self.place,
            self.cutter,
            produced=text,
            seen_chars=kept.chars,
            lost=lost,
            remnants=(Remnant(excerpt.kept, text),),
        )

    @property
    def marks(self) -> Sequence[Hashable]:
        return (self.taken,)

    @property
    def is_limit(self) -> bool:
        return self.taken.excerpt.sign == "limit"

    @property
    def is_phrase(self) -> bool:
        excerpt = self.taken.excerpt
        return (excerpt.runs_on or excerpt.is_embedded) and excerpt.cut.chars < PHRASE

    @property
    def was_printed_by_model(self) -> bool:
        """The model's code prints what it likes. Only the framework adds a marker of its own."""
        cut, code = self.taken.excerpt.cut, self.output.code
        return code is not None and (not cut.marked or str(cut.chars) in code)

    @property
    def may_be_older(self) -> bool:
        """Both texts are new in one span, so the longer may as well have been built from the shorter."""
        is_built = self.taken.source.author in ("code", "given")
        return is_built and not self.is_limit and self.output.node is self.taken.within.output.node

    @property
    def is_shared_wording(self) -> bool:
        """It is a template that stops at a placeholder, or an earlier prompt that shares its template with this."""
        source, excerpt = self.taken.source, self.taken.excerpt
        if not self.is_limit and any(map(_AT_A_PLACEHOLDER.search, excerpt.cut.lost(source.words.text))):
            return True
        if source.author == "given" and source.runs and excerpt.cut.kept == "middle":
            return not self.is_limit
        if self._shares_a_piece or self._shares_instructions:
            return True
        if source.author != "prompt" or (source.output.tool and self.is_limit):
            return False
        if self.taken.within.author == "code" or excerpt.runs_on or excerpt.cut.kept == "tail":
            return not excerpt.cut.marked
        end = excerpt.cut.ranges[0][1]
        stops_short = Cut("head", ((0, end),), excerpt.cut.marked).sign(source.words.text) == "limit"
        return not stops_short or excerpt.cut.chars < 2 * TELLING

    @property
    def ends_at_seams(self) -> bool:
        """Code had joined the whole from its own wording and a variable, and the part begins and ends at such joins."""
        source = self.taken.source
        text, arrivals = source.words.text, self.flow.arrivals.get(source.words, ())
        wholes = [each for each in arrivals if each.run is None] if source.author in ("user", "given", "prompt") else []
        seams = [seam for each in wholes[:_NEARBY] for seam in _seams_of(text, each)]
        are_seams = bool(seams) and all(any(_is_beside(text, edge, seam) for seam in seams) for edge in self._edges)
        return are_seams and not telling_marker(self.taken.within.words.text)

    @property
    def _shares_instructions(self) -> bool:
        """Both texts are system messages that code passed as arguments, and one has a preamble of the other."""
        texts = {self.taken.source.words.text, self.taken.within.words.text}
        is_argument = self.taken.source.author in ("user", "given")
        return is_argument and not self.is_limit and texts <= self.flow.trace.system_texts

    @property
    def _shares_a_piece(self) -> bool:
        """Code joined two steps' arguments, and one paragraph is in both, as a chunk is in two searches' hits."""
        source, within = self.taken.source, self.taken.within
        others = len(within.words.text) - self.taken.excerpt.cut.chars
        return source.author == within.author == "given" and self._is_whole_lines and others >= REPORT

    @property
    def _is_whole_lines(self) -> bool:
        text = self.taken.source.words.text
        return not self.is_limit and all("\n" in text[edge - 2 : edge + 2] for edge in self._edges)

    @property
    def may_be_assembled(self) -> bool:
        """The whole is a prompt, or an argument that no step made, so code may have joined it from this part and more.

        The part is its end, or whole sentences. Dots may follow those, since `f"{notes[:500]}..."` adds them anyway.
        """
        source, step = self.taken.source, self.output.node
        is_argument = source.author in ("user", "given") and isinstance(step, Step) and not step.state
        if not is_argument and (source.author != "prompt" or source.output.tool):
            return False
        if self.taken.excerpt.cut.kept == "tail" and not self.is_limit:
            return True
        is_between = all(ends_sentence(source.words.text, edge) for edge in self._edges)
        return is_between and not telling_marker(self.taken.within.words.text)

    @property
    def _edges(self) -> list[int]:
        """Where the part begins and ends inside the whole."""
        total = len(self.taken.source.words.text)
        return [edge for span in self.taken.excerpt.cut.ranges for edge in span if 0 < edge < total]

    @property
    def is_bare(self) -> bool:
        """The part stands alone, with no other words around it."""
        runs = self.taken.excerpt.runs
        return runs[0].at == 0 and runs[-1].until == len(self.taken.within.words.words)

    @property
    def is_passage(self) -> bool:
        is_middle = self.taken.excerpt.cut.kept == "middle" and self.taken.source.author != "prompt"
        return is_middle and not self.is_limit and not self.is_bare

    @property
    def is_in_partial_prompt(self) -> bool:
        """We record every message of a request whole. Other senders may have cut or hidden some."""
        return self.place.hop == "prompted" and self.place.is_unsure and not self.place.node.is_ours

    @property
    def was_quoted(self) -> bool:
        """A model wrote just this part since, so code may only have taken it out of that reply."""
        run, within = self.taken.excerpt.runs[0], self.taken.within
        words = run.source.words
        kept, more = words[run.start : run.end], words[max(run.start - SLACK, 0) : run.end + SLACK]
        between = self.flow.calls_between(self.output.node.start_ns, within.output.time_ns, _NEARBY)
        replies = self.flow.search(prompt_texts(reply for call in between for reply in call.replies))
        return replies.contains(kept) and not replies.contains(more)

    @cached_property
    def reply(self) -> Output | None:
        source = self.taken.source
        replies = (each for each in (source.output, *source.copies) if isinstance(each.node, Call))
        return next(replies, None) if source.author == "model" else None

    @property
    def was_parsed(self) -> bool:
        """An agent took the action or the answer out of its own reply."""
        maker = self.taken.within.output.node
        owner = self.flow.trace.step_of(maker) if isinstance(maker, Call) else maker
        is_agent = isinstance(maker, Call) or (isinstance(maker, Step) and maker.role == "agent")
        return self.reply is not None and is_agent and owner is self.reply.step

    @property
    def repeats_its_prompt(self) -> bool:
        """The reply opens with words from its prompt, and it is those that were used again."""
        if not (self.reply and isinstance(self.reply.node, Call)):
            return False
        run, prompt = self.taken.excerpt.runs[0], self.flow.search(prompt_texts(self.reply.node.messages))
        return prompt.contains(run.source.words[run.start : run.end]) and not prompt.holds(run.source.words)

    @cached_property
    def wholes(self) -> list[int]:
        """The places at which this consumer got all of it."""
        arrivals = self.flow.arrivals.get(self.taken.source.words, [])
        return [each.place.order for each in arrivals if each.run is None and self._is_own(each.place)]

    @property
    def comes_whole_too(self) -> bool:
        words = self.taken.source.words.words
        return bool(self.wholes) and (
            max(self.wholes) >= self.place.order or self.flow.haystack(self.place).holds(words)
        )

    @property
    def is_reminder(self) -> bool:
        """Whole words of it come again, or the end of one chunk opens the next and goes on into new text."""
        excerpt, within = self.taken.excerpt, self.taken.within
        last = excerpt.runs[-1]
        goes_on = last.until < len(within.words.words) - SLACK and all(run.at < last.until for run in within.runs)
        return not self.is_limit or (excerpt.cut.kept == "tail" and last.at == 0 and not excerpt.cut.marked and goes_on)

    @property
    def was_cut_by_sender(self) -> bool:
        at_the_end = self.taken.excerpt.runs[-1].until >= len(self.taken.within.words.words) - SLACK
        return self.is_in_partial_prompt and at_the_end

    @cached_property
    def kept(self) -> Cut | None:
        """The part, with the others that this consumer got or that others got instead. None if that is all of it."""
        cut, words = self.taken.excerpt.cut, self.taken.source.words
        if (left := self._left_by_all_parts) is None:
            return cut
        total = len(words.words)
        left = [(start, end) for start, end in left if end - start > (_CHUNK_GAP if start and end < total else SLACK)]
        spans = gaps(left, total)
        ranges = tuple((words.place(start), words.place(end)) for start, end in spans)
        if not left or (len(ranges) == 1 and is_unit(words.text, *ranges[0])):
            return None
        shapes = {(True, False, 1): "head", (False, True, 1): "tail", (True, True, 2): "ends"}
        shape = shapes.get((spans[0][0] == 0, spans[-1][1] == total, len(spans)))
        return replace(cut, ranges=ranges, kept=cut.kept if shape == cut.kept else "middle")

    @property
    def _left_by_all_parts(self) -> list[Range] | None:
        """None if the other parts add next to nothing to this one."""
        runs, words = self.taken.excerpt.runs, self.taken.source.words
        arrivals, total = self.flow.arrivals.get(words, []), len(words.words)
        longest = max(runs, key=lambda run: run.end - run.start)
        centre = (longest.start + longest.end) // 2
        copies = {a.place for a in arrivals if a.run is None or a.run.start <= centre < a.run.end}
        more = [a.run for a in arrivals if a.run and (a.place not in copies or self._is_own(a.place))]
        before, left = (gaps(((run.start, run.end) for run in each), total) for each in (runs, (*runs, *more)))
        return left if sum(b - a for a, b in before) - sum(b - a for a, b in left) > SLACK else None

    @cached_property
    def rest(self) -> Remainder:
        """What of the rest the consumer got in another layout, or the cutting step wrote under its other keys."""
        made_in, text, kept = (
            self.taken.within.output,
            self.taken.source.words.text,
            self.kept or self.taken.excerpt.cut,
        )
        written = made_in.node.output if made_in.author == "code" and made_in.key is not None else None
        others = texts_of([v for key, v in written.items() if key != made_in.key]) if isinstance(written, dict) else []
        moved = self.flow.search(other for other in others if self.taken.excerpt.kept[:_CHUNK_GAP] not in other)
        return remainder(kept.lost(text), [self.flow.had_by(self.place), moved], [text[a:b] for a, b in kept.ranges])

    @property
    def is_chunked_alike(self) -> bool:
        """The chunks of a text that repeats itself look alike, and can only be counted."""
        run, words = self.taken.excerpt.runs[0], self.taken.source.words.words
        if words.count(words[run.start : (run.start + run.end) // 2 + 1]) <= 2:
            return False
        alike = sum(other.hop == self.place.hop and self._is_own(other) for other in self.flow.places)
        return alike > 1 and (alike + 1) * (run.end - run.start + _CHUNK_GAP) >= len(words)

    @property
    def replaces_the_whole(self) -> bool:
        made_in = self.taken.within.output
        return made_in.author == "code" and made_in.key is not None and made_in.key == self.output.key and self.is_bare

    @property
    def is_scattered(self) -> bool:
        """Stretches from here and there arrived, as a search or a reader of pages would choose."""
        if self.taken.excerpt.cut.marked and self.taken.excerpt.cut.kept != "middle":
            return False
        is_middle = self.kept is not None and self.kept.kept == "middle" and self.taken.source.author != "prompt"
        return self.rest.share > 0.2 or (
            is_middle and not (self.replaces_the_whole and self.kept == self.taken.excerpt.cut)
        )

    @property
    def may_be_a_title(self) -> bool:
        """Whole sentences under a new key, for code alone to read."""
        made_in, end = self.taken.within.output, self.taken.excerpt.cut.ranges[0][1]
        is_keyed = made_in.author == "code" and None not in (made_in.key, self.output.key)
        is_for_code = self.place.hop == "received" and not self.flow.first_prompt_in(self.place.node)
        is_new = is_keyed and not self.replaces_the_whole and not self.is_limit
        return is_new and is_for_code and ends_sentence(self.taken.source.words.text, end)

    def _is_own(self, other: Place) -> bool:
        return other.consumer.name == self.place.consumer.name and self.place.hop in ("received", other.hop)


@dataclass(eq=False)
class ListPart(Shortened):
    """Only a list's first or last items arrived."""

    whole: Series
    kept: list[Payload]
    # The words by which each item is known, and the shorter list, where a span holds one.
    names: Sequence[str]
    copy: Series | None = None

    @cached_property
    def route(self) -> Route:
        edge = longest_text(self.kept[-1 if self.is_head else 0])
        rest = "\n".join(longest_text(item) or as_text(item) for item in self.lost)
        return self.handoffs.route(
            (self.output,),
            self.whole.path,
            self.place,
            self.cutter,
            produced=self.whole.items,
            seen_chars=size(self.kept),
            lost=self.lost,
            remnants=(Remnant(edge, f"{edge}\n{rest}" if self.is_head else f"{rest}\n{edge}"),) if edge else (),
        )

    @property
    def marks(self) -> Sequence[Hashable]:
        return (self.copy,) if self.copy else ()

    @cached_property
    def is_head(self) -> bool:
        return self.whole.items[: len(self.kept)] == self.kept

    @cached_property
    def lost(self) -> list[Payload]:
        """Where the cut went through an item, the first of these is the rest of that."""
        if not self.is_head:
            return self.whole.items[: -len(self.kept)]
        following, *others = self.whole.items[len(self.kept) :]
        return [self.begun or following, *others]

    @cached_property
    def begun(self) -> str | None:
        words = self.flow.words(longest_text(self.whole.items[len(self.kept)]))
        runs = (arrival.run for arrival in self.flow.arrivals.get(words, ()) if arrival.place is self.place)
        end = max((run.end for run in runs if run and run.is_head and run.end > TELLING), default=None)
        return None if end is None else words.text[words.place(end) :]

    @property
    def is_pick(self) -> bool:
        """One item in a prompt is a choice, unless a model asked for all of them or the list there breaks off."""
        if any(text.words.text.count("[") > text.words.text.count("]") for text in self.place.fresh):
            return False
        is_wanted = self.output.requested and len({type(item) for item in self.whole.items}) == 1
        return len(self.kept) == 1 and self.place.hop == "prompted" and not is_wanted and not self.begun

    @property
    def is_a_setting(self) -> bool:
        depth = len(self.whole.path) if self.output.author in ("user", "given") else 0
        is_a_record = len(set(map(type, self.whole.items))) > 1
        return depth > 1 or (depth == 1 and (is_a_record or not self.flow.telling(self.whole.items)))

    @property
    def is_popped(self) -> bool:
        return not self.is_head and len(self.lost) == 1

    @property
    def shows_the_last(self) -> bool:
        """The last item that seems lost is there in part, or by another of its fields."""
        shared = set(texts_of(self.lost[0])) if len(self.lost) > 1 else set()
        own = [self.flow.words(text) for text in self.flow.telling(self.lost[-1]) if text not in shared]
        arrivals = (each for words in own for each in self.flow.arrivals.get(words, ()) if each.place is self.place)
        return not self.copy and any(each.run is None or each.run.end - each.run.start > 30 for each in arrivals)

    @property
    def rest_was_used(self) -> bool:
        count = len(self.kept)
        shown, lost = (
            (self.names[:count], self.names[count:]) if self.is_head else (self.names[-count:], self.names[:-count])
        )
        sample = [name for name in (*lost[:: len(lost) // 16 + 1], lost[-1]) if name not in shown]
        for others in self._elsewhere(shown):
            if not (sample := [name for name in sample if not others.holds(name)]):
                return True
        return False

    @property
    def may_be_filtered(self) -> bool:
        """A test of each item would keep just these: a flag or label that only they have, or a threshold."""
        items, kept, lost = self.whole.items, self.kept, self.lost
        if all(type(item) in (int, float) for item in items):
            counting = len({b - a for a, b in pairwise(items)}) == 1
            return not counting and (max(lost) < min(kept) or min(lost) > max(kept))
        if self.begun or not all(isinstance(item, dict) for item in items):
            return False
        shared = [(name, value) for name, value in kept[0].items() if all(item.get(name) == value for item in kept)]
        return len(kept) > 1 and any(all(item.get(name) != value for item in lost) for name, value in shared)

    def _elsewhere(self, shown: Sequence[str]) -> Iterator[Haystack]:
        """Where the other items may have been put to use."""
        flow, place = self.flow, self.place
        yield flow.had_by(place)
        yield from self._used_by_the_cutter(shown[0])
        reach = _NEARBY + 4 * len(self.names) // len(shown)
        for near in flow.places[max(place.order - reach, 0) : place.order + reach]:
            if near is not place and near.node.start_ns >= self.output.node.start_ns:
                other = flow.haystack(near)
                if not other.holds(shown[0]) or not other.holds(shown[-1]) or _chose(near, place):
                    yield other

    def _used_by_the_cutter(self, shown: str) -> Iterator[Haystack]:
        flow, consumer = self.flow, self.place.consumer
        cutter = self.made_in.node if self.made_in and self.made_in.author == "code" else consumer
        inside = flow.trace.work_in(cutter)
        used = [node.input for node in inside if isinstance(node, Tool) and node.start_ns > self.output.node.start_ns]
        if cutter is not consumer:
            yield flow.search(prompt_texts(m for node in inside if isinstance(node, Call) for m in node.messages))
            used += cutter.output.values() if isinstance(cutter.output, dict) else ()
        yield from (other for value in used if not (other := flow.search(texts_of(value, numbers=True))).holds(shown))


def text_parts(flow: Flow, handoffs: Handoffs) -> Iterator[Gap]:
    """A cut that reached a prompt in an earlier turn was told there."""
    seen = set[Hashable]()
    for place in flow.places:
        for cut in (cut for text in place.fresh for cut in text.cuts):
            same = cut.source, cut.excerpt.cut.ranges
            again = (same, place.hop, place.consumer.name) if place.current else same
            if place.current and seen.isdisjoint((same, again)):
                yield TextPart(flow, handoffs, place, cut.source.output, cut.within.output, cut)
            seen.add(again)


def list_parts(flow: Flow, handoffs: Handoffs) -> Iterator[Gap]:
    lists, seen = _Lists(flow, handoffs), set[Hashable]()
    for place in flow.places if flow.origins.lists else ():
        for gap in lists.at(place):
            if (gap.whole, place.consumer.name) not in seen and place.current:
                yield gap
            seen.add((gap.whole, place.consumer.name))


class _Lists:
    def __init__(self, flow: Flow, handoffs: Handoffs) -> None:
        self._flow, self._handoffs = flow, handoffs
        self._names: dict[Series, list[str]] = {}

    def at(self, place: Place) -> Iterator[ListPart]:
        if not isinstance(place.node, Step):
            yield from self._in_prompt(place)
        # An input that was recorded once the step had ended shows what the step itself took out of it.
        elif not place.node.input_is_late:
            for series in self._in_input(place):
                yield from self._copied(series, place)

    def _in_prompt(self, place: Place) -> Iterator[ListPart]:
        shown = [
            w for text in place.fresh for w in (text.words, *text.inner, *(r.source for r in text.runs if r.is_whole))
        ]
        known, complete = {words.words for words in shown}, set[str]()
        every = filter(None, map(self._flow.origins.holding.get, shown))
        # A later step's argument may share some items with this prompt, but was not there to be cut.
        holders = (s for s in every if s.output.author != "given" or s.output.node.start_ns <= place.node.start_ns)
        candidates = dict.fromkeys([*self._in_input(place), *holders])
        # A shorter list that is all there explains itself.
        for series in sorted(candidates, key=lambda each: len(each.items)):
            names = self._names_of(series)
            count = len(names) if known.issuperset(names) else self._count(names, place)
            keep = slice(count) if count > 0 else slice(count, None)
            if names and count == len(names):
                yield from self._copied(series, place)
            elif count and not complete.issuperset(names[keep]) and sum(map(len, names[keep])) >= 10:
                made_in = self._written_in(names[keep][0], series, place)
                yield ListPart(
                    self._flow, self._handoffs, place, series.output, made_in, series, series.items[keep], names
                )
            complete.update(names[keep] if count else ())

    def _copied(self, series: Series, place: Place) -> Iterator[ListPart]:
        if whole := series.parent:
            names = self._names_of(whole) or [self._flow.words(as_text(item)).words for item in whole.items]
            yield ListPart(
                self._flow, self._handoffs, place, whole.output, series.output, whole, series.items, names, series
            )

    def _in_input(self, place: Place) -> list[Series]:
        given = input_read(place.consumer) if isinstance(place.consumer, Step) else None
        values, lists = given.values() if isinstance(given, dict) else [given], self._flow.origins.lists
        found = (part for value in values if not is_conversation(value) for _, part in contents(value))
        return [lists[id(part)][1] for part in found if isinstance(part, list) and id(part) in lists]

    def _count(self, names: list[str], place: Place) -> int:
        """How many items are in the prompt, if they are the first ones; negative for the last ones; else 0."""
        holds = self._flow.haystack(place).holds
        present = list(map(holds, names)) if holds(names[0]) or holds(names[-1]) else [False]
        count = sum(present)
        return count if all(present[:count]) else -count if all(present[-count:]) else 0

    def _written_in(self, name: str, series: Series, place: Place) -> Output | None:
        """The output in which code first wrote the items out, if that was before the prompt."""
        origins = self._flow.origins
        outer = (origins.texts[run.source] for text in place.fresh for run in text.runs if run.is_whole)
        built = (t for t in (*place.fresh, *outer) if t.author in ("code", "given") and t.words.words != name)
        later = [t.output for t in built if name in t.words.words and origins.holding.get(t.words) is not series]
        return min(later, key=lambda output: output.node.start_ns, default=None)

    def _names_of(self, series: Series) -> list[str]:
        """The words that each item is known by: its longest text that no other item has. Empty if one has none."""
        if series not in self._names:
            texts = (map(_fixed_part, texts_of([item], numbers=True)) for item in series.items)
            found = [{self._flow.words(text).words for text in each} for each in texts]
            counts = Counter(words for item in found for words in item)
            own = ([words for words in sorted(item) if counts[words] == 1 or len(item) == 1] for item in found)
            names = [max(each, key=len, default="") for each in own]
            self._names[series] = names if all(names) and not has_unknown(series.items) else []
        return self._names[series]


def _seams_of(text: str, arrival: Arrival) -> list[int]:
    """Where the program's wording starts or ends in the message that holds the text, as places in the text."""
    call, message = arrival.place.node, arrival.within.words.text
    stretches = call.wording_in(message) if isinstance(call, Call) and (start := message.find(text)) >= 0 else ()
    return [place - start for stretch in stretches for place in stretch]


def _is_beside(text: str, one: int, other: int) -> bool:
    return abs(one - other) < SLACK and not any(map(str.isalnum, text[max(min(one, other), 0) : max(one, other)]))


def _fixed_part(text: str) -> str:
    """A template is filled on its way to a prompt, so it is known by its longest stretch without a placeholder."""
    return max(_PLACEHOLDER.split(text), key=len) if "{" in text else text


def _chose(near: Place, place: Place) -> bool:
    """Whether a model that was shown the items just before answered with a choice among them."""
    if not isinstance(near.node, Call) or near.order > place.order:
        return False
    reply = near.node.reply
    return len(reply) <= PHRASE or parsed(reply) is not reply
