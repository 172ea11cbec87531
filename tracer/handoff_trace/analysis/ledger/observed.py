"""Gaps that watched code showed: a cut, a key that was asked for in vain, a placeholder left unfilled."""

import ast
import re
from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from handoff_trace.analysis.ledger.flow import PHRASE, REPORT, Flow
from handoff_trace.analysis.ledger.gaps import Gap, Route, absence
from handoff_trace.analysis.ledger.handoffs import Handoffs
from handoff_trace.analysis.ledger.values import PROMPT_ONLY, Output, Place, Text, longest_text, role_in, texts_of
from handoff_trace.analysis.match.cuts import TELLING, find_cut, gaps
from handoff_trace.analysis.match.excerpts import find_excerpt_in
from handoff_trace.analysis.match.index import SLACK
from handoff_trace.analysis.match.shown import remainder
from handoff_trace.analysis.match.units import is_unit
from handoff_trace.analysis.match.words import Haystack, Words
from handoff_trace.model.findings import Limit, Remnant, Write
from handoff_trace.model.ledger import Range
from handoff_trace.model.payloads import Path, as_text, fingerprint, is_conversation, is_message, parts, size
from handoff_trace.model.trace import Call, Node, Observation, Step, Tool
from handoff_trace.spans.keys import CUTS
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

# A text is looked for by this many characters of its words.
_PROBE = 60
# The step that ran a line is looked for among this many that began before it.
_RECENT = 64
# A hash, an id, an address or a time stamp: short, or of one piece.
_TOKEN = re.compile(r"\s*(?:[!-~]{1,160}|[ -~]{1,28})\s*")


