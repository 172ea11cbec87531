"""Handoffs that nobody declared, worked out from the data: one pass over the trace in order of time."""

from collections.abc import Iterator

from handoff_trace.analysis.detect.infer.arguments import Arguments
from handoff_trace.analysis.detect.infer.arrivals import Arrivals
from handoff_trace.analysis.detect.infer.ledger import Ledger
from handoff_trace.analysis.detect.infer.receivers import Receivers, message_texts
from handoff_trace.analysis.detect.infer.sources import Sources
from handoff_trace.model.findings import Handoff, Write
from handoff_trace.model.payloads import parsed, texts
from handoff_trace.model.trace import Call, Crossing, Node, Step, Tool, Trace
from handoff_trace.spans.payload import UNRECORDED, Payload


def inferred_handoffs(trace: Trace, found: list[Handoff]) -> list[Handoff]:
    plain = any(map(_takes_arguments, trace.steps))
    if not plain and not any(call.messages for call in trace.calls):
        return found
    return _Pass(trace, found, plain).run()


def _takes_arguments(step: Step) -> bool:
    in_graph = step.state is not None or step.superstep is not None
    return not in_graph and not step.input_is_prompt and step.input is not UNRECORDED


class _Pass:
    def __init__(self, trace: Trace, found: list[Handoff], plain: bool) -> None:
        self._trace, self._sources = trace, Sources()
        self._ledger = Ledger(found, self._sources)
        self._receivers = Receivers(trace, self._sources)
        self._arrivals = Arrivals(self._receivers, self._ledger)
        self._arguments = Arguments(self._receivers, self._ledger, self._arrivals) if plain else None

    def run(self) -> list[Handoff]:
        for starting, node in _timeline(self._trace):
            if starting:
                self._start(node)
            else:
                self._end(node)
        self._arrivals.follow_into_prompts()
        return list(self._ledger.handoffs.values())

    def _start(self, node: Node) -> None:
        if isinstance(node, Call):
            self._arrivals.examine(self._receivers.of(node))
            if not self._sources.by_words and not node.partial:
                for text in message_texts([message for message in node.messages if message.role == "user"]):
                    self._sources.add(Write(None, text), None, node, "prompt")
        elif type(node) is Node:
            self._given(node)
        elif isinstance(node, Step) and not node.input_is_prompt:
            if self._arguments and _takes_arguments(node):
                self._arguments.link(node)
                self._arrivals.examine(self._receivers.of(node))
            if _takes_arguments(node) or self._trace.calls_of(node) or self._trace.step_of(node) is None:
                self._given(node)

    def _given(self, node: Node) -> None:
        """What no step produced is the run's own input."""
        if node.input is not UNRECORDED:
            self._sources.add(Write(None, node.input), None, node, "code")
            if self._arguments:
                self._arguments.add(Write(None, node.input), node)

    def _end(self, node: Node) -> None:
        step = node if isinstance(node, Step) else self._trace.step_of(node)
        maker = step or node
        if isinstance(node, Crossing) and (handoff := self._ledger.handoffs.get(node.id)):
            for write in handoff.writes:
                self._sources.add(write, handoff.key, node, "code")
            last = handoff.writes[-1]
            self._sources.add(Write(last.producer, handoff.seen, last.span_id), handoff.key, node, "boundary")
        elif isinstance(node, Call):
            replies = [message.text for message in node.replies if message.text]
            for value in (*replies, *(call.arguments for message in node.replies for call in message.tool_calls)):
                self._sources.add(Write(maker.name, value, maker.id), None, node, "model", self._words(value))
        elif isinstance(node, Step | Tool) and node.output is not UNRECORDED:
            key = node.name if isinstance(node, Tool) and step else None
            self._sources.add(Write(maker.name, node.output, maker.id), key, node, "code")
            if self._arguments:
                self._arguments.add(Write(maker.name, node.output, maker.id), node)

    def _words(self, value: Payload) -> set[str]:
        return {self._sources.fold(text).words for text in texts(parsed(value))}


def _timeline(trace: Trace) -> Iterator[tuple[bool, Node]]:
    """Starts and ends. On a coarse clock ends come first, inner ones before outer, but never before their own start."""
    events = []
    for place, node in enumerate(trace.nodes):
        if type(node) is not Node or node.parent_id not in trace.by_id:
            events.append((node.start_ns, 1, place, 0))
            if node.end_ns is not None:
                events.append(
                    (node.end_ns, 0, -place, 1) if node.end_ns > node.start_ns else (node.start_ns, 1, place, 1)
                )
    return ((not ending, trace.nodes[abs(place)]) for _, _, place, ending in sorted(events))
