"""Values that no model got: requests, instructions, what a step read, and whatever else is unaccounted for."""

import json
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

from handoff_trace.analysis.ledger.flow import REPORT, Flow, final
from handoff_trace.analysis.ledger.gaps import Found, Gap, Route, absence
from handoff_trace.analysis.ledger.tools import is_forced
from handoff_trace.analysis.ledger.values import (
    PROMPT_ONLY,
    Output,
    Place,
    Text,
    carries_on,
    media_in,
    role_in,
    texts_of,
    unseen,
)
from handoff_trace.analysis.match.cuts import TELLING, gaps, telling_marker
from handoff_trace.analysis.match.index import SLACK, Run
from handoff_trace.analysis.match.shown import remainder
from handoff_trace.analysis.match.units import ends_unit, is_listing, without_farewell
from handoff_trace.model.findings import Write
from handoff_trace.model.ledger import PHRASE, Fate
from handoff_trace.model.payloads import Path, is_conversation, is_message, parsed, parts
from handoff_trace.model.repeats import Walked
from handoff_trace.model.reply_json import opens_json
from handoff_trace.model.trace import Call, Message, Node, Step, Tool
from handoff_trace.spans.payload import Payload, is_unknown

# What is said to be lost of a request whose image, sound or file is in no prompt.
MEDIA = "[media of the request]"
_STOCK_PHRASE = 50
_BLANKS = {"system": "None", "user": ""}
# What Python and JavaScript print for an object that has no text of its own.
_OBJECT = re.compile(r"<(?:[\w.<>]+ object|function|bound method)\b[^\n]{0,200}? at 0x[0-9a-fA-F]{6,}>+|\[object \w+\]")
# What a JavaScript template prints for a missing property, on a line of its own or after a label.
_UNDEFINED = re.compile(r"(?m)(?:^|(?<=\w: ))undefined$")
_ASKS_FOR_A_PART = re.compile(r"\b(?:head|tail|cut|sed|grep|rg) +-|\| *head\b")


@dataclass(eq=False)
class Request(Found):
    """What a user or a calling agent asked. A graph's own code may be all that reads it; an agent has only a model."""

    is_an_agents_task: bool
    # The graph or agent that was given it, and the first call in that.
    step: Node
    first: Node

    @property
    def gave_way_to_a_summary(self) -> bool:
        """The conversation that the step returns lacks it, and opens with the reply of a model that lacked it too."""
        output, summary = self.step.output, self.first.reply if isinstance(self.first, Call) else ""
        chats = [
            value for value in (output.values() if isinstance(output, dict) else [output]) if is_conversation(value)
        ]
        is_opening = any(summary in text != summary for chat in chats for text in texts_of(chat[:2]))
        return bool(self.flow.telling(summary)) and is_opening and not self.flow.shows(output, self.route.lost[0])

    @property
    def marks(self) -> Sequence[Hashable]:
        return tuple(self.route.lost)


@dataclass(eq=False)
class Instructions(Found):
    @property
    def marks(self) -> Sequence[Hashable]:
        return tuple(self.route.lost)


@dataclass(eq=False)
class Blank(Found):
    """A message was sent with nothing in the place of its text."""


@dataclass(eq=False)
class Unprinted(Found):
    """A message has an object's name in the place of its content, as after a forgotten `await`."""

    name: str


@dataclass(eq=False)
class Marked(Found):
    """A marker such as "[truncated]", or JSON that breaks off, tells of a cut where nothing was recording."""

    marker: str | None

    @property
    def marks(self) -> Sequence[Hashable]:
        """Each result is cut by itself. Any other marked text may be carried from one prompt to the next."""
        own = ("marked", self.route.produced)
        return (own,) if self.route.noun == "result" else (own, ("marked", self.route.producer, self.route.consumer))


@dataclass(eq=False)
class Unprompted(Gap):
    """These texts of one output are not in the prompt at `place`."""

    output: Output
    texts: list[Text]
    place: Place | None

    @cached_property
    def route(self) -> Route:
        output, lost = self.output, [text.words.text for text in self.texts]
        noun = "result" if output.tool else "output"
        field = self.texts[0].path[:1] if output.key is None else ()
        is_one_field = all(text.path[:1] == field for text in self.texts) and all(isinstance(p, str) for p in field)
        named: dict[str, Any] = {"key": output.key, "path": field if is_one_field else (), "noun": noun}
        return absence(self.flow, output.write, self.place, self.at, lost=lost, **named)

    @property
    def at(self) -> Node | None:
        return self.place.consumer if self.place else self.output.step

    @property
    def marks(self) -> Sequence[Hashable]:
        return self.texts[:1]