@dataclass(eq=False)
class Observed(Gap):
    observation: Observation
    # The span that its outcome reached first.
    node: Node

    @cached_property
    def at(self) -> Node | None:
        """The step or tool in which the line ran."""
        trace, time = self.flow.trace, self.observation.time_ns
        around = [n for n in (self.node, *trace.ancestors(self.node)) if isinstance(n, Step | Tool)]
        last = bisect_right(trace.nodes, time, key=lambda node: node.start_ns)
        recent = [n for n in reversed(trace.nodes[max(last - _RECENT, 0) : last]) if isinstance(n, Step | Tool)]
        running = (n for n in (*around[:1], *recent, *around) if n.start_ns <= time <= (n.end_ns or time))
        named = {n.name.rpartition(".")[2]: n for n in reversed((*around, *recent))}
        # A function's step spans only its model calls, so its helpers may run before or after that.
        calling = (named[name] for name in self.observation.callers if name in named)
        innermost = max(filter(None, (next(running, None), next(calling, None))), key=_start, default=None)
        return named.get(self.observation.function) or innermost

    def placed(self, route: Route) -> Route:
        return replace(route, basis="observed", observation=self.observation, source=self.observation.source)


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
        stretches = [self.whole[start:end] for start, end in gaps(self.ranges, len(self.whole))]
        return list(map(_joined, stretches)) if self.is_text else [item for part in stretches for item in part]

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
        wholes = [self.whole] if isinstance(self.whole, str) else self.lost_texts[:_RECENT]
        known = [text for whole in wholes for text in self.flow.origins.made_of(whole)]
        made = [text for text in known if text.author not in PROMPT_ONLY or text.output.tool]
        lost = self.flow.search(self.lost_texts)
        ends = (text for text in made if text.words.text == self.whole or lost.shows(text.words))
        # A step may have been given several replies as one text.
        earlier = (text for text in ends if text.output.time_ns <= self.observation.time_ns)
        return sorted(earlier, key=lambda text: text.author == "given")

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
        kept = [self.whole[start:end] for start, end in self.ranges]
        whole = _joined(self.whole) if self.is_text else self.whole
        seen: Payload = "".join(map(_joined, kept)) if self.is_text else [item for part in kept for item in part]
        lost = self.lost_texts if is_conversation(self.whole) else self.lost
        fields = {"produced": whole, "seen_chars": size(seen), "lost": lost}
        if self.place is None:
            return self.placed(absence(self.flow, Write(self.output.producer, whole), None, self.at, seen, **fields))
        outputs, path = self._held_in
        route = self.handoffs.route(outputs, path, self.place, self.at, **fields)
        handoff, remnants = route.handoff, (Remnant(_joined(kept[0]), whole),) if self.is_text else ()
        if self.is_text and self.origins and self.origins[0].words.text == whole:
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
        """`messages[:1]` took the instructions to put before new messages, and a model has had the old ones."""
        call = self.place.node if self.place and self.ranges == [(0, 1)] and is_conversation(self.whole) else None
        is_instructions = isinstance(call, Call) and len(call.messages) > 1 and role_in(self.whole[0]) == "system"
        return is_instructions and all(map(self.flow.was_prompted, self.flow.telling(self._unanswered)))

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
        replies = (reply for call in self.flow.calls_between(0, tool.start_ns, _RECENT) for reply in call.replies)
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
    def is_page(self) -> bool:
        """Both ends are given and the start is worked out, as in `text[start : start + size]`."""
        return self._bounds.upper is not None and not isinstance(self._bounds.lower, ast.Constant | None)

    @property
    def was_overwritten(self) -> bool:
        return self.observation.operation == "overwrite" and bool(self.flow.telling(self.lost))

    @property
    def keeps_the_oldest(self) -> bool:
        """A conversation goes on after its first few messages, and the latest that was cut is in no prompt.

        A bound that is worked out may be the place to which a user went back.
        """
        call, upper, count = self.place and self.place.node, self._bounds.upper, self.ranges[0][1]
        is_fixed = isinstance(upper, ast.Constant | ast.Attribute) or getattr(upper, "id", "").isupper()
        if not (is_fixed and self.ranges == [(0, self.observation.limit)] and is_conversation(self.whole)):
            return False
        latest = self.flow.telling(self.lost[-1:])
        goes_on = isinstance(call, Call) and len(call.messages) > count
        return goes_on and bool(latest) and not any(map(self.flow.was_prompted, latest))

    @property
    def is_stripped(self) -> bool:
        """With no limit in play, a label, a fence or one item was taken off, or a title or a block was taken out."""
        if self.observation.limit is not None:
            return False
        is_plain = all(isinstance(each, str) for each in self.lost)
        if is_plain and all(len(self.flow.words(text).words) < TELLING for text in self.lost_texts):
            return True
        if not isinstance(self.whole, str):
            return len(self.whole) - sum(end - start for start, end in self.ranges) == 1
        is_header = self.ranges[-1][1] == len(self.whole) > 4 * self.ranges[-1][0]
        if self.observation.operation == "split" and (is_header or len(self.whole) < REPORT) and not self.origins:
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
        return self._holds_the_rest(self.flow.had_by(self.place), own)

    @cached_property
    def _later_with_the_rest(self) -> list[Place]:
        if self.place is None or not self.lost_texts:
            return []
        end = self.flow.words(self.lost_texts[-1]).words[-_PROBE:]
        holder = self.flow.had_by(self.place).holder(end)
        arrivals = self.flow.arrivals.get(holder, ()) if holder else ()
        later = (each for each in arrivals if each.place.hop == "prompted" and each.place.order > self.place.order)
        return [each.place for each in later if end in each.within.words.words]

    @property
    def rest_came_before(self) -> bool:
        """And does not come again."""
        return self.rest_came_too and bool(self.lost_texts) and not self._later_with_the_rest

    @property
    def rest_went_to_another_job(self) -> bool:
        """Only to prompts that open with other words, as where one function asks a model for several things."""
        openings = {_opening(each) for each in self._later_with_the_rest}
        return self.rest_came_too and self.place is not None and _opening(self.place) not in openings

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
        had = self.flow.prompted if is_chat and not keeps_one else self.flow.had_by(self.place)
        shown = (
            had.shows(self.flow.words(text)) for text in self.flow.telling(self._unanswered if is_chat else self.lost)
        )
        return all(shown) if is_chat else bool(self._own_replies) or any(shown)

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
        return [t.words for t in self.origins if t.author == "model" and t.output.step and t.output.step.name == name]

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


