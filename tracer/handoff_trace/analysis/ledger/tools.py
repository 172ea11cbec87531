"""Tool calls that a model made and that never ran, and results that it asked for and did not get."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz.distance import Prefix

from handoff_trace.analysis.ledger.flow import REPORT, Flow, final
from handoff_trace.analysis.ledger.gaps import Gap, Route, absence
from handoff_trace.analysis.ledger.values import Place, longest_text, media_in, texts_of
from handoff_trace.analysis.match.cuts import TELLING, telling_marker
from handoff_trace.analysis.match.shown import Remainder, remainder
from handoff_trace.model.findings import Write
from handoff_trace.model.payloads import as_text, has_unknown, holds, is_conversation, is_message, parsed
from handoff_trace.model.reply_json import opens_json
from handoff_trace.model.trace import Call, Message, Node, Step, Tool, ToolCall
from handoff_trace.spans.payload import is_unknown


@dataclass(eq=False)
class ToolResult(Gap):
    """Some of a result's texts or media are in no prompt."""

    tool: Tool
    asker: Call
    # The prompt that answers the call, and that message; or else the next prompt, if there is one.
    place: Place | None
    answer: Message | None
    texts: list[str]
    missing: list[str]

    @cached_property
    def route(self) -> Route:
        tool, step = self.tool, self.flow.trace.step_of(self.tool)
        at = self.place.consumer if self.place and self.answer else step
        return absence(
            self.flow,
            Write(tool.name, tool.output, tool.id),
            self.place,
            at,
            self.answer.text if self.answer else "",
            noun="result",
            aliases=(("key", tool.name), ("producer", (step or tool).name)),
            lost=self.missing,
        )

    @property
    def is_whole(self) -> bool:
        return self.missing == self.texts

    @property
    def is_next_prompt_unseen(self) -> bool:
        if self.asker.rebuilt and self.answer is None:
            return True
        return self.place.is_unsure if self.place else self.flow.trace.root.status != "ok"

    @property
    def lies_in_final_state(self) -> bool:
        return self.place is not None and self.is_in_final_state and self.answer is None and not self.was_read

    @property
    def is_answer(self) -> bool:
        return any(map(self.flow.is_the_answer, self.texts))

    @property
    def is_in_final_state(self) -> bool:
        return any(map(self.flow.is_in_answer, self.texts))

    @property
    def was_read(self) -> bool:
        """If the model that wanted it is asked again, a step that only edits the conversation has not used it."""
        asked_again = self.place is not None and self.place.consumer.name == self.flow.trace.name_of(self.asker)
        return any(self.flow.was_read(text, self.tool, by_editors=not asked_again) for text in self.texts)

    @property
    def came_too_late(self) -> bool:
        """The work ended on something else. A short result is a receipt, and counts only if its sibling was used."""
        flow, trace = self.flow, self.flow.trace
        siblings = (trace.by_id.get(span_id) for span_id, (call, _) in flow.requests.items() if call is self.asker)
        if any(flow.is_in_answer(text) for other in siblings if other for text in flow.telling(parsed(other.output))):
            return True
        if is_unknown(trace.root.output) or not trace.root.output or trace.calls[-1].start_ns > self.tool.start_ns:
            return False
        # A step's own code may have run the tool and read the result. An agent or a history holds it only for a model.
        is_for_a_model = self._agent is not None or flow.shows(trace.root.output, self.texts[0])
        return is_for_a_model and sum(len(t) for t in self.texts if not flow.shows(self.tool.input, t)) >= REPORT

    @property
    def is_restated(self) -> bool:
        """The answer has most of the missing words, in another form."""
        words = {word for text in self.missing for word in self.flow.words(text).words.split()}
        shown = self.flow.words(self.answer.text).words.split() if self.answer else ()
        return 2 * len(words.intersection(shown)) > len(words)

    @property
    def is_replaced(self) -> bool:
        """An object may be shown by its own `str`, which need not spell its fields."""
        is_small = self.answer is not None and len(self.answer.text) < sum(map(len, self.texts)) / 2
        return self.answer is not None and self.is_whole and (isinstance(self.tool.output, str) or is_small)

    @property
    def lacks_fields(self) -> bool:
        is_record = isinstance(parsed(self.tool.output), dict) and not is_message(self.tool.output)
        return is_record and not self.is_whole and self.answer is not None

    @property
    def is_receipt(self) -> bool:
        """It only names the agent that takes over, or repeats the call."""
        tool = self.tool
        is_echo = all(self.flow.shows(tool.input, text) for text in self.texts)
        return is_echo or self.flow.is_transfer(tool.name, [tool.input, tool.output], tool)

    @property
    def is_an_output(self) -> bool:
        """Its agent returned the result to the program, whose code may read it unseen."""
        is_nested = any(isinstance(node, Tool) for node in self.flow.trace.ancestors(self.tool))
        return not is_nested and self._agent is not None and self.flow.shows(final(self._agent.output), self.texts[0])

    @property
    def _agent(self) -> Node | None:
        return next(
            (n for n in self.flow.trace.ancestors(self.tool) if isinstance(n, Step) and n.role == "agent"), None
        )


