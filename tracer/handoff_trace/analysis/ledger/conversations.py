"""How each prompt carries on from an earlier one, and what left the conversation on the way or came twice."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from handoff_trace.analysis.ledger.flow import REPORT, Flow
from handoff_trace.analysis.ledger.gaps import Found, Gap, Route, absence
from handoff_trace.analysis.ledger.values import Place, Text, texts_of
from handoff_trace.model.findings import Write
from handoff_trace.model.trace import Call, Message, Step

# The prompt that another continues is looked for among this many before it, and so are the summarisers of a message.
_RECENT = 12


@dataclass(eq=False)
class Prompt:
    place: Place
    call: Call

    @cached_property
    def turns(self) -> list[Message]:
        """Each agent has its own instructions, which are no part of the conversation."""
        return [message for message in self.call.messages if message.role != "system"]

    @property
    def name(self) -> str:
        return self.place.consumer.name

    @property
    def shape(self) -> tuple[str, ...]:
        return self.name, *(message.role for message in self.call.messages)

    @property
    def agent(self) -> Step | None:
        step = self.place.consumer
        return step if isinstance(step, Step) and (step.role == "agent" or step.handed_from) else None

    def has(self, message: Message) -> bool:
        """As a turn of its own, under any role."""
        return _mark(message) in self._marks

    def extends(self, other: "Prompt") -> bool:
        """A prompt that is all instructions is carried on by one that has those and its reply."""
        if not other.turns:
            return self.call.system_text == other.call.system_text and any(map(self.has, other.call.replies))
        return self.turns[: len(other.turns)] == other.turns

    @cached_property
    def _marks(self) -> set[Hashable]:
        return set(map(_mark, self.turns))


@dataclass(eq=False)
class Continuation:
    """`prompt` carries on from `before`, without the messages in `gone`."""

    flow: Flow
    before: Prompt
    prompt: Prompt
    gone: list[Message]
    # The calls whose replies stand in front of what is left of the conversation.
    summarisers: list[Prompt]
    shares_an_id: bool = False

    @property
    def is_same_step(self) -> bool:
        return self.before.name == self.prompt.name

    @cached_property
    def lost_its_request(self) -> bool:
        """The request that it is acting on has gone, and only words that nobody wrote stand in its place."""
        before, prompt = self.before, self.prompt
        request = next((message for message in reversed(before.turns) if message.role == "user"), None)
        asked = [message for message in prompt.turns if message.role == "user"]
        is_asked_anew = any(self._holds_a_value(message) or before.has(message) for message in asked)
        if request not in self.gone or not before.place.current or is_asked_anew:
            return False
        if prompt.agent and prompt.agent.handed_from == before.name:
            return not any(map(self._holds_a_value, prompt.call.messages))
        in_front = bool(asked) and asked == prompt.turns[: len(asked)]
        return in_front and prompt.turns[-1].role == "tool" and self.is_one_conversation

    @cached_property
    def is_one_conversation(self) -> bool:
        """Separate jobs share examples and wording too, but not what a model or a tool has just said."""
        before, prompt, trace = self.before, self.prompt, self.flow.trace
        # Agents that the program starts itself, one after another, hand nothing over.
        is_in_team = prompt.agent and (prompt.agent.handed_from or (before.agent and trace.work_around(prompt.agent)))
        if is_in_team and not self.is_same_step:
            ends = before.place.consumer, prompt.place.consumer
            return not any(outer is end for node in ends for outer in trace.ancestors(node) for end in ends)
        kept = (self.flow.origins.get(m.text) for m in before.turns if m.role != "user" and prompt.has(m))
        goes_on = self.shares_an_id or any(map(prompt.has, before.call.replies))
        return goes_on or any(t and (t.author == "model" or t.output.tool) for t in kept)

    def _holds_a_value(self, message: Message) -> bool:
        """Besides the call that handed over, and its answer."""
        text = None if message.role == "tool" or message.tool_calls else self.flow.origins.get(message.text)
        texts = [text, *(self.flow.origins.texts[run.source] for run in text.runs)] if text else []
        return any(each.author in ("user", "model", "tool", "given") for each in texts)


@dataclass(eq=False)
class Left(Gap):
    """Messages of one producer's, or all that a summary or a lost request took, are gone from a conversation."""

    step: Continuation
    texts: list[Text]
    producer: str | None
    tool: str | None

    @cached_property
    def route(self) -> Route:
        first, lost, place = self.texts[0].output, [text.words.text for text in self.texts], self.step.prompt.place
        write = Write(self.producer, lost if len(lost) > 1 else lost[0], first.write.span_id)
        aliases = (("producer", self.step.before.name), ("producer", first.producer))
        return absence(self.flow, write, place, place.consumer, key=self.tool, aliases=aliases, lost=lost)

    @property
    def marks(self) -> Sequence[Hashable]:
        is_grave = self.step.summarisers or self.step.lost_its_request
        return self.texts[:1] if is_grave else ((self.producer, self.tool, self.step.prompt.name),)