@dataclass(eq=False)
class Unsent(Observed):
    """Code went without a value, by a wrong key or an unfilled placeholder. `texts` then reached no prompt."""

    place: Place | None

    @cached_property
    def route(self) -> Route:
        output = self.texts[0].output if self.texts else None
        write = output.write if output else Write(None, self.lost[0] if self.lost else self.observation.kept)
        key = output.key if output else None
        return self.placed(absence(self.flow, write, self.place, self.at, key=key, lost=self.lost))

    @cached_property
    def lost(self) -> list[str]:
        return [text.words.text for text in self.texts]

    @property
    def marks(self) -> Sequence[Hashable]:
        return ((self.observation.source, self.observation.key, *self.texts),)

    @property
    def lost_a_reply(self) -> bool:
        return any(text.author == "model" for text in self.texts)

    @cached_property
    def texts(self) -> list[Text]:
        raise NotImplementedError

    def _goes_no_further(self, text: Text, since: int) -> bool:
        """It is in no prompt from that time on, and no code of another step read it."""
        own, output = text.words.text, text.output
        if text.inner or not self.flow.telling(own) or output.time_ns > self.observation.time_ns:
            return False
        places = (each.place for each in self.flow.arrivals.get(text.words, ()))
        if any(place.hop == "prompted" and (place.node.end_ns or since) >= since for place in places):
            return False
        is_here = self.place is not None and self.flow.haystack(self.place).shows(text.words)
        return not is_here and not self.flow.is_the_answer(own)


class MissingKey(Unsent):
    @cached_property
    def texts(self) -> list[Text]:
        inside = (
            text for whole in self.flow.telling(self.observation.whole) for text in self.flow.origins.made_of(whole)
        )
        made = [text for text in dict.fromkeys(inside) if text.author in ("model", "tool")]
        if not made and self._parsed_from:
            return self._parsed_from
        unsent = [text for text in made if self._goes_no_further(text, self.observation.time_ns)]
        if self.place and any(self.flow.haystack(self.place).shows(text.words) for text in made):
            # The step found what it needs there, and other steps have had the rest.
            unsent = [text for text in unsent if not self.flow.was_prompted(text.words.text)]
        return sorted(unsent or self._unprompted_state, key=lambda t: (t.author != "model", -t.output.time_ns))

    @cached_property
    def lost(self) -> list[str]:
        """Of a record that no span holds, it is the body, if the prompt has a label from it and no more."""
        body, others = longest_text(self.observation.whole), texts_of(self.observation.whole)
        if self.texts and self.texts is self._parsed_from:
            return [body]
        if self.texts or self.place is None or not self._is_unnamed or self.flow.origins.made_of(body):
            return [text.words.text for text in self.texts]
        shown = [len(text) for text in others if self.flow.haystack(self.place).holds(self.flow.words(text).words)]
        return [body] if TELLING <= max(shown, default=0) < REPORT and not self.flow.was_prompted(body) else []

    @cached_property
    def _parsed_from(self) -> list[Text]:
        """The latest reply of which the mapping's longest text is a part, where an empty text took its place.

        If the key may be an optional one, that part must be a section which no model got.
        """
        body = longest_text(self.observation.whole)
        if self.observation.kept != "" or not self.flow.telling(body) or self.place is None:
            return []
        if self.flow.haystack(self.place).shows(self.flow.words(body)):
            return []
        if not self._is_unnamed and (len(body) < REPORT or self.flow.was_prompted(body)):
            return []
        start = self.flow.words(body).words[:_PROBE]
        replies = (text for text in reversed(self.flow.origins.made) if text.author == "model")
        return list(islice((text for text in replies if start in text.words.words), 1))

    @cached_property
    def _unprompted_state(self) -> list[Text]:
        """If the mapping can never hold the key, its values of the empty default's type that this prompt lacks."""
        state, default = self.observation.whole, self.observation.kept
        if self.place is None or default not in ("", [], {}) or not (self._is_state or self._is_unnamed):
            return []
        alike = self.flow.telling([value for value in state.values() if type(value) is type(default)])
        known = dict.fromkeys(text for whole in alike for text in self.flow.origins.made_of(whole)[:1])
        # The fields of a tool's result are named by its server.
        known = {text: None for text in known if self._is_state or not text.output.tool}
        return [text for text in known if not self.flow.haystack(self.place).shows(text.words)]

    @property
    def _is_state(self) -> bool:
        return bool(self.observation.whole.keys() <= self.flow.channels)

    @property
    def _is_unnamed(self) -> bool:
        """No other line names the key, and no prompt asks a model for it."""
        key = self.flow.words(self.observation.key or "").words
        asked = (as_text(call.request) for call in self.flow.calls_between(0, self.observation.time_ns, _RECENT))
        is_asked = self.flow.prompted.holds(key) or any(f'"{self.observation.key}"' in each for each in asked)
        return self.observation.operation == "unnamed_key" and not is_asked

    @property
    def is_a_guess(self) -> bool:
        """The key is likely to be misspelt, though no value is known to have gone unsent."""
        is_used = self.observation.kept == "" and not self.is_a_test
        return is_used and not self.lost and not self.is_held_elsewhere and self._is_unnamed

    @property
    def is_no_channel(self) -> bool:
        """Nothing declares or writes the key, so the default is all that the step ever gets."""
        return bool(self._unprompted_state)

    @property
    def is_held_elsewhere(self) -> bool:
        return self.observation.key in self.flow.keys

    @property
    def is_a_test(self) -> bool:
        """The answer is a flag, a number or a setting that no prompt gets, or it only decides a branch."""
        default = self.observation.kept
        is_setting = (
            isinstance(default, str) and default and not self.flow.prompted.holds(self.flow.words(default).words)
        )
        is_tested = self.observation.code.lstrip().startswith(("if ", "elif ", "while ", "assert "))
        return is_tested or bool(is_setting) or isinstance(default, int | float)

    @property
    def is_in_a_message(self) -> bool:
        """In a message, or in the fields of its own reply, a step looks for optional keys as a matter of course."""
        own = self.at is None or all(text.output.step is self.at for text in self.texts if text.author == "model")
        return is_message(self.observation.whole) or (own and self.lost_a_reply and not self._feeds_the_prompt)

    @property
    def lost_a_body(self) -> bool:
        """The mapping's longest text reached no prompt, and an empty text was used in its place."""
        body = longest_text(self.observation.whole)
        is_unsent = body in self.lost and not self.flow.was_prompted(body)
        return is_unsent and len(body) >= REPORT and self.observation.kept == ""

    @property
    def _feeds_the_prompt(self) -> bool:
        return self.observation.kept == "" and self.place is not None and self.at is self.place.consumer