class ToolMedia(ToolResult):
    """`missing` names the images, sounds or files of a result, where no prompt has new media."""


@dataclass(eq=False)
class Preview(Gap):
    """Of a long result, a model was shown lines from here and there, in a layout that hides the cut."""

    tool: Tool
    place: Place
    answer: Message
    text: str
    rest: Remainder
    is_head: bool

    @cached_property
    def route(self) -> Route:
        write, shown = Write(self.tool.name, self.text, self.tool.id), self.answer.text
        fields = {"noun": "result", "seen_chars": self.rest.found, "lost": self.rest.missing}
        return absence(self.flow, write, self.place, self.place.consumer, shown, **fields)

    @property
    def says_so(self) -> bool:
        return self.is_head or (bool(telling_marker(self.answer.text)) and self.rest.found <= len(self.answer.text))


@dataclass(eq=False)
class SignOff(Gap):
    """An agent that ran as a tool wrote `report` beside a tool call, and ended on a few other words."""

    tool: Tool
    agent: Step
    report: str

    @cached_property
    def route(self) -> Route:
        place = self.flow.answer_to(self.flow.requests[self.tool.id][1], self.tool)[0]
        write = Write(self.agent.name, self.report, self.agent.id)
        return absence(self.flow, write, place, self.tool, self.tool.output, lost=(self.report,))