@dataclass(eq=False)
class Unrepeated(Found):
    """A conversation went on without its system message, a reply or its reasoning, or an image."""

    @property
    def marks(self) -> Sequence[Hashable]:
        return ((self.route.noun, self.route.consumer),)


class Repeated(Found):
    """A message stands in one prompt more often than anyone said it."""

    @property
    def marks(self) -> Sequence[Hashable]:
        return (("twice", self.route.produced),)


def conversations(flow: Flow, *, is_doubled: bool) -> Iterator[Gap]:
    """`is_doubled`: a reducer or a boundary is known to double things, which is reported there."""
    summarisers: list[Prompt] = []
    repeats = _Repeats(flow)
    for prompt, ended in _prompts(flow):
        before = _continued(flow, prompt, ended)
        only_adds = before is not None and prompt.extends(before)
        found = [] if is_doubled else [*repeats.at(prompt, before if only_adds else None)]
        if before and not only_adds:
            step = _continuation(flow, before, prompt, ended, summarisers)
            found += [*_left(step), *_media_left(step)]
        if before and before.name == prompt.name and len(prompt.call.messages) > 1:
            found += [*_instructions_left(flow, before, prompt), *_reasoning_left(flow, before, prompt)]
            found += _reply_left(flow, before, prompt) if only_adds else ()
        found += _brief_left(flow, before, prompt) if before else _history_left(flow, ended, prompt)
        yield from found if prompt.place.current else ()
        repeats.hear(prompt.call)


def _prompts(flow: Flow) -> Iterator[tuple[Prompt, list[Prompt]]]:
    """Each prompt that was recorded whole, with the recent ones that had ended before it, the latest first."""
    calls = ((place, place.node) for place in flow.places if isinstance(place.node, Call))
    prompts = [Prompt(place, call) for place, call in calls if call.messages and not (call.partial or call.rebuilt)]
    for position, prompt in enumerate(prompts):
        start, recent = prompt.call.start_ns, reversed(prompts[max(position - _RECENT, 0) : position])
        yield prompt, [other for other in recent if (other.call.end_ns or start + 1) <= start]


def _continued(flow: Flow, prompt: Prompt, ended: Sequence[Prompt]) -> Prompt | None:
    """The latest prompt that this one shares a turn with; or its own step's, if a reply between them leads it."""
    consumer = prompt.place.consumer
    giver = consumer.handed_from if isinstance(consumer, Step) else None
    if giver and not any(other.place.consumer is consumer for other in ended):
        return next((other for other in ended if other.name == giver), None)
    for position, other in enumerate(ended):
        if prompt.extends(other):
            return other
        own = next((p for p in ended[position + 1 :] if p.name == prompt.name and len(p.turns) > 1), None)
        if own and _leads(flow, other, prompt, own):
            return own
        if _shares_a_turn(prompt, other):
            return other
    return None


def _shares_a_turn(prompt: Prompt, other: Prompt) -> bool:
    """As a tool's result, the reply that ended another conversation is only a report."""
    said = set(map(_mark, other.call.replies)) if len(other.turns) > 1 or prompt.name == other.name else ()
    return any(map(prompt.has, other.turns)) or any(_mark(t) in said and t.role != "tool" for t in prompt.turns)


def _leads(flow: Flow, writer: Prompt, prompt: Prompt, before: Prompt) -> bool:
    """Whether the writer's reply is new in the prompt, and stands in front of what is left of `before`."""
    arrivals = flow.arrivals.get(flow.words(writer.call.reply), ())
    holders = {arrival.within.words.text for arrival in arrivals if arrival.place is prompt.place and not arrival.run}
    for message in prompt.call.messages[:-1] if holders else ():
        if message.role != "system" and before.has(message):
            break
        if message.text in holders:
            # A short window may open with the model's own last turn, which was asked for through the same window.
            return message.role != "assistant" or writer.shape != prompt.shape
    return False


