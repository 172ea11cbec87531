"""How one finding is undone. It is done where it happened, by the first of `_WAYS` that applies."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from handoff_runners.ablation.parent import RecordedRun
from handoff_runners.ablation.record import Line, cuts_inside, request_in, step_name, uncut
from handoff_trace.model.answer import input_of
from handoff_trace.model.findings import Analysis, Finding, Handoff, Remnant
from handoff_trace.model.ledger import Edge
from handoff_trace.model.payloads import as_text, has_unknown, holds
from handoff_trace.model.trace import Call, Crossing, Node, Observation, Step, Trace
from handoff_trace.providers.api import ModelRequest
from handoff_trace.runtime.interventions.instructions import Edits, PromptEdit, SettingEdit, Site, StateEdit, Swap
from handoff_trace.runtime.interventions.noise import MASK
from handoff_trace.runtime.interventions.prompts import SHORT, put_back
from handoff_trace.runtime.interventions.values import gathered, replaced
from handoff_trace.spans import keys
from handoff_trace.spans.keys import CUTS
from handoff_trace.spans.masks import holds_mask
from handoff_trace.spans.payload import UNRECORDED, Payload

# The kinds that take something away.
TAKING = frozenset(
    {"truncated", "dropped", "overwritten", "merge_lost", "omitted", "altered", "output_cut", "context_overflow"}
)
_MASKED = "The lost text holds a masked secret, which is never put back."
_INSIDE = "It cannot be undone without running {0}. Pass --allow {0}."
_REPLY_LIMITS = (
    *(("max_tokens",), ("max_completion_tokens",), ("max_output_tokens",), ("options", "num_predict")),
    *(("generationConfig", "maxOutputTokens"), ("inferenceConfig", "maxTokens")),
)
_LONGER = 4
_MEDIA = re.compile(r"data:[\w/+.-]+;base64,|[A-Za-z0-9+/]{200}")
_LEAST_TOKENS = 1024
# A longer `lost` is only its ends.
_WHOLE_LOST = 64 * 1024


@dataclass(frozen=True, slots=True)
class Undo:
    edits: Edits
    # The first span that it changes.
    at: Node
    # The watched cut to undo at its line; and whether that is in a tool which will not run, so in its result.
    line: Line | None = None
    is_in_result: bool = False
    # How many characters it puts back.
    adds: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class PlacedFinding:
    analysis: Analysis
    handoff: Handoff
    finding: Finding

    @property
    def trace(self) -> Trace:
        return self.analysis.trace

    @property
    def edges(self) -> list[Edge]:
        """Where the ledger has the loss."""
        return [edge for edge in self.analysis.ledger.edges if edge.handoff_id == self.handoff.id]

    @property
    def consumer(self) -> Node | None:
        return self.trace.by_id.get(self.handoff.consumer_id or "")

    @property
    def lost_chars(self) -> int:
        """The finding's own text of it is only the ends of a long one."""
        lost = len(self.finding.lost or "")
        return lost if lost < _WHOLE_LOST else (self.finding.produced_chars or lost) - (self.finding.seen_chars or 0)

    @property
    def line(self) -> Line:
        return self.finding.source or "", self.finding.expression or ""

    @property
    def cut(self) -> tuple[Node, Observation] | None:
        """What watched code did at the line, and the first span that it reached. No line restores a summary."""
        if self.finding.kind == "omitted":
            return None
        seen = ((node, each) for node in self.trace.nodes for each in node.observations)
        cuts = ((node, each) for node, each in seen if each.operation in CUTS and each.kept is not UNRECORDED)
        return next((found for found in cuts if (found[1].source, found[1].expression) == self.line), None)

    @property
    def produced(self) -> Payload:
        own = [write.value for write in self.handoff.writes if write.producer == self.finding.producer]
        return own[0] if own else self.handoff.produced

    @property
    def calls(self) -> list[Call]:
        """The call that went without; where that is not known, each of the consumer's."""
        trace, handoff = self.trace, self.handoff
        named = [call for call in trace.calls if call.id == handoff.call_id]
        return named or [c for c in trace.calls if any(n.id == handoff.consumer_id for n in (c, *trace.ancestors(c)))]


def undo(loss: PlacedFinding, parent: RecordedRun, with_secrets: Collection[Line]) -> Undo | str:
    """The edits, or else the reason why there are none."""
    if loss.finding.kind not in TAKING:
        return "Nothing was taken away that could be put back. Fix the code, and compare the two runs with `summary`."
    if (cut := loss.cut) and loss.line not in with_secrets:
        return _at_its_line(loss, *cut, parent)
    found = next(filter(None, (way(loss) for way in _WAYS)), "No model call or graph node that came after it is known.")
    holder = isinstance(found, Undo) and parent.holder_of(loss.trace, found.at)
    return _INSIDE.format(holder.span.name) if holder else found