@dataclass(eq=False)
class UnrunCall(Gap):
    call: Call
    asked: ToolCall
    # All the tool calls of that reply, and those that neither ran nor were answered.
    siblings: Sequence[ToolCall]
    unanswered: Sequence[ToolCall]

    @cached_property
    def route(self) -> Route:
        write = Write(self.owner.name, self.asked.arguments, self.owner.id)
        return absence(self.flow, write, None, self.owner, key=self.asked.name, lost=(self.asked.arguments,))

    @property
    def marks(self) -> Sequence[Hashable]:
        return ((self.call.id, id(self.asked)),)

    @cached_property
    def owner(self) -> Node:
        return self.flow.trace.owner_of(self.call)

    @cached_property
    def later(self) -> Place | None:
        return self.flow.next_prompt(self.call)

    @property
    def is_second_handover(self) -> bool:
        """A sibling handed over to an agent, and this call is spelled alike for another, which never ran."""
        if len(self.siblings) < 2:
            return False
        words, steps = self.flow.words, self.flow.trace.steps
        takers = {words(step.name.casefold()).words for step in steps if step.handed_from == self.owner.name}
        names = [words(each.name.casefold()).words for each in (self.asked, *self.siblings)]
        stems = {name.removesuffix(taker) for name in names for taker in takers if name.endswith(f" {taker}")}
        return any(names[0].startswith(stem) and names[0].removeprefix(stem) not in takers for stem in stems)

    @property
    def is_transfer(self) -> bool:
        return self.flow.is_transfer(self.asked.name, [self.asked.arguments], self.call)

    @property
    def was_passed_over(self) -> bool:
        """A sibling's arguments became the reply of a parser or an agent, and this call's went nowhere."""
        made = [self.flow.trace.by_id.get(span) for span, reply in self.flow.reply_before.items() if reply is self.call]
        results = [node.output for node in made if isinstance(node, Step) and node.role in ("parser", "agent")]
        results = [result for result in results if not is_conversation(result) and not is_message(final(result))]

        def is_taken(each: ToolCall) -> bool:
            values = each.arguments.values() if isinstance(each.arguments, dict) else [each.arguments]
            return bool(values) and all(holds(results, value) for value in values)

        is_left = bool(self.asked.arguments) and not is_taken(self.asked) and not has_unknown(results)
        return is_left and any(map(is_taken, self.siblings))

    @property
    def was_parsed(self) -> bool:
        """Its arguments went on as data."""
        inside = self.flow.trace.work_in(self.owner)
        if any(isinstance(n, Step) and n.role == "parser" and n.start_ns >= self.call.start_ns for n in inside):
            return True
        passed, arguments = self.flow.search(texts_of(self.owner.output)), self.asked.arguments
        return isinstance(arguments, dict) and any(passed.holds(self.flow.words(t).words) for t in texts_of(arguments))

    @property
    def may_be_answered(self) -> bool:
        """Some frameworks answer in a user's message, which names the call."""
        call_id = self.asked.id or ""
        is_named = len(call_id) > 4 and self.flow.prompted.holds(self.flow.words(call_id).words)
        return self.later is not None and (self.later.is_unsure or is_named)

    @property
    def was_repeated(self) -> bool:
        """The model was asked again, and made the call again in its place."""
        sent = self.call.messages
        for later in self.flow.trace.calls:
            if later.start_ns > self.call.start_ns and later.messages[: len(sent)] == sent:
                again = [one for message in later.replies for one in message.tool_calls if one.name == self.asked.name]
                kept = any(self.asked in message.tool_calls for message in later.messages[len(sent) :])
                return any(one.arguments == self.asked.arguments or not kept for one in again)
        return False

    @property
    def was_meant_to_run(self) -> bool:
        """It is broken JSON, or its siblings ran, or that tool ran for this step at another time."""
        if isinstance(self.asked.arguments, str) and opens_json(self.asked.arguments):
            return True
        ran = ((self.flow.trace.name_of(call), asked.name) for call, asked in self.flow.requests.values())
        siblings_ran = len(self.unanswered) < len(self.siblings) and self.later is not None
        return siblings_ran or (self.owner.name, self.asked.name) in ran

    @property
    def is_in_a_loop(self) -> bool:
        """The same line sends the same messages and tools another time, as a loop does that adds no result."""
        own = self.call.source, self.call.messages, _offered(self.call)
        calls = self.flow.trace.calls_of(self.owner) if isinstance(self.owner, Step) else ()
        return any((each.source, each.messages, _offered(each)) == own for each in calls if each is not self.call)

    @property
    def may_have_run(self) -> bool:
        """Such calls are answered at other times, or the user got a model's turn with nothing else in it."""
        flow, last = self.flow, final(self.flow.trace.root.output)
        if any(name == self.asked.name and call_id in flow.answers for call_id, name in flow.tool_names.items()):
            return True
        ends_on_a_call = isinstance(last, dict) and "tool_calls" in last and not any(texts_of(last.get("content")))
        return ends_on_a_call and not self.later and bool(flow.telling(self.asked.arguments))


def _offered(call: Call) -> object:
    return call.request.get("tools") if isinstance(call.request, dict) else None


def is_forced(flow: Flow, call: Call) -> bool:
    """The request names the one tool that the model must call, and no such tool ran. That is a way to get a record."""
    choice = call.request.get("tool_choice") if isinstance(call.request, dict) else None
    names = {asked.name for reply in call.replies for asked in reply.tool_calls}
    is_named = isinstance(choice, dict) and not names.isdisjoint(texts_of(choice))
    return is_named and not any(asker is call for asker, _ in flow.requests.values())