class Unfilled(Unsent):
    @cached_property
    def texts(self) -> list[Text]:
        """What the step holds under that name, or else the latest output that reached no prompt.

        A reply to the same template is not it, since the template was already unfilled without that.
        """
        if self.place and (meant := self._held_by_name(self.place)):
            return meant
        made = [text for text in self.flow.origins.texts.values() if text.author in ("model", "tool", "user")]
        line = self.observation.source
        made = [text for text in made if all(each.source != line for each in text.output.node.observations)]
        unsent = [t for t in made if self._goes_no_further(t, 0) and not self.flow.was_prompted(t.words.text)]
        unsent = [text for text in unsent if not self.flow.was_read(text.words.text, text.output.node)]
        latest = max(unsent, key=lambda text: text.output.time_ns, default=None)
        return [text for text in unsent if latest and text.output is latest.output]

    def _held_by_name(self, place: Place) -> list[Text]:
        name, given = re.findall(r"\w+", self.observation.key or "")[-1:], place.consumer.input
        named = [value for path, value in parts(given) if path and path[-1] in name] if isinstance(given, dict) else []
        known = filter(None, map(self.flow.origins.get, self.flow.telling(named)))
        return [text for text in known if not self.flow.haystack(place).shows(text.words)]

    @property
    def marks(self) -> Sequence[Hashable]:
        return ((self.observation.source, self.place and self.place.consumer.name),)


class Unused(Unsent):
    """A template has no place for an argument, or an f-string none for a variable that nothing else reads."""

    @cached_property
    def lost(self) -> list[str]:
        had = self.flow.had_by(self.place) if self.place else Haystack(())
        return [text for text in self.flow.telling(self.observation.whole) if not had.shows(self.flow.words(text))]

    @cached_property
    def texts(self) -> list[Text]:
        known = dict.fromkeys(text for whole in self.lost for text in self.flow.origins.made_of(whole))
        return [text for text in known if text.author in ("model", "tool", "user")]

    @property
    def is_a_value(self) -> bool:
        """As against a setting such as a date, or a tool's receipt."""
        if self.observation.operation == "unread_variable":
            # A function may take a parameter only because others that are called the same way need it.
            made = (text.words.text for text in self.texts if text.author != "user")
            return any(not self.flow.was_prompted(text) and not self.flow.is_the_answer(text) for text in made)
        return any(text.author != "tool" for text in self.texts) or any(len(text) >= REPORT for text in self.lost)

    @cached_property
    def route(self) -> Route:
        output = self.texts[0].output if self.texts else None
        write = output.write if output else Write(self.at.name if self.at else None, self.observation.whole)
        key = output.key if output else self.observation.key
        return self.placed(absence(self.flow, write, self.place, self.at, key=key, lost=self.lost))