def lines_with_secrets(traces: Iterable[Trace]) -> set[Line]:
    """The cuts that kept a secret from a model on some task. At its line, one could only be undone on all of them."""
    cuts = (each for trace in traces for node in trace.nodes for each in node.observations)
    return {
        (cut.source, cut.expression)
        for cut in cuts
        if cut.operation in CUTS and _masked_chars(cut.whole) > _masked_chars(cut.kept)
    }


def _masked_chars(value: Payload) -> int:
    return sum(map(len, MASK.findall(as_text(value))))


def _at_its_line(loss: PlacedFinding, at: Node, cut: Observation, parent: RecordedRun) -> Undo | str:
    """The line of a tool that is held back never runs, so there the recorded result gets the recorded whole."""
    held = (node for node in loss.trace.nodes if parent.holder_of(loss.trace, node) is node)
    around = [tool for tool in held if cut in cuts_inside(loss.trace, tool)]
    if around and all(uncut(tool.output, cut) == tool.output for tool in around):
        return _INSIDE.format(around[0].span.name)
    return Undo(Edits(), at, loss.line, is_in_result=bool(around))


def site_of(trace: Trace, handoff: Handoff) -> Site | None:
    """The `handoff` or `merge` call, if another value can be given in its place."""
    crossing, values = trace.by_id.get(handoff.id), [write.value for write in handoff.writes]
    if not isinstance(crossing, Crossing) or crossing.reference is not UNRECORDED or not crossing.source:
        return None
    if len(values) > 1 and gathered(values, handoff.seen) is None:
        return None
    return Site.of("+".join(sorted(crossing.producers)) or None, crossing.consumer, crossing.key, crossing.source)


def takes_as_argument(step: Node | None, value: Payload) -> bool:
    """Whether the value is an argument of a decorated step, or a part of one."""
    return step is not None and skippable(step) and _is_given(step, value)


def skippable(step: Node) -> bool:
    return bool(step.span.attributes.get(keys.STEP_SKIPPABLE))


def producers_of(handoff: Handoff) -> str | None:
    return "+".join(sorted({write.producer for write in handoff.writes if write.producer})) or None


def source_of(trace: Trace) -> str:
    return as_text(input_of(trace))


def _is_given(step: Node, value: Payload) -> bool:
    plain = isinstance(value, str | list | dict) and bool(value)
    return plain and replaced(step.input, value, None) is not step.input


def _at_the_model(loss: PlacedFinding) -> Undo | str | None:
    return in_the_request(loss) if loss.finding.hop == "model" else None


def _raised(loss: PlacedFinding, call: Call, request: ModelRequest) -> SettingEdit | None:
    step = step_name(loss.trace, call)
    if loss.finding.kind == "context_overflow":
        # At two characters a token, with room for the reply.
        size = sum(len(message.text) for message in call.messages) // 2 + _LEAST_TOKENS
        return (
            SettingEdit(step, ("options", "num_ctx"), 1 << size.bit_length())
            if request.api.provider == "ollama"
            else None
        )
    for path in _REPLY_LIMITS if call.finish_reason == "length" else ():
        limit: Payload = request.body
        for name in path:
            limit = limit.get(name) if isinstance(limit, dict) else None
        if isinstance(limit, int) and limit > 0:
            return SettingEdit(step, path, max(_LONGER * limit, _LEAST_TOKENS))
    return None


def _at_the_handoff(loss: PlacedFinding) -> Undo | None:
    site = site_of(loss.trace, loss.handoff) if _is_on_arrival(loss) else None
    return Undo(Edits(opened=(site,)), loss.trace.by_id[loss.handoff.id]) if site else None


def _in_the_arguments(loss: PlacedFinding) -> Undo | str | None:
    return _swapped(loss) if takes_as_argument(loss.consumer, loss.handoff.seen) else None


def _in_the_state(loss: PlacedFinding) -> Undo | str | None:
    node, key, kind = loss.consumer, loss.handoff.key, loss.finding.kind
    if not (isinstance(node, Step) and _is_node(node) and key and _is_on_arrival(loss)) or kind in (
        "truncated",
        "altered",
    ):
        return None
    updates = [loss.trace.root.input, *(step.output for step in loss.trace.steps)]
    is_live = any(isinstance(update, dict) and key in update for update in updates)
    if not is_live and (key not in (node.reads or ()) or has_unknown(loss.produced)):
        return None
    if not is_live and holds_mask(loss.produced):
        return _MASKED
    edit = StateEdit(
        node=node.span.name,
        key=key,
        producer=loss.finding.producer,
        recorded=loss.produced,
        is_live=is_live,
        joins=kind != "dropped",
    )
    return Undo(Edits(states=(edit,)), node)