def _continuation(flow: Flow, before: Prompt, prompt: Prompt, ended: list[Prompt], known: list[Prompt]) -> Continuation:
    """The summarisers that it finds are added to `known`."""
    had = [*before.turns, *(before.call.replies if before.agent and before.name != prompt.name else ())]
    gone = _absent(flow, had, prompt)
    # A conversation may be asked for its own summary. With nothing else of it left, that is just its last word.
    has_left = gone or any(message.media and not prompt.has(message) for message in had)
    since = ended[: ended.index(before) + any(map(prompt.has, before.turns))] if has_left else []
    opening = flow.words(prompt.turns[0].text if prompt.turns else "").words
    # A reply in the instructions may be a profile or a plan, unless its writer was shown what has gone.
    summarisers = [
        writer
        for writer in since
        if _leads(flow, writer, prompt, before)
        and (flow.words(writer.call.reply).words in opening or _absent(flow, gone, writer) != gone)
    ]
    known += summarisers
    for writer in reversed(known[-_RECENT:]) if summarisers else ():
        gone = _absent(flow, gone, writer)
    return Continuation(flow, before, prompt, gone, summarisers)


def _absent(flow: Flow, messages: Sequence[Message], prompt: Prompt) -> list[Message]:
    told = (message for message in messages if not prompt.has(message) and flow.telling(message.text))
    return [message for message in told if not flow.haystack(prompt.place).shows(flow.words(message.text))]


def _left(step: Continuation) -> Iterator[Gap]:
    flow, is_grave = step.flow, bool(step.gone) and bool(step.summarisers or step.lost_its_request)
    groups: dict[tuple[str | None, str | None], list[Text]] = {}
    for message in step.gone:
        text = flow.origins.get(message.text)
        if text and not _is_a_receipt(flow, message, text) and (is_grave or not _is_a_template(step, message, text)):
            is_handed = text.output.tool and not step.is_same_step and not is_grave
            owner = (step.before.name, text.output.tool) if is_handed else (text.output.producer, None)
            groups.setdefault(next(iter(groups), owner) if is_grave else owner, []).append(text)
    yield from (Left(flow, step, texts, *owner) for owner, texts in groups.items())


def _is_a_receipt(flow: Flow, message: Message, text: Text) -> bool:
    """No later prompt was meant to have the answer to a transfer."""
    return message.role == "tool" and flow.is_transfer(text.output.tool or "", [message.text], text.output.node)


def _is_a_template(step: Continuation, message: Message, text: Text) -> bool:
    """The program's wording around one turn, where the next turn has its own."""
    turns = step.before.turns
    is_wrapped = message is turns[-1] or (bool(text.runs) and message is not turns[0])
    is_wording = message.role != "tool" and text.author == "prompt" and is_wrapped
    return is_wording and any(turn.role == "user" for turn in step.prompt.turns)


def _media_left(step: Continuation) -> Iterator[Gap]:
    """An image that a summary replaced unseen. A summariser that was told where it is kept can pass that on."""
    sent = {
        item for each in (step.prompt, *step.summarisers) for message in each.call.messages for item in message.media
    }
    gone = [item for turn in step.before.turns for item in turn.media if item not in sent] if step.summarisers else []
    if gone:
        place, lost = step.prompt.place, ("[media of the conversation]",)
        yield Unrepeated(
            step.flow, absence(step.flow, Write(None, lost[0]), place, place.consumer, noun="media", lost=lost)
        )


def _instructions_left(flow: Flow, before: Prompt, prompt: Prompt) -> Iterator[Gap]:
    """A window over the whole list of messages takes the system message first."""
    place, first, has_none = prompt.place, before.call.messages[0], len(prompt.call.messages) == len(prompt.turns)
    if first.role == "system" and has_none and any(map(prompt.has, before.call.replies)):
        for text in (message.text for message in _absent(flow, [first], prompt)):
            write = Write(None, text, before.call.id)
            yield Unrepeated(flow, absence(flow, write, place, place.consumer, noun="instructions", lost=(text,)))


def _reply_left(flow: Flow, before: Prompt, prompt: Prompt) -> Iterator[Gap]:
    """A chat keeps what its user says, and never what its model answers. One run of an agent is no chat."""
    place, added = prompt.place, prompt.turns[len(before.turns) :]
    is_a_retry = prompt.agent is not None and prompt.agent is before.agent
    if added and not is_a_retry and all(turn.role == "user" for turn in reversed(prompt.turns)):
        for reply in _absent(flow, before.call.replies[:1], prompt):
            write = Write(before.name, reply.text, before.call.id)
            yield Unrepeated(flow, absence(flow, write, place, place.consumer, noun="reply", lost=(reply.text,)))


