"""Which earlier prompt each prompt carries on from, and the summaries that were put between the two."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.places import Place
from handoff_trace.model.trace import Call, Message, Step

# The prompt that another continues is looked for among this many before it.
_RECENT = 12


@dataclass(eq=False)
class PromptTurns:
    place: Place
    call: Call

    @cached_property
    def turns(self) -> list[Message]:
        """Each agent has its own instructions, which are no part of the conversation."""
        return [message for message in self.call.messages if message.role != "system"]

    @cached_property
    def instructions(self) -> list[Message]:
        return [message for message in self.call.messages if message.role == "system"]

    @property
    def name(self) -> str:
        return self.place.consumer.name

    @property
    def agent(self) -> Step | None:
        step = self.place.consumer
        return step if isinstance(step, Step) and (step.role == "agent" or step.handed_from) else None

    def has(self, message: Message) -> bool:
        """As a turn of its own, under any role."""
        return _mark(message) in self._marks

    def extends(self, other: "PromptTurns") -> bool:
        return bool(other.turns) and self.turns[: len(other.turns)] == other.turns

    @cached_property
    def _marks(self) -> set[Hashable]:
        return set(map(_mark, self.turns))


@dataclass(frozen=True, slots=True)
class Continuation:
    """`prompt` carries on from `before`, and does not simply add to it."""

    before: PromptTurns
    prompt: PromptTurns
    # The calls since `before` whose replies now stand in front of what is left of it.
    leading: list[PromptTurns]


def prompts_of(flow: Flow) -> list[PromptTurns]:
    """Those that the trace holds whole."""
    calls = ((place, place.node) for place in flow.places if isinstance(place.node, Call))
    return [PromptTurns(place, call) for place, call in calls if call.messages and not call.partial]


def continuations(flow: Flow, prompts: Sequence[PromptTurns]) -> Iterator[Continuation]:
    for position, prompt in enumerate(prompts):
        start = prompt.call.start_ns
        recent = prompts[max(position - _RECENT, 0) : position]
        ended = [other for other in reversed(recent) if (other.call.end_ns or start + 1) <= start]
        before = _continued(flow, prompt, ended)
        if before and not prompt.extends(before):
            # A conversation may be asked for its own summary. With nothing else of it left, that is just its last word.
            since = ended[: ended.index(before) + any(map(prompt.has, before.turns))]
            yield Continuation(before, prompt, [other for other in since if _leads(flow, other, prompt, before)])


def _continued(flow: Flow, prompt: PromptTurns, ended: Sequence[PromptTurns]) -> PromptTurns | None:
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
        if any(map(prompt.has, other.turns)) or _has_last_word(prompt, other):
            return other
    return None


def _has_last_word(prompt: PromptTurns, other: PromptTurns) -> bool:
    """Whether the reply that ended the other conversation is one of its turns. As a result, that is only a report."""
    said = set(map(_mark, other.call.replies))
    conversing = len(other.turns) > 1 or prompt.name == other.name
    return conversing and any(_mark(turn) in said and turn.role != "tool" for turn in prompt.turns)


def _leads(flow: Flow, writer: PromptTurns, prompt: PromptTurns, before: PromptTurns) -> bool:
    """Whether the writer's reply is new in the prompt, and stands in front of what is left of `before`."""
    arrivals = flow.arrivals.get(flow.words(writer.call.reply), ())
    holders = {arrival.within.words.text for arrival in arrivals if arrival.place is prompt.place and not arrival.run}
    for message in prompt.call.messages[:-1] if holders else ():
        if message.role != "system" and before.has(message):
            break
        if message.text in holders:
            return True
    return False


def _mark(message: Message) -> Hashable:
    return message.text or tuple((call.id, call.name) for call in message.tool_calls)
