"""The places where a value can arrive: a step's input and an LLM call's prompt."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from handoff_trace.analysis.detect.infer.sources import Sources
from handoff_trace.analysis.match.words import Haystack
from handoff_trace.model.findings import Hop
from handoff_trace.model.payloads import as_text, parts
from handoff_trace.model.trace import Call, Message, Step, Trace
from handoff_trace.spans.payload import UNRECORDED, Payload


class Receiver:
    def __init__(self, receivers: "Receivers", node: Step | Call, peers: "list[Receiver]") -> None:
        self._receivers, self._peers, self._place = receivers, peers, len(peers)
        self.node = node
        self.step = node if isinstance(node, Step) else receivers.trace.step_of(node)
        # A call outside any step stands for itself.
        self.consumer = self.step or node
        self.hop: Hop = "received" if isinstance(node, Step) else "prompted"

    @cached_property
    def haystack(self) -> Haystack:
        node = self.node
        found = _payload_texts(node.input) if isinstance(node, Step) else message_texts(node.messages)
        return Haystack(map(self._receivers.sources.fold, found))

    @property
    def everything(self) -> Haystack:
        """All that the consumer got at this hop: for a call, every prompt of its step."""
        return self._receivers.prompts_of(self.step) if self.step and self.step is not self.node else self.haystack

    @property
    def given(self) -> Haystack | None:
        """The input of the step, if the trace holds it."""
        if self.step is None or self.step.input is UNRECORDED or self.step.input_is_prompt:
            return None
        return self._receivers.of(self.step).haystack

    def neighbours(self, reach: int) -> "list[Receiver]":
        """The receivers of the same sort that started just before and after."""
        place = self._place
        return self._peers[max(place - reach, 0) : place] + self._peers[place + 1 : place + 1 + reach]

    def other_rounds(self) -> "list[Haystack]":
        """What the consumer got in the nearby rounds of a loop; nothing unless it ran at least three times."""
        rounds = [other.haystack for other in self.neighbours(12) if other.consumer.name == self.consumer.name]
        return rounds if len(rounds) > 1 else []

    def following(self) -> "Iterator[Receiver]":
        return (self._peers[place] for place in range(self._place + 1, len(self._peers)))


class Receivers:
    def __init__(self, trace: Trace, sources: Sources) -> None:
        self.trace, self.sources = trace, sources
        self._by_id: dict[str, Receiver] = {}
        self._prompts: dict[str, Haystack] = {}
        for nodes in (trace.steps, trace.calls):
            peers: list[Receiver] = []
            for node in nodes:
                peers.append(Receiver(self, node, peers))
                self._by_id[node.id] = peers[-1]

    def of(self, node: Step | Call) -> Receiver:
        return self._by_id[node.id]

    def prompts_of(self, step: Step) -> Haystack:
        if step.id not in self._prompts:
            prompts = [self.of(call).haystack for call in self.trace.calls_of(step)]
            together = prompts[0] if len(prompts) == 1 else Haystack(text for p in prompts for text in p.texts)
            self._prompts[step.id] = together
        return self._prompts[step.id]


def message_texts(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages:
        if message.text:
            yield message.text
        yield from (as_text(call.arguments) for call in message.tool_calls if call.arguments)


def _payload_texts(value: Payload) -> Iterator[str]:
    return (as_text(part) for _, part in parts(value) if isinstance(part, str | int | float))