def _history_left(flow: Flow, ended: Sequence[Prompt], prompt: Prompt) -> Iterator[Gap]:
    """A chat has a thread's id and no checkpointer, so each turn sends only the user's latest words."""
    before, trace = next((other for other in ended if other.name == prompt.name), None), flow.trace
    if before and not before.place.current and before.shape == prompt.shape and len(prompt.turns) == 1:
        said = [flow.words(text) for text in flow.telling([before.turns[0].text, before.call.reply])]
        # An id in the request itself may name only an end user. A wrong key that explains it is told at its line.
        is_other = trace.conversation in texts_of(prompt.call.request) or any(n.observations for n in trace.nodes)
        is_chat = len(said) == 2 and not is_other and prompt.turns[0].text in texts_of(trace.root.input)
        is_gone = is_chat and not any(flow.haystack(place).shows(each) for place in flow.prompts for each in said)
        if is_gone and (text := flow.origins.get(said[0].text)):
            yield Left(flow, Continuation(flow, before, prompt, [], [], shares_an_id=True), [text], None, None)


def _brief_left(flow: Flow, before: Prompt, prompt: Prompt) -> Iterator[Gap]:
    """A model hands over with `transfer_to_clerk(brief=...)`, and a filter takes that call out of the history."""
    if prompt.agent and prompt.agent.handed_from == before.name:
        written = texts_of([call.arguments for reply in before.call.replies for call in reply.tool_calls])
        unsent = (text for text in written if len(text) >= REPORT and not flow.was_prompted(text))
        if texts := [known for t in unsent if not flow.was_read(t, before.call) and (known := flow.origins.get(t))]:
            yield Left(flow, Continuation(flow, before, prompt, [], []), texts, before.name, None)


def _reasoning_left(flow: Flow, before: Prompt, prompt: Prompt) -> Iterator[Gap]:
    place, now = prompt.place, prompt.call.messages
    for reply in (reply for reply in before.call.replies if reply.tool_calls and flow.telling(reply.reasoning)):
        again = [turn for turn in now[-len(reply.tool_calls) - 3 :] if turn.tool_calls == reply.tool_calls]
        if again and not again[0].reasoning and not flow.shows(again[0].text, reply.reasoning):
            write = Write(before.name, reply.reasoning, before.call.id)
            yield Unrepeated(flow, absence(flow, write, place, place.consumer, noun="reasoning", lost=(write.value,)))


class _Repeats:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        # By a reply's text or a tool call's id, how often it was in a prompt before any model gave it, and given since.
        self._inherited, self._said = Counter[str](), Counter[str]()
        self._counts: dict[Prompt, Counter[str]] = {}

    def hear(self, call: Call) -> None:
        marks = (mark for reply in call.replies for mark in (reply.text, *(each.id for each in reply.tool_calls)))
        self._said.update(filter(None, marks))

    def at(self, prompt: Prompt, extended: Prompt | None) -> Iterator[Gap]:
        """Of a prompt that only adds to another, only the new turns are gone through."""
        flow, place, counts = self._flow, prompt.place, self._counts.pop(extended, None) if extended else None
        new = prompt.turns[len(extended.turns) :] if extended and counts else prompt.turns
        counts = self._counts[prompt] = counts or Counter()
        for text in [turn.text for turn in self._twice(new, counts) if flow.telling(turn.text)][:1]:
            if known := flow.origins.get(text):
                write = replace(known.output.write, value=text)
                route = absence(flow, write, place, place.consumer, [text] * 2, noun="message", seen_chars=len(text))
                yield Repeated(flow, route)

    def _twice(self, new: list[Message], counts: Counter[str]) -> list[Message]:
        said, marks = self._said, [turn.tool_call_id or turn.text for turn in new]
        counts.update(marks)
        self._inherited.update({mark: counts[mark] - self._inherited[mark] for mark in marks if not said[mark]})
        turns = zip(new, marks, strict=True)
        twice = [t for t, m in turns if t.role != "user" and said[m] and counts[m] > said[m] + self._inherited[m]]
        return twice + [a for a, b in pairwise(new) if a.role == "user" and a == b and self._was_given_once(a)]

    def _was_given_once(self, message: Message) -> bool:
        """A user may say the same twice, but not in one turn."""
        text = self._flow.origins.get(message.text)
        if text is None or text.author not in ("user", "given") or text.output.node.id not in self._flow.trace.by_id:
            return False
        return texts_of(text.output.node.input).count(message.text) == 1


def _mark(message: Message) -> Hashable:
    return message.text or tuple((call.id, call.name) for call in message.tool_calls)