class ReadAndLeft(Unprompted):
    """A step read them, and prompted without them."""

    @property
    def are_messages_passed_over(self) -> bool:
        """Another step added them to a conversation for a model, which got only the ones after them."""
        if not is_conversation(self.output.payload) or self.place is None:
            return False
        shown, last = self.flow.haystack(self.place), self.flow.telling(self.output.payload)[-1]
        return shown.holds(self.flow.words(last).words) and not any(
            self.flow.was_prompted(t.words.text) for t in self.texts
        )


class Unaccounted(Unprompted):
    """They are in no prompt and not in the answer, and no code is seen to have acted on them."""

    @property
    def at(self) -> Node | None:
        return self.parent or self.output.step

    @cached_property
    def parent(self) -> Node | None:
        return self.flow.trace.work_around(self.output.step) if self.output.step else None

    @property
    def was_withheld(self) -> bool:
        """An agent ran as all the work of a tool that a model called, and the tool returned none of its output."""
        tool, step = self.parent, self.output.step
        if not (
            isinstance(tool, Tool) and isinstance(step, Step) and step.role == "agent" and tool.id in self.flow.requests
        ):
            return False
        is_alone = sum(isinstance(child, Step | Call) for child in self.flow.trace.work_in(tool)) == 1
        is_output = self.flow.shows(final(step.output), self.texts[0].words.text)
        # The report of one that ran in the background may still be on its way.
        is_over = (step.end_ns or 0) <= (tool.end_ns or 0) or self.flow.trace.root.status == "ok"
        is_known = tool.status in ("ok", "failed") and not is_unknown(tool.output) and not tool.unseen
        return is_alone and is_output and is_over and is_known

    @property
    def lost_a_join(self) -> bool:
        """It ran beside another branch, and the step that followed both got only the other's output."""
        step, place = self.output.step, self.place
        if (
            step is None
            or place is None
            or self.parent is None
            or not self.flow.shows(step.output, self.texts[0].words.text)
        ):
            return False
        fresh = (self.flow.origins.texts[run.source] for text in place.fresh for run in text.runs if run.is_whole)
        others = (text.output.step for text in (*place.fresh, *fresh) if text.author == self.texts[0].author)
        # An agent that runs beside its guardrail, and goes on with its own replies, joins nothing.
        follows = place.consumer.parent_id == step.parent_id and not _ran_beside(step, place.consumer)
        return follows and any(other and _ran_beside(step, other) for other in others)


@dataclass(eq=False)
class Leftover(Gap):
    """Some of a reply or a result reached a prompt, and these sentences of it reached none."""

    text: Text
    place: Place
    sentences: list[str]
    is_unaccounted = True

    @cached_property
    def route(self) -> Route:
        output, own = self.text.output, self.text.words.text
        seen = reduce(lambda text, sentence: text.replace(sentence, "", 1), self.sentences, own)
        fields: dict[str, Any] = {"key": output.key, "path": self.text.path, "seen_chars": len(seen)}
        fields |= {"noun": "result" if output.tool else "output", "lost": self.sentences}
        return absence(self.flow, replace(output.write, value=own), self.place, self.place.consumer, seen, **fields)


def _ran_beside(step: Node, other: Node) -> bool:
    overlap = other.start_ns < (step.end_ns or 0) and step.start_ns < (other.end_ns or 0)
    return overlap and other.parent_id == step.parent_id and other.name != step.name


