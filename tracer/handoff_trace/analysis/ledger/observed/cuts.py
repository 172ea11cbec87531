"""Code kept a part of a text or a list: what it lost, and the evidence on whether that mattered."""

import ast
import math
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise

from handoff_trace.analysis.ledger.flow import REPORT
from handoff_trace.analysis.ledger.gaps import Route, absence
from handoff_trace.analysis.ledger.handoffs import Handoffs
from handoff_trace.analysis.ledger.observed.observation import PROBE, RECENT, Observed
from handoff_trace.analysis.ledger.values import (
    PROMPT_ONLY,
    Output,
    Place,
    Text,
    carries_on,
    longest_text,
    role_in,
    texts_of,
)
from handoff_trace.analysis.match.cuts import TELLING, gaps
from handoff_trace.analysis.match.index import SLACK
from handoff_trace.analysis.match.shown import remainder
from handoff_trace.analysis.match.units import is_prefix, is_unit
from handoff_trace.analysis.match.words import Haystack, Words
from handoff_trace.model.findings import Remnant, Write
from handoff_trace.model.ledger import PHRASE, Range
from handoff_trace.model.payloads import Path, fingerprint, is_conversation, parts, size
from handoff_trace.model.trace import Call, Step, Tool
from handoff_trace.spans.payload import Payload

# A hash, an id, an address or a time stamp: short, or of one piece.
_TOKEN = re.compile(
    r"\s*(?:[!-~]{1,160}|[ -~]{1,28}|(?=(?:\D*+\d){8})[ -`]{1,48}|(?=.*:\d\d:\d\d)[ -~]{1,64}|https?://\S+)\s*"
)
# A file's front matter, or a mail's headers.
_FIELDS = re.compile(r"[-+\s]*+(?:[\w-]++:[^\n]{0,100}+\s++){2,}[-+\s]*+")


