"""Where something that a model wrote was passed on: to another model, or to the code of a later step."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from handoff_trace.analysis.match import Haystack, Words
from handoff_trace.model.payloads import as_text, parsed, texts
from handoff_trace.model.trace import Call, Message, Step, Trace
from handoff_trace.spans.payload import Payload

# A label, a name or a number has fewer words than this.
_FEWEST_WORDS = 4
# A prompt is searched for this many of the latest replies, and for as many more as would fit in it.
_RECENT = 24
# Code that takes a reply is looked for in this many of the next steps.
_NEXT_STEPS = 3


@dataclass(frozen=True)
class Wording:
    """A reply's text, or the arguments of its tool calls."""

    call: Call
    value: Payload
    is_delegation: bool = False

    @cached_property
    def passages(self) -> list[Words]:
        """Its texts that are long enough to tell something. Any one of them may be what is passed on."""
        found = map(Words, texts(parsed(self.value)))
        return [words for words in found if words.words.count(" ") + 1 >= _FEWEST_WORDS]


@dataclass(frozen=True, slots=True)
class StandIn:
    wording: Wording
    # The passages that were passed on.
    text: str
    # The consumer's first call that holds them, or the step that read them and called no model.
    consumer: Call | Step


def step_name(trace: Trace, node: Call | Step) -> str:
    return ((isinstance(node, Call) and trace.step_of(node)) or node).name


def readable(step: Step) -> Payload:
    """What the step has of its input. Of a state that is shared, that is only what it read."""
    if step.reads is not None and isinstance(step.input, dict):
        return {key: step.input[key] for key in step.reads if key in step.input}
    return step.input if step.state is None and step.superstep is None and step.role != "container" else None


def stand_ins(trace: Trace, *, in_code: bool) -> Iterator[StandIn]:
    """One for each wording and consumer. A model that is shown its own earlier turn is no consumer of it."""
    wordings: list[Wording] = []
    shown: dict[str, set[str]] = {}
    paired: set[tuple[int, str]] = set()
    for call in trace.calls:
        name = step_name(trace, call)
        known = shown.setdefault(name, set())
        new = [message for message in call.messages if message.text not in known]
        known.update(message.text for message in new)
        for wording, text in _held(trace, call, new, wordings) if wordings else ():
            if (id(wording), name) not in paired:
                paired.add((id(wording), name))
                yield StandIn(wording, text, call)
        wordings += _wordings(call)
    if in_code:
        prompted = {wording for wording, _ in paired}
        yield from _read_by_code(trace, [w for w in wordings if id(w) not in prompted and not w.is_delegation])


def _wordings(call: Call) -> Iterator[Wording]:
    if call.reply:
        yield Wording(call, call.reply)
    if arguments := [parsed(tool.arguments) for reply in call.replies for tool in reply.tool_calls]:
        yield Wording(call, arguments, is_delegation=True)


def _held(trace: Trace, call: Call, new: list[Message], wordings: list[Wording]) -> Iterator[tuple[Wording, str]]:
    prompt = Haystack(Words(message.text) for message in new)
    room = sum(len(message.text) for message in new)
    found: set[str] = set()
    for age, wording in enumerate(reversed(wordings)):
        room -= sum(len(passage.words) for passage in wording.passages) or 1
        if age >= _RECENT and room < 0:
            return
        held = [each for each in wording.passages if each.words not in found and prompt.holds(each.words)]
        if held and (wording.call.end_ns or 0) <= call.start_ns:
            # Of replies that are alike, the latest is the one that was passed on.
            found.update(passage.words for passage in held)
            if not _is_own_turn(trace, wording, call, new):
                yield wording, "\n".join(passage.text for passage in held)


def _is_own_turn(trace: Trace, wording: Wording, call: Call, new: list[Message]) -> bool:
    if step_name(trace, wording.call) != step_name(trace, call) or _system(wording.call) != _system(call):
        return False
    if wording.is_delegation:
        return any(message.tool_calls for message in call.messages)
    return any(message.role == "assistant" and message.text == wording.value for message in new)


def _system(call: Call) -> str:
    return next((message.text for message in call.messages[:1] if message.role == "system"), "")


def _read_by_code(trace: Trace, wordings: list[Wording]) -> Iterator[StandIn]:
    for wording in wordings:
        first = bisect_left(trace.steps, wording.call.end_ns or 0, key=lambda step: step.start_ns)
        for step in trace.steps[first : first + _NEXT_STEPS]:
            if not trace.calls_of(step):
                had = Haystack([Words(as_text(readable(step)))])
                if held := [passage.text for passage in wording.passages if had.holds(passage.words)]:
                    yield StandIn(wording, "\n".join(held), step)
                    break