class Fates:
    """Where each text of the trace's own requests, results and replies ended."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self.outputs: dict[Output, list[Text]] = {}
        for text in flow.origins.made:
            if not text.inner:
                self.outputs.setdefault(text.output, []).append(text)
        self._fates: dict[Output, list[Fate]] = {}

    def of(self, output: Output) -> list[Fate]:
        """One for each of its texts."""
        if output not in self._fates:
            texts = self.outputs[output]
            seen = [self._seen(text) for text in texts]
            items = {_item(text) for text, fate in zip(texts, seen, strict=True) if self._was_used(text, fate)}
            lists = {item[:-1] for item in items if item}
            last = max((n for n, fate in enumerate(seen) if fate in ("prompted", "answered")), default=len(seen))
            self._fates[output] = [
                fate or self._unseen(text, items, lists, comes_after=n > last)
                for n, (text, fate) in enumerate(zip(texts, seen, strict=True))
            ]
        return self._fates[output]

    def unaccounted(self) -> Iterator[Unaccounted]:
        for output, texts in self.outputs.items():
            if lost := [text for text, fate in zip(texts, self.of(output), strict=True) if fate == "unaccounted"]:
                yield Unaccounted(self._flow, output, lost, self._next_place(output))

    def leftovers(self) -> Iterator[Gap]:
        """A part that code took with a pattern or a filter looks like no cut, so the rest is accounted for here."""
        flow = self._flow
        for text in () if flow.is_rebuilt else flow.origins.made:
            own, output = text.words.text, text.output
            is_for_a_model = text.author == "model" or (text.author == "tool" and output.requested)
            if not is_for_a_model or text.inner or len(own) < REPORT or output.node.id not in flow.trace.by_id:
                continue
            arrivals = [each for each in flow.arrivals.get(text.words, ()) if each.place.hop == "prompted"]
            runs = [each.run for each in arrivals if each.run and each.run.end - each.run.start >= TELLING]
            is_in_part = runs and all(each.run and not each.place.is_unsure for each in arrivals)
            if is_in_part and not self._is_only_echoed(text) and not flow.is_in_answer(own):
                missing = remainder(_beside(text, runs), [flow.prompted, flow.used_by_code]).missing
                if sum(map(len, missing)) >= 2 * TELLING:
                    yield Leftover(flow, text, arrivals[0].place, missing)

    def _seen(self, text: Text) -> Fate | None:
        flow, own = self._flow, text.words.text
        if text.author in PROMPT_ONLY or (flow.was_prompted(own) and not self._is_only_echoed(text)):
            return "prompted"
        if flow.is_the_answer(own):
            return "answered"
        # What code wrote or was given is its own affair, and a label or a verdict is there to be acted on.
        node = text.output.node
        is_an_agents = text.author == "code" and isinstance(node, Step) and node.role == "agent" and not text.runs
        is_made = (
            (text.author in ("model", "tool") or is_an_agents) and node.id in flow.trace.by_id and flow.telling(own)
        )
        return None if is_made and not text.later and not flow.was_read(own, text.output.node) else "acted_on"

    def _is_only_echoed(self, text: Text) -> bool:
        """Of a long reply, prompts have only phrases from inside sentences, as any texts on one subject share."""
        is_long = text.author == "model" and len(text.words.text) >= REPORT
        arrivals = self._flow.arrivals.get(text.words, ()) if is_long else ()
        runs = [each.run for each in arrivals if each.place.hop == "prompted"]
        is_cut = any(cut.source is text for each in arrivals for cut in each.within.cuts)
        return bool(runs) and not is_cut and all(run and _is_a_phrase(run) for run in runs)

    def _was_used(self, text: Text, fate: Fate | None) -> bool:
        """A model's label is there to be acted on. A document's title or source does not show that code read it."""
        if fate != "acted_on" or text.author != "tool":
            return fate is not None
        return bool(self._flow.telling(text.words.text)) and not text.later

    def _unseen(self, text: Text, items: set[Path], lists: set[Path], *, comes_after: bool) -> Fate:
        """`items` are the list items of its output of which something was used, and `lists` their lists.

        A model's reasoning comes before the fields that it serves, so a long field that `comes_after` them is its work.
        """
        flow, output = self._flow, text.output
        place = self._next_place(output)
        if place is None or (text.author == "model" and _is_from_the_same_job(output, flow.prompts[-1])):
            # No other step's model came after it, so it went to the program.
            return "answered"
        if place.is_unsure or output.requested or flow.is_in_answer(text.words.text) or self._is_argument(text):
            return "acted_on"
        is_work = comes_after and text.author == "model" and len(text.words.text) >= REPORT and not _item(text)
        return "acted_on" if not is_work and _was_passed_over(text, items, lists) else "unaccounted"

    def _is_argument(self, text: Text) -> bool:
        """A tool call's arguments, the words beside them, and a reply that was checked or asked for again."""
        if isinstance(text.output.step, Step) and text.output.step.attempt:
            return True
        if (call := text.call) is None:
            return False
        again = (place := self._flow.next_prompt(call)) and place.node
        # Another model that is asked the same gives a second opinion.
        is_retried = isinstance(again, Call) and (again.model, again.messages) == (call.model, call.messages)
        asks = any(reply.tool_calls for reply in call.replies) and not is_forced(self._flow, call)
        return is_retried or call.status != "ok" or asks

    def _next_place(self, output: Output) -> Place | None:
        """The next prompt of a step that began after this one's, or else the next prompt of all."""
        return self._flow.next_prompt(output.step or output.node) or self._flow.next_prompt(output.node)


