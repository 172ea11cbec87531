"""Where something that a model wrote was passed on: to another model, or to the code of a later step."""

from bisect import bisect_right
from dataclasses import dataclass

from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.values import Arrival, texts_of
from handoff_trace.model.payloads import parsed
from handoff_trace.model.trace import Call, Step, Trace
from handoff_trace.spans.payload import Payload

# A label, a name or a number has fewer words than this.
_FEWEST_WORDS = 4
# A field of a structured reply that is no sentence is an extracted value or a query, unless it is this long.
_FEWEST_IN_A_PHRASE, _STOPS = 14, (".", "!", "。", "！")


@dataclass(frozen=True, slots=True)
class StandIn:
    call: Call
    # It is in the arguments of the call's tool calls, and not in its reply.
    is_delegation: bool
    # The texts that were passed on.
    passages: list[str]
    # The consumer's first call that holds them, or the step that read them and called no model.
    consumer: Call | Step


def stand_ins(flow: Flow, *, in_code: bool) -> list[StandIn]:
    """One for each reply and consumer. With `in_code`, a reply that no model got counts where code read it."""
    found: dict[tuple[str, bool, str], StandIn] = {}
    for (text, is_delegation), calls in _passages(flow).items():
        whole = [each for each in flow.arrivals.get(flow.words(text), ()) if each.run is None and each.place.current]
        arrivals = [arrival for arrival in whole if arrival.place.hop == "prompted"]
        if in_code and not arrivals and not is_delegation:
            arrivals = [arrival for arrival in whole if not flow.first_prompt_in(arrival.place.node)][:1]
        for arrival in arrivals:
            # Of replies that are alike, the latest is the one that was passed on.
            before = bisect_right(calls, arrival.place.node.start_ns, key=_end)
            if before and _is_passed_on(flow.trace, calls[before - 1], arrival, is_delegation):
                stand_in = StandIn(calls[before - 1], is_delegation, [], arrival.place.node)
                passages = found.setdefault(
                    (stand_in.call.id, is_delegation, arrival.place.consumer.name), stand_in
                ).passages
                passages += [text] * (text not in passages)
    return list(found.values())


def _passages(flow: Flow) -> dict[tuple[str, bool], list[Call]]:
    """Each text that a model wrote and that is long enough to tell something, with the calls that wrote it."""
    passages: dict[tuple[str, bool], list[Call]] = {}
    for call in sorted(flow.trace.calls, key=_end):
        # In a rebuilt conversation, only a summary is judged.
        if call.rebuilt and any(reply.tool_calls for reply in call.replies):
            continue
        for is_delegation in (False, True):
            value = written(call, is_delegation)
            for text in texts_of(value):
                is_phrase = not is_delegation and text is not value and not text.rstrip().endswith(_STOPS)
                if flow.words(text).words.count(" ") + 1 >= (_FEWEST_IN_A_PHRASE if is_phrase else _FEWEST_WORDS):
                    passages.setdefault((text, is_delegation), []).append(call)
    return passages


def written(call: Call, is_delegation: bool) -> Payload:
    if is_delegation:
        return [parsed(tool.arguments) for reply in call.replies for tool in reply.tool_calls]
    return parsed(call.replies[0].text) if len(call.replies) == 1 else [parsed(reply.text) for reply in call.replies]


def _is_passed_on(trace: Trace, writer: Call, arrival: Arrival, is_delegation: bool) -> bool:
    """A model that is shown its own earlier turn, or the echo of a query, has been handed nothing."""
    if not isinstance(reader := arrival.place.node, Call):
        return True
    within = arrival.within.words.text
    if is_delegation:
        return any(message.role in ("user", "system") and within in message.text for message in reader.messages)
    if trace.name_of(writer) != trace.name_of(reader) or writer.system_text != reader.system_text:
        return True
    return next((message.role for message in reversed(reader.messages) if within in message.text), None) != "assistant"


def _end(call: Call) -> int:
    return call.end_ns or call.start_ns