@dataclass(eq=False)
class WatchedCut(Observed):
    """Code kept `ranges` of a text's characters or of a list's items."""

    handoffs: Handoffs
    # The first prompt that holds the kept part.
    place: Place | None
    ranges: list[Range]
    # What was kept of the same whole in the same function, or for the same consumer.
    others: Sequence[set[Range]] = ()
    # At other times this line cuts for the prompts of the step that runs it.
    serves_own_step: bool = False

    @property
    def whole(self) -> Payload:
        return self.observation.whole

    @property
    def owners(self) -> tuple[Hashable, ...]:
        consumer = (("step", self.place.consumer.name),) if self.place else ()
        return (("function", self.observation.function), *consumer)

    @cached_property
    def lost(self) -> list[Payload]:
        stretches = [self.whole[start:end] for start, end in self.unpaged or gaps(self.ranges, len(self.whole))]
        return list(map(joined, stretches)) if self.is_text else [item for part in stretches for item in part]

    @cached_property
    def is_text(self) -> bool:
        """A list of single words is a text that was split to count them."""
        return isinstance(self.whole, str) or (
            all(isinstance(item, str) and len(item.split()) <= 1 for item in self.whole) and self._holder is not None
        )

    @cached_property
    def lost_texts(self) -> list[str]:
        return [text for text in texts_of(self.lost, numbers=True) if self.flow.words(text).words]

    @cached_property
    def origins(self) -> list[Text]:
        """The recorded texts that lost something here, the one that lost most first."""
        if self._holder:
            return [self._holder]
        wholes = [self.whole] if isinstance(self.whole, str) else self.lost_texts[:RECENT]
        known = [text for whole in wholes for text in self.flow.origins.made_of(whole)]
        made = [text for text in known if text.author not in PROMPT_ONLY or text.output.tool]
        lost = self.flow.search(self.lost_texts)
        ends = (text for text in made if text.words.text == self.whole or lost.shows(text.words))
        # A step may have been given several replies as one text.
        earlier = (text for text in ends if text.output.time_ns <= self.observation.time_ns)
        last = ("given", "user") if self.is_pick else ("given",)
        return sorted(earlier, key=lambda text: text.author in last)

    @cached_property
    def output(self) -> Output:
        """Where nothing recorded the whole, it is the product of the tool or function that held it."""
        if self.origins:
            return self.origins[0].output
        at, node = self.at, self.at or self.node
        if is_conversation(self.whole):
            return Output(self.whole, "user", node)
        if at and (isinstance(at, Tool) or self.place is None or at is not self.place.consumer):
            return Output(self.whole, "code", node, at, tool=at.name if isinstance(at, Tool) else None)
        # A helper has returned by then. A function that is still running has no result.
        function, running = self.observation.function, {each.name for each in (node, *self.flow.trace.ancestors(node))}
        is_helper = function.isidentifier() and function not in running
        return Output(self.whole, "code", node, tool=function if is_helper else None)

    @cached_property
    def route(self) -> Route:
        ranges = gaps(self.unpaged, len(self.whole)) if self.unpaged else self.ranges
        kept = [self.whole[start:end] for start, end in ranges]
        whole = joined(self.whole) if self.is_text else self.whole
        seen: Payload = "".join(map(joined, kept)) if self.is_text else [item for part in kept for item in part]
        lost = self.lost_texts if is_conversation(self.whole) else self.lost
        fields = {"produced": whole, "seen_chars": size(seen), "lost": lost}
        if self.place is None:
            return self.placed(absence(self.flow, Write(self.output.producer, whole), None, self.at, seen, **fields))
        outputs, path = self._held_in
        route = self.handoffs.route(outputs, path, self.place, self.at, **fields)
        handoff, remnants = route.handoff, (Remnant(joined(kept[0]), whole),) if self.is_text else ()
        if self.is_text and self.origins and self.origins[0].words.text == whole and not self.unpaged:
            return self.placed(replace(route, remnants=remnants))
        # The whole was joined from several values, so its own two sides make the clearer diff.
        write = Write(route.producer, whole, handoff.writes[0].span_id)
        own = f"{self.place.node.id}:{self.observation.time_ns}:cut"
        handoff = replace(handoff, id=own, writes=(write,), seen=seen, prompted=seen, call_id=self.place.node.id)
        return self.placed(replace(route, handoff=replace(handoff, inferred=True), remnants=remnants, place=None))

    @property
    def _held_in(self) -> tuple[Sequence[Output], Path]:
        """The outputs that held the whole, and where it is in the first."""
        path, copies = (self.origins[0].path, self.origins[0].copies) if self.origins else ((), [])
        if is_conversation(self.whole):
            return (replace(self.output, key=None), *copies), ()
        if not self.is_text:
            path = path[: max((n for n, part in enumerate(path) if isinstance(part, int)), default=len(path))]
        return (self.output, *copies), path

    @property
    def marks(self) -> Sequence[Hashable]:
        consumer = self.place and self.place.consumer.name
        return ((consumer, self.observation.source, fingerprint(self.lost)),)

    def lost_as_much_as(self, route: Route) -> bool:
        own, other = (sum(map(len, texts_of(list(lost), numbers=True))) for lost in (self.lost, route.lost))
        return other <= own + SLACK and own - other <= TELLING + own // 5

    @property
    def is_token(self) -> bool:
        return isinstance(self.whole, str) and bool(_TOKEN.fullmatch(self.whole))

    @property
    def is_pick(self) -> bool:
        """One item was taken by its index."""
        return self.observation.operation == "limit" and self.observation.key is not None

    @property
    def is_fresh_start(self) -> bool:
        """`messages[:1]` took the instructions to put before new messages, and the step has had the old ones."""
        call = self.place.node if self.place and self.ranges == [(0, 1)] and is_conversation(self.whole) else None
        is_instructions = isinstance(call, Call) and len(call.messages) > 1 and role_in(self.whole[0]) == "system"
        return is_instructions and all(self._had.shows(self.flow.words(t)) for t in self.flow.telling(self._unanswered))

    @property
    def keeps_one(self) -> bool:
        """Of a list that is no conversation, as `results[-1]` and `results[-1:]` do."""
        is_list = not self.is_text and not is_conversation(self.whole)
        return self.is_pick or (is_list and sum(end - start for start, end in self.ranges) == 1)

    @property
    def was_asked_for(self) -> bool:
        """The limit is an argument that a model gave the tool."""
        if not isinstance(tool := self.at, Tool) or self.observation.limit is None:
            return False
        replies = (reply for call in self.flow.calls_between(0, tool.start_ns, RECENT) for reply in call.replies)
        asked = [call for reply in replies for call in reply.tool_calls if call.id == tool.call_id]
        given = [call.arguments for call in asked if call.name == tool.name and isinstance(call.arguments, dict)]
        return any(self.observation.limit in arguments.values() for arguments in given[-1:])

    @property
    def left_the_others(self) -> bool:
        """The other items are separate replies or results that no model got, and no ranking chose this one."""
        made = [
            text for text in self.origins if text.author in ("model", "tool") and self.flow.telling(text.words.text)
        ]
        kept = self.flow.origins.made_of(longest_text(self.observation.kept))
        are_separate = {text.output for text in made}.isdisjoint(text.output for text in kept)
        is_unseen = not any(self.flow.was_prompted(t.words.text) or self.flow.is_the_answer(t.words.text) for t in made)
        return bool(made) and are_separate and is_unseen and not self.observation.ranked

    @property
    def came_another_way(self) -> bool:
        """A list's items exist without the cut, so another step's prompt may hold one for reasons of its own."""
        is_anothers = self.place is not None and self.at is not None and self.at.name != self.place.consumer.name
        return self.serves_own_step and is_anothers and not self.is_text

    @property
    def is_top_k(self) -> bool:
        """Code ranked the list, or holds records in the order of a score. What a tool gave a model is no such list."""
        if self.observation.ranked:
            return True
        records = self.whole if self.ranges[0][0] == 0 and not self.is_text else []
        fields = [{path: part for path, part in parts(record) if type(part) is float} for record in records]
        scores = ([each.get(path, math.nan) for each in fields] for path in (fields[0] if fields else ()))
        return any(map(_is_ranking, scores)) and not any(text.output.requested for text in self.origins)

    @property
    def is_page(self) -> bool:
        """Both ends are given and the start is worked out, as in `text[start : start + size]`."""
        return self._bounds.upper is not None and not isinstance(self._bounds.lower, ast.Constant | None)

    @cached_property
    def unpaged(self) -> list[Range]:
        """What evenly spaced pages from the start leave out. It is told once, at the first of them."""
        pages = sorted(self.others[-1]) if self.is_page and self.ranges[0][0] == 0 else []
        strides = {later[0] - earlier[0] for earlier, later in pairwise(pages)}
        is_series = len(strides) == len(self.ranges) == 1 and self.ranges[0] == pages[0]
        left = gaps(set().union(*self.others), len(self.whole)) if is_series and not isinstance(self.at, Tool) else []
        texts = {(start, end): self.flow.telling(self.whole[start:end]) for start, end in left}
        return [stretch for stretch in left if not all(map(self.flow.was_prompted, texts[stretch]))]

    @property
    def skips_between_pages(self) -> bool:
        """A number is taken off each page's end. Any other page that is narrower than its step may be a sample."""
        end = self._bounds.upper
        is_less = isinstance(end, ast.BinOp) and isinstance(end.op, ast.Sub) and isinstance(end.right, ast.Constant)
        return is_less and len(self.unpaged) > 1

    @property
    def is_unaccounted(self) -> bool:
        return bool(self.unpaged)

    @property
    def was_overwritten(self) -> bool:
        return self.observation.operation == "overwrite" and bool(self.flow.telling(self.lost))

    @property
    def keeps_the_oldest(self) -> bool:
        """A prompt has a conversation's first few messages, and the latest that was cut is in none of its step's.

        A bound that is worked out may be the place to which a user went back.
        """
        call, upper, count = self.place and self.place.node, self._bounds.upper, self.ranges[0][1]
        is_fixed = isinstance(upper, ast.Constant | ast.Attribute) or getattr(upper, "id", "").isupper()
        if not (is_fixed and self.ranges == [(0, self.observation.limit)] and is_conversation(self.whole)):
            return False
        latest = self.flow.telling(self.lost[-1:])
        goes_on = isinstance(call, Call) and (len(call.messages) > count or role_in(self.whole[-1]) == "user")
        return goes_on and bool(latest) and not any(self._had.shows(self.flow.words(text)) for text in latest)

    @property
    def is_stripped(self) -> bool:
        """With no limit in play, a label, a fence or one item was taken off, or a title or a block was taken out."""
        if self.observation.limit is not None:
            return False
        is_plain = all(isinstance(each, str) for each in self.lost)
        if is_plain and all(len(self.flow.words(text).words) < TELLING for text in self.lost_texts):
            return True
        if is_plain and self._lost_a_header:
            return True
        if not isinstance(self.whole, str):
            return len(self.whole) - sum(end - start for start, end in self.ranges) == 1
        if self.observation.operation == "split" and len(self.whole) < REPORT and not self.origins:
            return True
        return self._is_unit and not (self.observation.operation == "split" and self._is_anothers_section)

    @property
    def was_parsed(self) -> bool:
        """The step that asked a model, or the code around it, took the answer out of the reply."""
        total = size(self.whole) or 0
        replies = [t for t in self.origins[:1] if t.author == "model" and 2 * len(t.words.text) > total]
        if not replies or not (self._is_unit or (self.observation.operation == "split" and not self._is_an_opening)):
            return False
        asker = replies[0].output.step
        if self.at is None or asker is None or self.at.name == asker.name:
            return True
        is_consumer = self.place is not None and self.at is self.place.consumer
        return not is_consumer and any(self.at is outer for outer in self.flow.trace.ancestors(asker))

    @property
    def ended_a_loop(self) -> bool:
        """Its prompts list all the items. The first names one kept item once more, and none does so for a lost one."""
        seen = self.observation
        if self.place is None or self.is_text or not seen.looped or seen.limit is None or seen.ranked:
            return False
        items = [self.flow.words(longest_text(item)).words for item in self.whole[:RECENT]]
        if min(map(len, items)) < TELLING:
            return False
        own = (each for each in self.flow.prompts if each.consumer.name == self.place.consumer.name)
        places = islice((each for each in own if each.order >= self.place.order), RECENT)
        first, *later = (_named_again(items, self.flow.haystack(each)) for each in places)
        return len(first) == 1 and all(any(a <= n < b for a, b in self.ranges) for n in first.union(*later))

    @property
    def rest_is_here(self) -> bool:
        return self.place is not None and self._holds_the_rest(self.flow.haystack(self.place))

    @property
    def rest_is_in_other_chunks(self) -> bool:
        others = set().union(*self.others)
        apart = [(a, b) for a, b in others if not any(start <= (a + b) // 2 < end for start, end in self.ranges)]
        return bool(apart) and not gaps([*self.ranges, *apart], len(self.whole))

    @cached_property
    def rest_came_too(self) -> bool:
        """In another prompt of this consumer's, or as its own reply."""
        if self.place is None:
            return False
        own = Haystack(self._own_replies if is_conversation(self.whole) else ())
        return self._holds_the_rest(self._had, own)

    @cached_property
    def _later_with_the_rest(self) -> list[Place]:
        if self.place is None or not self.lost_texts:
            return []
        end = self.flow.words(self.lost_texts[-1]).words[-PROBE:]
        holder = self._had.holder(end)
        arrivals = self.flow.arrivals.get(holder, ()) if holder else ()
        later = (each for each in arrivals if each.place.hop == "prompted" and each.place.order > self.place.order)
        return [each.place for each in later if end in each.within.words.words]

    @property
    def rest_came_before(self) -> bool:
        """And does not come again."""
        return self.rest_came_too and bool(self.lost_texts) and not self._later_with_the_rest

    @property
    def rest_went_to_another_job(self) -> bool:
        """Only to other kinds of prompt, as where one function asks a model for several things."""
        place, later = self.place, self._later_with_the_rest
        return self.rest_came_too and place is not None and not any(_is_same_job(place, each) for each in later)

    @property
    def is_remainder(self) -> bool:
        """With no limit in play, items were skipped that a model has had."""
        is_skipped = self.observation.limit is None and not self.is_text and self.observation.operation == "limit"
        return is_skipped and all(map(self.flow.was_prompted, self.lost_texts))

    @property
    def is_window(self) -> bool:
        """The latest messages were kept, and the model was sent the others, wrote them or answered them."""
        if self.is_text or self.ranges[-1][1] < len(self.whole) or self.place is None:
            return False
        # One message is no history, so then it is not enough that another step had the others.
        is_chat, keeps_one = is_conversation(self.whole), len(self.whole) - self.ranges[0][0] == 1
        had = self.flow.prompted if is_chat and not keeps_one else self._had
        lost = map(self.flow.words, self.flow.telling(self._unanswered if is_chat else self.lost))
        if is_chat:
            return all(map(had.shows, lost))
        here = self.flow.haystack(self.place)
        return bool(self._own_replies) or any(had.shows(text) and not here.shows(text) for text in lost)

    @property
    def took_instructions(self) -> bool:
        """The conversation opens with a system message, and the prompt has none."""
        call = self.place and self.place.node
        had = is_conversation(self.whole) and role_in(self.whole[0]) == "system"
        return had and isinstance(call, Call) and all(message.role != "system" for message in call.messages)

    @property
    def has_no_memory(self) -> bool:
        """A step that speaks in a conversation gets its last message alone, and so never what it has said."""
        is_last = is_conversation(self.whole) and self.ranges == [(len(self.whole) - 1, len(self.whole))]
        return is_last and bool(self._own_replies) and not any(map(self._had.shows, self._own_replies))

    @property
    def _had(self) -> Haystack:
        """What the consumer prompted with. An agent that another line starts afresh knows nothing of this job."""
        if self.place is None:
            return Haystack(())
        consumer, call = self.place.consumer, self.place.node
        is_agent = isinstance(consumer, Step) and consumer.role == "agent"
        is_afresh = is_agent and isinstance(call, Call) and all(each.role != "assistant" for each in call.messages)
        return self.flow.had_by(self.place, call.source if is_afresh else self._own_line)

    @property
    def _own_line(self) -> str | None:
        """A function may hold several conversations, each from a line of its own."""
        consumer = self.place and self.place.consumer
        is_plain = isinstance(consumer, Step) and consumer.role == "function" and is_conversation(self.whole)
        return self.place.node.source if self.place and is_plain else None

    @cached_property
    def _bounds(self) -> ast.Slice:
        """As they are written. Both are None for a cut that is no slice."""
        with suppress(SyntaxError, ValueError):
            match ast.parse(self.observation.expression, mode="eval").body:
                case ast.Subscript(slice=ast.Slice() as bounds):
                    return bounds
        return ast.Slice()

    @property
    def _unanswered(self) -> list[Payload]:
        """The lost messages that no answer follows. An answer does not show that instructions or a result were sent."""
        roles = list(map(role_in, self.whole))
        answered = max((n for n, role in enumerate(roles) if role == "assistant"), default=-1)
        lost = (n for start, end in gaps(self.ranges, len(roles)) for n in range(start, end))
        return [self.whole[n] for n in lost if n > answered or roles[n] in ("system", "tool")]

    @property
    def _own_replies(self) -> list[Words]:
        """Those among the lost texts that the consumer's model wrote."""
        name = self.place and self.place.consumer.name
        replies = (t for t in self.origins if t.author == "model" and self._own_line in (None, t.output.node.source))
        return [t.words for t in replies if t.output.step and t.output.step.name == name]

    @property
    def _lost_a_header(self) -> bool:
        """Such as a log's time and host, a table's head, a mail's fields, or a short opening that a marker set off."""
        if len(self.ranges) > 1 or self.ranges[0][1] < len(self.whole):
            return False
        lost, is_split = "\n".join(self.lost), self.observation.operation == "split"
        if is_split and not self.origins and (4 * len(lost) < len(self.whole) or _FIELDS.fullmatch(lost)):
            return True
        is_data = not self.origins if not self.is_text else all(text.author != "model" for text in self.origins)
        return is_data and is_prefix(lost)

    @property
    def _is_an_opening(self) -> bool:
        """A text's first sentence, line or paragraph was kept, and is more than a label."""
        is_blank = not (self.observation.key or "").strip(" \r\n.")
        return is_blank and self.ranges[0][0] == 0 and self.ranges[0][1] >= PHRASE

    @cached_property
    def _holder(self) -> Text | None:
        """The text of which the list is the words, lines or sentences."""
        if isinstance(self.whole, str) or not all(isinstance(item, str) for item in self.whole):
            return None
        words = self.flow.words(" ".join(self.whole)).words
        return next(
            (text for text in self.flow.origins.made_of(" ".join(self.whole)) if text.words.words == words), None
        )

    @property
    def _is_unit(self) -> bool:
        return isinstance(self.whole, str) and len(self.ranges) == 1 and is_unit(self.whole, *self.ranges[0])

    @property
    def _is_anothers_section(self) -> bool:
        """Most of another step's value went, and not only a wrapper around it."""
        is_known = any(text.output.step is not self.at for text in self.origins)
        is_wrapped = self.observation.key is not None and self.observation.key.strip()[:1] in ("<", "`")
        return is_known and not is_wrapped and 4 * sum(map(len, self.lost_texts)) > len(self.whole)

    def _holds_the_rest(self, *haystacks: Haystack) -> bool:
        if isinstance(self.whole, str) and haystacks[0].holds(self.flow.words(self.whole).words):
            return True
        kept = texts_of([self.whole[start:end] for start, end in self.ranges])
        rest = remainder(self.lost_texts, haystacks, kept)
        if rest.found or rest.missing:
            return rest.share >= 0.9
        # Too short to be looked for by its sentences, or all of them are in the kept part too.
        return not self.is_text and all(haystacks[0].holds(self.flow.words(text).words) for text in self.lost_texts)


def _named_again(items: list[str], prompt: Haystack) -> set[int]:
    """Which items the prompt has more often than the others, where it has them all."""
    counts = [sum(text.words.count(item) for text in prompt.texts) for item in items]
    return {place for place, count in enumerate(counts) if count > min(counts) > 0}


def _is_ranking(numbers: list[float]) -> bool:
    """Scores that fall, or distances that rise. A time stamp is far larger, and three may be in order by chance."""
    steps = list(pairwise(numbers))
    is_ordered = all(a > b for a, b in steps) or all(a < b for a, b in steps)
    return is_ordered and len(numbers) > 3 and abs(numbers[0]) <= 100


def _is_same_job(place: Place, later: Place) -> bool:
    """The later prompt comes from the same line and opens alike, or goes on with the conversation."""
    is_alike = _opening(place) == _opening(later) and place.node.source == later.node.source
    return is_alike or carries_on(later.node, place.node)


def _opening(place: Place) -> str:
    """A prompt's instructions, or else its first words."""
    first = next((each for each in place.node.messages if each.text), None) if isinstance(place.node, Call) else None
    return "" if first is None else first.text if first.role == "system" else first.text[:TELLING]


def joined(value: Payload) -> str:
    return value if isinstance(value, str) else " ".join(texts_of(value))