def _is_a_phrase(run: Run) -> bool:
    """It is short, and at one end its sentence goes on without it."""
    words = run.source
    before, after = words.text[: words.place(run.start)], words.text[words.place(run.end) :]
    goes_on = before.rstrip(" ,")[-1:].isalnum() or after.lstrip(" ,")[:1].isalnum()
    return goes_on and run.end - run.start < PHRASE


def _beside(text: Text, runs: Sequence[Run]) -> list[str]:
    """What lies outside the runs. Of a reply, not the reasoning before them, nor a comment or farewell after."""
    words, own = text.words, text.words.text
    left = [(words.place(a), words.place(b)) for a, b in gaps([(run.start, run.end) for run in runs], len(words.words))]
    if text.author == "model":
        first = words.place(min(run.start for run in runs))
        after = ((start, end) for start, end in left if start > first)
        left = [(start, end) for start, end in after if is_listing(own[start:end]) or not ends_unit(own, first, start)]
        own = without_farewell(own)
    return [own[start:end] for start, end in left]


def _is_from_the_same_job(reply: Output, last: Place) -> bool:
    """A function or a script, unlike an agent, may ask for several things, each from a line of its own or with other
    words that it hands to a helper such as `ask(prompt)`."""
    step, call = reply.step, reply.node
    is_plain = isinstance(step, Step) and step.role in ("function", "container")
    is_same_line = call.source == (last.node if isinstance(call, Call) else last.consumer).source
    is_alike = not is_plain or (is_same_line and _handed(call, step) == _handed(last.node, last.consumer))
    return reply.producer == last.consumer.name and (is_alike or carries_on(last.node, call))


def _handed(call: Node, helper: Node | None) -> str:
    """How the last message opens, if the program put it together and gave it to the helper."""
    if not (isinstance(call, Call) and helper and call.messages):
        return ""
    text = call.messages[-1].text
    is_built = any(end - start < len(text.strip()) - SLACK for start, end in call.wording_in(text))
    return text[:TELLING] if is_built and text in texts_of(helper.input) else ""


def _was_passed_over(text: Text, items: set[Path], lists: set[Path]) -> bool:
    """Whether code chose against it: it took another hit or field, or read a verdict's flag, number or label."""
    output, item = text.output, _item(text)
    if item and item not in items and item[:-1] in lists:
        return len(text.words.text) < REPORT // 2 or (isinstance(output.node, Tool) and output.node.is_retriever)
    # A step may return its reply's fields under keys of their own, beside a count that is no verdict.
    written = parsed(text.call.reply if text.call and text.copies and not text.path else output.payload)
    values = [part for path, part in parts(written) if path]
    labels = (isinstance(part, str) and part.isidentifier() for part in values[-1:])
    is_verdict = any(isinstance(part, bool | int | float) for part in values) or any(labels)
    return bool(items) or (text.author == "model" and is_verdict)


def _item(text: Text) -> Path:
    """The path of the innermost list item that holds it; empty if it is in no list."""
    return text.path[: max((n + 1 for n, part in enumerate(text.path) if isinstance(part, int)), default=0)]


def read_and_left(flow: Flow) -> Iterator[Gap]:
    for place in flow.places:
        prompt = flow.first_prompt_in(place.node) if place.hop == "received" and not place.is_unsure else None
        if prompt and not prompt.is_unsure:
            yield from (ReadAndLeft(flow, *each, prompt) for each in _left_at(flow, place, prompt).items())


def _left_at(flow: Flow, place: Place, prompt: Place) -> dict[Output, list[Text]]:
    left: dict[Output, list[Text]] = {}
    for text in place.fresh:
        if _is_for_a_model(flow, text) and text.output.step is not place.node and _is_left(flow, text, place, prompt):
            left.setdefault(text.output, []).append(text)
    # Of the documents that a step was given, it may choose some.
    is_chosen = left and any(_is_a_document(t) and flow.was_prompted(t.words.text) for t in place.fresh)
    return {output: texts for output, texts in left.items() if not (is_chosen and _is_a_document(texts[0]))}