_UNSENT = {
    **dict.fromkeys(("missing_key", "unnamed_key"), MissingKey),
    **dict.fromkeys(("placeholder", "missing_f"), Unfilled),
    **dict.fromkeys(("unused_argument", "unread_variable"), Unused),
}


class Watched:
    """All that watched code did in a trace."""

    def __init__(self, flow: Flow, handoffs: Handoffs) -> None:
        self._flow, self._handoffs = flow, handoffs
        self._seen = [(each, node) for node in flow.trace.nodes for each in node.observations]
        self._places = {place.node.id: place for place in flow.prompts} if self._seen else {}
        self.cuts = list(self._cuts())
        own = {cut.observation.source for cut in self.cuts if cut.place and cut.at is cut.place.consumer}
        for cut in self.cuts:
            cut.serves_own_step = cut.observation.source in own
        self._by_lost = {flow.words("\n".join(cut.lost_texts)): cut for cut in self.cuts}
        self._lost = Haystack(self._by_lost)

    def unsent(self) -> Iterator[Unsent]:
        for each, node in self._seen:
            if kind := _UNSENT.get(each.operation):
                yield kind(self._flow, each, node, self._places.get(node.id) or self._flow.next_prompt(node))

    def limits(self) -> list[Limit]:
        """Those that no value of this trace reached, each with the longest that came to it."""
        found: dict[tuple[str, str], Limit] = {}
        for each, node in sorted(self._seen, key=lambda pair: pair[0].length or 0):
            if each.operation == "limit" and each.limit is not None and each.length is not None:
                at = Observed(self._flow, each, node).at
                found[each.source, each.expression] = Limit(
                    source=each.source,
                    step=at.name if at else self._flow.trace.name_of(node),
                    expression=each.expression,
                    limit=each.limit,
                    longest=each.length,
                    unit=each.unit,
                )
        return [limit for limit in found.values() if limit.longest <= limit.limit]

    def that_lost(self, words: str) -> WatchedCut | None:
        """The cut that took away the start or the end of these words. A second cut may have trimmed to a word's end."""
        holder = (self._lost.holder(words[: 3 * _PROBE]) or self._lost.holder(words[-_PROBE:])) if self.cuts else None
        return self._by_lost[holder] if holder else None

    def _cuts(self) -> Iterator[WatchedCut]:
        """Stretches of one whole that one prompt holds, such as its head and its tail, are one cut."""
        wholes: dict[str, dict[Hashable, WatchedCut]] = {}
        for each, node in sorted(self._seen, key=lambda pair: pair[0].time_ns):
            if each.operation in CUTS and (ranges := _kept_ranges(each)):
                place = self._places.get(node.id) if isinstance(node, Call) else self._prompt_with(each, node)
                cut = WatchedCut(self._flow, each, node, self._handoffs, place, [])
                cuts = wholes.setdefault(fingerprint(each.whole), {})
                cuts.setdefault(place or each.source, cut).ranges += ranges
        for cuts in wholes.values():
            kept: dict[Hashable, set[Range]] = {}
            for cut in cuts.values():
                for owner in cut.owners:
                    kept.setdefault(owner, set()).update(cut.ranges)
            for cut in cuts.values():
                cut.ranges = gaps(gaps(cut.ranges, len(cut.whole)), len(cut.whole))
                cut.others = [kept[owner] for owner in cut.owners]
                yield self._where_it_lacks(cut)

    def _where_it_lacks(self, cut: WatchedCut) -> WatchedCut:
        """A step that had the whole text may be the first to get the part, and another step the one that lacks it."""
        if cut.place is None or cut.observation.limit is None or not isinstance(cut.whole, str):
            return cut
        flow, kept, first = self._flow, self._flow.words(as_text(cut.observation.kept)).words, cut.place
        if len(kept) < REPORT or not cut.rest_came_before:
            return cut
        start = bisect_right(flow.prompts, first.order, key=lambda place: place.order)
        others = (each for each in flow.prompts[start : start + _RECENT] if each.consumer.name != first.consumer.name)
        moved = (replace(cut, place=each) for each in others if flow.haystack(each).holds(kept))
        return next((each for each in moved if not each.rest_came_too), cut)

    def _prompt_with(self, cut: Observation, node: Node) -> Place | None:
        """Of the prompts after a cut that hold its kept part, the first that lacks the whole."""
        holders = self._holders(cut, node)
        arrivals = (each for words in holders for each in self._flow.arrivals.get(words, ()) if each.run is None)
        places = {each.place for each in arrivals if each.place.hop == "prompted" and each.place.current}
        later = sorted((place for place in places if place.node.start_ns >= cut.time_ns), key=lambda place: place.order)
        whole = self._flow.words(_joined(cut.whole)).words
        return next((p for p in later[:_RECENT] if not self._flow.haystack(p).holds(whole)), next(iter(later), None))

    def _holders(self, cut: Observation, node: Node) -> list[Words]:
        """The texts that hold a cut's kept part."""
        flow, longest = self._flow, longest_text(cut.kept)
        kept = cut.kept if isinstance(cut.kept, str) else " ".join(texts_of(cut.kept)[-_RECENT:])
        known = flow.origins.made_of(longest)[:1] if longest else []
        holders = [text.words for text in known if text.words.text == longest]
        holders += filter(
            None, map(flow.prompted.holder, (flow.words(kept).words[-_PROBE:], flow.words(longest).words))
        )
        if not holders and isinstance(node, Tool) and isinstance(node.output, str):
            # The tool changed the kept part before it returned that.
            holders += filter(None, [flow.prompted.holder(flow.words(node.output).words[-_PROBE:])])
        return holders


