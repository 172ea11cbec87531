"""Traces built directly from the analysis model, on a clock that ticks once per event."""

from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from handoff_trace.analysis.analyse import analyse
from handoff_trace.model.trace import Call, Crossing, Message, Node, Step, Tool, ToolCall, Trace
from handoff_trace.spans.payload import UNRECORDED
from handoff_trace.spans.span import Span

PLAN = (
    "Drain the north tank before anyone opens the inspection hatch. Then measure the sediment depth at three points "
    'and write each figure in the "café" log.\nIf any reading is above nine centimetres, call the contractor today. '
    "Refill slowly, and never let the pressure pass four bar."
)
OTHER = (
    "The ferry leaves at quarter past six, and the night crossing is cancelled whenever the wind passes force eight."
)


def said(text):
    return Message("assistant", text)


def asks(**calls):
    """A reply that calls tools. Each keyword is a tool's name, and the call's id."""
    return Message("assistant", "", tuple(ToolCall(name, name, arguments) for name, arguments in calls.items()))


def answers(tool, text, **fields):
    return Message("tool", text, tool_call_id=tool, **fields)


class Builder:
    def __init__(self, input=UNRECORDED, start=1):
        self._clock, self._nodes, self._open = count(start), [], []
        self._begin(Node, "task", input=input)

    def _begin(self, kind, name, **fields):
        parent = self._nodes[self._open[-1]].id if self._open else None
        start = next(self._clock)
        span = Span(run_id="r", trace_id="t", span_id=f"{start:x}", parent_id=parent, name=name, start_ns=start)
        self._open.append(len(self._nodes))
        self._nodes.append(kind(span=span, name=name, **fields))

    def _end(self):
        place = self._open.pop()
        node = self._nodes[place]
        self._nodes[place] = replace(node, span=replace(node.span, end_ns=next(self._clock)))
        return self

    @contextmanager
    def inside(self, name, input=UNRECORDED, output=UNRECORDED, **fields):
        self._begin(Step, name, input=input, output=output, **fields)
        yield self
        self._end()

    def step(self, name, input=UNRECORDED, output=UNRECORDED, prompts=(), **fields):
        with self.inside(name, input, output, **fields):
            for prompt in prompts:
                self.call(prompt)
        return self

    def agent(self, name, prompt, reply):
        """A step that returns its model's reply."""
        with self.inside(name, output=reply):
            self.call(prompt, reply)
        return self

    def call(self, prompt, reply="ok", **fields):
        """Bare text is the user's in a prompt, and the assistant's as a reply."""
        turns = [prompt] if isinstance(prompt, str) else prompt
        messages = tuple(Message("user", turn) if isinstance(turn, str) else turn for turn in turns)
        replies = (said(reply) if isinstance(reply, str) else reply,)
        self._begin(Call, "chat", messages=messages, replies=replies, **fields)
        return self._end()

    def tool(self, name, output, **fields):
        self._begin(Tool, name, output=output, **fields)
        return self._end()

    @contextmanager
    def inside_tool(self, name, output, **fields):
        self._begin(Tool, name, output=output, **fields)
        yield self
        self._end()

    def handoff(self, produced, seen, **fields):
        self._begin(Crossing, "handoff", input=produced, output=seen, **fields)
        return self._end()

    def trace(self):
        return Trace(run_id="r", id="t", nodes=tuple(self._nodes))

    def analysis(self, accepted=(), earlier=()):
        return analyse(self.trace(), accepted, [turn.trace() for turn in earlier])

    def verdicts(self, earlier=()):
        """Rewordings have tests of their own."""
        found = self.analysis(earlier=earlier).findings
        return [(f.severity, f.kind, f.producer, f.lost) for f in found if f.kind != "omitted"]

    def findings(self):
        return self.analysis().findings

    def losses(self):
        return [(f.kind, f.producer, f.consumer, f.seen_chars) for f in self.findings() if f.is_loss]


DOCS = [
    "Herons nest in the alders along the eastern bank.",
    "Otters were seen twice below the weir in March.",
    "The reed bed has shrunk by a fifth since the last survey.",
    "Water voles are absent from the lower meadow.",
    "Kingfishers bred in the sand cliff for the first time.",
]


FIELDS = f"Summary: the tank needs cleaning soon.\nRisks: {OTHER}\nOwner: the night shift at the east works"


ASK = "Is the north tank safe to open this afternoon?"


IMAGE = {"type": "image", "image_url": "data:image/png;base64,AAAA"}


def agent(result, shown, **answer):
    """A model calls `look`, and its next prompt answers that call with `shown`."""
    with (trace := Builder()).inside("agent", role="agent"):
        trace.call(ASK, asks(look={})).tool("look", result, call_id="look")
        trace.call([ASK, asks(look={}), answers("look", shown, **answer)], "It is safe.")
    return trace