def _is_a_document(text: Text) -> bool:
    makers = (each.node for each in (text.output, *text.copies))
    return len(text.words.text) >= REPORT and any(isinstance(node, Tool) and node.is_retriever for node in makers)


def _is_for_a_model(flow: Flow, text: Text) -> bool:
    """A message that code added to a conversation in this turn, a model's report, or a retrieved document."""
    own, output = text.words.text, text.output
    is_message = text.author == "code" and is_conversation(output.payload) and bool(flow.telling(own))
    is_report = text.author == "model" and not text.path and not text.inner and len(own) >= REPORT
    return (is_message or is_report or _is_a_document(text)) and output.node.id in flow.trace.by_id


def _is_left(flow: Flow, text: Text, place: Place, prompt: Place) -> bool:
    """A graph's node is known to have asked for a report. A function may only be passing its argument along."""
    if flow.had_by(prompt).shows(text.words) or flow.shows(place.node.output, text.words.text):
        return False
    asked = text.author == "model" and isinstance(place.node, Step) and place.node.is_in_graph
    return (asked and not _is_turn(text, place)) or not flow.was_prompted(text.words.text)


def _is_turn(text: Text, place: Place) -> bool:
    """Whether the step got it only inside something larger, such as a conversation that it takes the end of."""
    given = place.node.input
    values = given.values() if isinstance(given, dict) else ()
    return not any(text.words.text in (value if isinstance(value, list) else [value]) for value in values)


def requests(flow: Flow) -> Iterator[Gap]:
    for step in () if flow.is_rebuilt else flow.trace.steps:
        place = flow.first_prompt_in(step) if step.role in ("agent", "container") and step.status == "ok" else None
        if place is None or place.is_unsure:
            continue
        # The first call may be that of an agent inside it, such as a guardrail.
        agents = (each for each in flow.trace.ancestors(place.node) if isinstance(each, Step) and each.role == "agent")
        is_its_own = bool(flow.telling(step.instructions)) and next(agents, step) is step
        if is_its_own and not flow.had_by(place).shows(flow.words(step.instructions)):
            write = Write(step.name, step.instructions, step.id)
            yield Instructions(flow, absence(flow, write, place, step, noun="instructions", lost=(step.instructions,)))
        parent = flow.trace.work_around(step)
        # Inside a team, an agent may be meant to see only what others made of the request.
        if not step.input_is_prompt and not (isinstance(parent, Step) and parent.role != "function"):
            yield from _requests_of(flow, step, place, flow.trace.step_of(parent) if isinstance(parent, Tool) else None)


def _requests_of(flow: Flow, step: Step, place: Place, giver: Step | None) -> Iterator[Gap]:
    asked = _asked(step)
    latest = next((each for each in reversed(asked) if isinstance(each, str) or role_in(each) == "user"), None)
    for request in asked:
        if lost := _missing(flow, request):
            write = Write(giver.name, request, giver.id) if giver else Write(None, request)
            around = (place.consumer, *flow.trace.ancestors(place.consumer))
            is_agent = any(isinstance(n, Step) and n.role == "agent" and n.input == step.input for n in around)
            route = absence(flow, write, place, place.consumer, noun="request", lost=lost)
            yield Request(flow, route, is_agent and request is latest, step, place.node)


def own_request(flow: Flow) -> Iterator[Gap]:
    """The run was given a sentence or more, and no model or tool got any of its input. A loop of tools is an agent."""
    root, given = flow.trace.root, parsed(flow.trace.root.input)
    values = given.values() if isinstance(given, dict) else [given]
    asked = [each for each in values if isinstance(each, str) and len(each.split(None, 3)) > 3 and flow.telling(each)]
    is_unsure = flow.is_rebuilt or any(place.is_unsure for place in flow.prompts)
    if not asked or root.status != "ok" or not flow.prompts or is_unsure:
        return
    if not any(flow.was_read(text, None) or _is_quoted(flow, text) for text in flow.telling(given)):
        place, request = flow.prompts[0], max(asked, key=len)
        # A task's input may only describe the job. A step's is what it was called with.
        is_loop = bool(flow.tool_names) and flow.prompts[-1].consumer is root
        route = absence(flow, Write(None, request), place, place.consumer, noun="request", lost=(request,))
        yield Request(flow, route, is_loop, root, place.node)