def was_watched(gap: Gap) -> bool:
    """Whether watched code cut something for the span that made this gap's value, or for the call that lacks it."""
    handoff = gap.route.handoff
    nodes = (gap.flow.trace.by_id.get(id or "") for id in (handoff.writes[0].span_id, handoff.call_id))
    return any(each.operation == "limit" and _kept_ranges(each) for node in nodes if node for each in node.observations)


def _opening(place: Place) -> str:
    """A prompt's instructions, or else its first words."""
    first = next((each for each in place.node.messages if each.text), None) if isinstance(place.node, Call) else None
    return "" if first is None else first.text if first.role == "system" else first.text[:TELLING]


def _start(node: Node) -> int:
    return node.start_ns


def _joined(value: Payload) -> str:
    return value if isinstance(value, str) else " ".join(texts_of(value))


def _kept_ranges(cut: Observation) -> list[Range]:
    """Which characters or items were kept. Empty where nothing was cut, or the trace does not hold both sides."""
    whole, kept = cut.whole, cut.kept
    if whole is UNRECORDED or is_unknown(whole) or is_unknown(kept) or not kept or whole == kept:
        return []
    if isinstance(whole, list):
        return _kept_items(
            whole, kept if isinstance(kept, list) and (kept not in whole or kept[0] in whole) else [kept]
        )
    return _kept_characters(whole, as_text(kept)) if isinstance(whole, str) else []


def _kept_items(whole: list[Payload], kept: list[Payload]) -> list[Range]:
    starts = (0, len(whole) - len(kept), *(n for n, item in enumerate(whole) if item == kept[0]))
    if runs := [(n, n + len(kept)) for n in starts if whole[n : n + len(kept)] == kept]:
        return runs[:1]
    # `del history[1:-10]` keeps both ends.
    head = next((n for n, (one, other) in enumerate(zip(whole, kept, strict=False)) if one != other), 0)
    tail = len(whole) - len(kept) + head
    return [(0, head), (tail, len(whole))] if head and whole[tail:] == kept[head:] else []


def _kept_characters(whole: str, kept: str) -> list[Range]:
    if (start := 0 if whole.startswith(kept) else whole.rfind(kept)) >= 0:
        return [(start, start + len(kept))]
    # `textwrap.shorten` also changes the spaces and adds a marker.
    excerpt = find_excerpt_in(Words(whole), Words(kept))
    found = find_cut(whole, kept) or (excerpt and excerpt.cut)
    return list(found.ranges) if found else []