def in_the_request(
    loss: PlacedFinding, request_of: Callable[[Call], ModelRequest | None] = request_in
) -> Undo | str | None:
    reason = None
    for call in loss.calls:
        if (request := request_of(call)) is None:
            reason = "Its model call was not recorded at an HTTP client, so the request cannot be changed."
        elif loss.finding.hop == "model":
            if setting := _raised(loss, call, request):
                return Undo(Edits(settings=(setting,)), call)
            reason = "The server's own limit or filter did it, and no setting of the request can undo that."
        else:
            for edit in _prompt_edits(loss, call):
                if holds_mask([edit.addition, [cut.whole for cut in edit.cuts]]):
                    return _MASKED
                if put_back(request, edit, source_of(loss.trace)) is not request:
                    return Undo(Edits(prompts=(edit, *_for_later_steps(loss, call, edit))), call)
            reason = "The prompt already holds what was lost, or that is not text."
    return reason


def _for_later_steps(loss: PlacedFinding, call: Call, edit: PromptEdit) -> list[PromptEdit]:
    """A step's output that reached no prompt may have been meant for any later step, so each of them gets it."""
    trace, values = loss.trace, [edge.value for edge in loss.edges if edge.value.kind != "result"]
    is_unused = any(unit.fate != "prompted" for value in values for unit in value.units)
    if loss.finding.kind != "dropped" or not edit.addition or not is_unused:
        return []
    later: dict[str, PromptEdit] = {}
    for each in itertools.dropwhile(lambda other: other is not call, trace.calls):
        if (step := step_name(trace, each)) not in (edit.step, edit.producer, *later):
            later[step] = replace(edit, step=step, calls_before=_calls_before(trace, each))
    return list(later.values())


def _calls_before(trace: Trace, call: Call) -> int:
    """Those of the same step."""
    earlier = itertools.takewhile(lambda other: other is not call, trace.calls)
    return sum(step_name(trace, other) == step_name(trace, call) for other in earlier)


def _prompt_edits(loss: PlacedFinding, call: Call) -> list[PromptEdit]:
    """In its place if it left a remnant, and else added."""
    trace, handoff, finding = loss.trace, loss.handoff, loss.finding
    step, produced, lost = step_name(trace, call), loss.produced, finding.lost or ""
    label = f"{finding.key or 'Output'} from {finding.producer or 'the input'}"
    if finding.kind == "omitted":
        summary = as_text(handoff.seen)
        return [PromptEdit(step=step, producer=finding.step, addition=lost, after=summary, label=label)]
    cuts = handoff.remnants
    if not cuts and isinstance(handoff.arrived, str) and isinstance(produced, str) and finding.kind != "dropped":
        cuts = (Remnant(handoff.arrived, produced),)
    own = tuple(cut for cut in cuts if lost[:SHORT] in cut.whole) if len(handoff.findings) > 1 else cuts
    # A list's remnant stands for no one text, so nothing that is made anew can take its place.
    is_text = all(holds(produced, cut.whole) for cut in cuts)
    least = max(SHORT, min((len(cut.kept) for cut in cuts), default=0) // 2) if is_text else 0
    if len(lost) >= _WHOLE_LOST:
        lost = "" if has_unknown(produced) else as_text(produced)
    return [
        PromptEdit(step=step, producer=finding.producer, cuts=own or cuts, least_kept=least),
        PromptEdit(
            step=step,
            producer=finding.producer,
            addition="" if _MEDIA.search(lost) else lost,
            label=label,
            is_whole=lost == produced,
            calls_before=_calls_before(trace, call),
        ),
    ]


def _in_a_nodes_input(loss: PlacedFinding) -> Undo | str | None:
    return (
        _swapped(loss)
        if loss.consumer and _is_node(loss.consumer) and _is_given(loss.consumer, loss.handoff.seen)
        else None
    )


def _swapped(loss: PlacedFinding) -> Undo | str | None:
    handoff, consumer = loss.handoff, loss.consumer
    if not (consumer and _is_on_arrival(loss)) or len(handoff.writes) != 1 or has_unknown(handoff.produced):
        return None
    if holds_mask(handoff.produced):
        return _MASKED
    return Undo(Edits(swaps=(Swap(consumer.span.name, handoff.seen, handoff.produced),)), consumer)


def _is_on_arrival(loss: PlacedFinding) -> bool:
    return loss.finding.hop == "received" and loss.finding.kind != "omitted"


def _is_node(node: Node | None) -> bool:
    return isinstance(node, Step) and (node.state is not None or node.superstep is not None)


_WAYS: tuple[Callable[[PlacedFinding], Undo | str | None], ...] = (
    _at_the_model,
    _at_the_handoff,
    _in_the_arguments,
    _in_the_state,
    in_the_request,
    _in_a_nodes_input,
)