def _is_quoted(flow: Flow, text: str) -> bool:
    """Whether a prompt has a cut of it, or any stretch longer than a stock phrase. A long text is sampled."""
    words = flow.words(text).words
    arrivals = (each for each in flow.arrivals.get(flow.words(text), ()) if each.place.hop == "prompted")
    if any(each.run is None or (each.run.is_head and each.within.cuts) for each in arrivals):
        return True
    width = min(_STOCK_PHRASE, len(words) // 2)
    starts = range(0, len(words) - width + 1, len(words) // 100 + 1)
    return flow.prompted.contains_any(words[start : start + width] for start in starts)


def _asked(step: Step) -> list[Payload]:
    """The user's and the system's messages among its input, or the one text that an agent was given."""
    given = step.input
    if isinstance(given, str):
        return [given] if step.role == "agent" else []
    values = given.values() if isinstance(given, dict) and not is_message(given) else [given]
    listed = (value if is_conversation(value) else [value] for value in values)
    return [
        each for messages in listed for each in messages if is_message(each) and role_in(each) in ("user", "system")
    ]


def _missing(flow: Flow, request: Payload) -> list[str]:
    content = request[1] if isinstance(request, list) else request
    texts = flow.telling(texts_of(content))
    if texts and not any(map(flow.was_prompted, texts)):
        return texts
    return [MEDIA] if media_in(content) and not flow.media_prompted else []


def blanks(flow: Flow) -> Iterator[Gap]:
    """An empty system message is how many programs say that they have none."""
    seen = Walked()
    for place in (place for place in flow.prompts if not flow.is_rebuilt and not place.is_unsure):
        for message in unseen(place.node.messages, seen) if isinstance(place.node, Call) else ():
            if not message.media and message.text.strip() == _BLANKS.get(message.role):
                write, noun = Write(None, message.text), f"{message.role} message"
                yield Blank(flow, absence(flow, write, place, place.consumer, message.text, noun=noun))
            elif name := _object_in(flow, message):
                yield Unprinted(flow, absence(flow, Write(None, name), place, place.consumer, name), name)


def _object_in(flow: Flow, message: Message) -> str | None:
    """A bug report, a traceback and what a model's own code printed may quote one."""
    text = message.text
    found = _OBJECT.search(text) if " at 0x" in text or "[object " in text else None
    found = found or (_UNDEFINED.search(text) if "undefined" in text and message.role != "tool" else None)
    if not found or message.role == "assistant" or "Error" in text or flow.shows(flow.trace.root.input, found[0]):
        return None
    return None if message.role == "tool" and flow.telling(_OBJECT.sub("", text)) else found[0]


def markers(flow: Flow) -> Iterator[Gap]:
    for place in flow.prompts:
        for text in (text for text in place.fresh if not text.cuts):
            own = text.words.text
            if not (marker := telling_marker(own)) and not (text.output.tool and _breaks_off(own, text.output.node)):
                continue
            if origin := _first_marked(flow, text):
                output, own = origin.output, origin.words.text
                at = place.consumer if isinstance(output.node, Call) else output.node
                write, noun = replace(output.write, value=own), "result" if output.tool else "output"
                route = absence(flow, write, place, at, own, key=output.key, seen_chars=len(own), noun=noun)
                yield Marked(flow, route, marker)


def _first_marked(flow: Flow, text: Text) -> Text | None:
    """The innermost text with the marker. None if somebody wrote that, or what became of its whole is known."""
    inner = [run.source for run in text.runs if run.is_whole and telling_marker(run.source.text)]
    origin = flow.origins.texts[min(inner, key=lambda words: len(words.text))] if inner else text
    is_known = any(not run.is_whole and flow.origins.texts[run.source].author == "tool" for run in origin.runs)
    is_written = origin.author in ("user", "model", "instructions") or (flow.is_rebuilt and origin.author == "given")
    return None if is_known or is_written or origin.output.node.id not in flow.trace.by_id else origin


def _breaks_off(result: str, tool: Node) -> bool:
    """Whether it is JSON without its end, and the model did not ask for a part, as with `| head`."""
    is_broken = opens_json(result) and result.rstrip()[-1] not in "]}" and result.count("{") > result.count("}")
    if not is_broken or any(map(_ASKS_FOR_A_PART.search, texts_of(tool.input))):
        return False
    try:
        json.JSONDecoder().raw_decode(result.lstrip())
    except (ValueError, RecursionError):
        return True
    return False
