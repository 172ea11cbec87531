"""The places where a value can arrive: a step's input and a model call's prompt."""

from dataclasses import dataclass, field

from handoff_trace.analysis.lineage.values import Piece
from handoff_trace.analysis.match.index import Run
from handoff_trace.model.ledger import Hop
from handoff_trace.model.trace import Call, Node, Step
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown


@dataclass(eq=False, slots=True)
class Place:
    node: Step | Call
    # The step, or a call that is in none.
    consumer: Node
    # Its position among the trace's places, in order of time.
    order: int
    # False in the earlier turns of a conversation, whose findings have been told.
    current: bool
    # The texts that this consumer gets here for the first time at this hop.
    fresh: list[Piece] = field(default_factory=list)

    @property
    def hop(self) -> Hop:
        return "prompted" if isinstance(self.node, Call) else "received"

    @property
    def is_unsure(self) -> bool:
        """Whether the consumer may have got more than the trace shows, or read less."""
        node = self.node
        return node.partial if isinstance(node, Call) else node.reads is None and is_in_graph(node)


@dataclass(frozen=True, slots=True)
class Arrival:
    place: Place
    # The text there that holds it, and which stretch of it that holds; None for all of it.
    within: Piece
    run: Run | None = None


def is_in_graph(step: Step) -> bool:
    return step.state is not None or step.superstep is not None


def input_read(step: Step) -> Payload:
    """A step has what it read, not what lies unread in its state."""
    if step.input_is_prompt:
        return UNRECORDED
    if step.reads is None or not is_in_graph(step) or not isinstance(step.input, dict) or is_unknown(step.input):
        return step.input
    return {key: step.input[key] for key in step.reads if key in step.input}