def tool_results(flow: Flow) -> Iterator[Gap]:
    for tool in flow.trace.nodes if flow.requests else ():
        if isinstance(tool, Tool) and tool.id in flow.requests and tool.status == "ok" and not is_unknown(tool.output):
            yield from _result_gaps(flow, tool)


def _result_gaps(flow: Flow, tool: Tool) -> Iterator[Gap]:
    asker, asked = flow.requests[tool.id]
    place, answer = flow.answer_to(asked, tool)
    if answer and answer.text == tool.output:
        return
    texts = flow.telling(parsed(tool.output))
    missing = [text for text in texts if not flow.was_prompted(text)]
    may_lack_media = (not answer.media if answer else texts) and missing != (texts or None)
    if place and may_lack_media and (media := _unsent_media(flow, tool, asker, place)):
        yield ToolMedia(flow, tool, asker, place, answer, texts, media)
    elif missing:
        yield ToolResult(flow, tool, asker, place, answer, texts, missing)
    if place and answer and not place.is_unsure:
        yield from _preview(flow, tool, place, answer)


def _preview(flow: Flow, tool: Tool, place: Place, answer: Message) -> Iterator[Gap]:
    """A transcript's result is the text that was printed, and is cut as text even if it is JSON."""
    text = tool.output if flow.is_rebuilt and isinstance(tool.output, str) else longest_text(tool.output)
    if len(text) < 2 * len(answer.text):
        return
    arrivals = flow.arrivals.get(flow.words(text), ())
    if any(each.place.hop == "prompted" and (each.run is None or each.within.cuts) for each in arrivals):
        return
    start = answer.text.find(text[:TELLING]) if flow.is_rebuilt else -1
    kept = Prefix.similarity(text, answer.text[start:]) if start >= 0 else 0
    is_head = 2 * kept > len(answer.text)
    rest = remainder([text], [flow.prompted], [text[:kept]] * is_head)
    if (is_head or rest.found) and rest.share < 0.9:
        yield Preview(flow, tool, place, answer, text, Remainder(kept, [text[kept:]]) if is_head else rest, is_head)


def sign_offs(flow: Flow) -> Iterator[Gap]:
    for step in flow.trace.steps:
        tool = flow.trace.work_around(step)
        if isinstance(tool, Tool) and tool.id in flow.requests and len(calls := flow.trace.calls_of(step)) > 1:
            report, last = max((call.reply for call in calls[-3:-1]), key=len), calls[-1].reply
            is_dwarfed = last and len(report) >= max(2 * REPORT, 3 * len(last)) and flow.shows(tool.output, last)
            if is_dwarfed and not flow.shows(tool.output, report):
                yield SignOff(flow, tool, step, report)


def _unsent_media(flow: Flow, tool: Tool, asker: Call, place: Place) -> list[str]:
    if not (media := media_in(tool.output)):
        return []
    before = {item for message in asker.messages for item in message.media}
    if any(order >= place.order and item not in before for item, order in flow.media_prompted.items()):
        return []
    kinds = (next((k for k in ("audio", "video", "image") if k in as_text(part)[:200]), "file") for part in media)
    return [f"[{kind} from {tool.name}]" for kind in kinds]


def unrun_calls(flow: Flow) -> Iterator[Gap]:
    trace = flow.trace
    if not flow.tool_names or trace.root.status != "ok" or any(s.status not in ("ok", "failed") for s in trace.steps):
        return
    ran = {id(asked) for _, asked in flow.requests.values()}
    # A streamed call's tool may start before that call has ended.
    ids = {node.call_id for node in trace.nodes if isinstance(node, Tool)} - {None}
    for call in trace.calls:
        yield from _unrun_in(flow, call, lambda one: id(one) in ran or one.id in ids)


def _unrun_in(flow: Flow, call: Call, has_run: Callable[[ToolCall], bool]) -> list[UnrunCall]:
    asked = [one for message in call.replies for one in message.tool_calls]
    unrun = [one for one in asked if not has_run(one)]
    unanswered = [one for one in unrun if flow.answer_to(one, call)[1] is None]
    return [UnrunCall(flow, call, one, asked, unanswered) for one in (unrun if len(asked) > 1 else unanswered)]
