"""One agent handing its conversation to another, and what a filter left out on the way."""

from collections.abc import Iterator, Sequence

from handoff_trace.analysis.detect.infer.receivers import message_texts
from handoff_trace.analysis.match.words import Haystack, Words
from handoff_trace.model.findings import Finding, Handoff, Write
from handoff_trace.model.trace import Call, Message, Step, Trace
from handoff_trace.spans.payload import Payload

# A message of which this much arrived, at either end, was cut and not dropped.
_END = 18


def conversation_handoffs(trace: Trace, found: list[Handoff]) -> list[Handoff]:
    handoffs = list(found)
    latest: dict[tuple[str | None, str], Step] = {}
    for step in trace.steps:
        giver = latest.get((step.parent_id, step.handed_from)) if step.handed_from else None
        calls = [*trace.calls_of(giver)[-1:], *trace.calls_of(step)[:1]] if giver else []
        if giver and len(calls) == 2 and all(any(message_texts(c.messages)) and not c.partial for c in calls):
            handoffs.append(_handoff(giver, step, *calls))
        latest[step.parent_id, step.name] = step
    return handoffs


def _handoff(giver: Step, taker: Step, last: Call, first: Call) -> Handoff:
    produced, seen = _turns((*last.messages, *last.replies)), _turns(first.messages)
    return Handoff(
        id=f"{taker.id}:conversation",
        writes=(Write(giver.name, _payload(produced), giver.id),),
        consumer=taker.name,
        consumer_id=taker.id,
        seen=_payload(seen),
        prompted=_payload(seen),
        call_id=first.id,
        inferred=True,
        findings=tuple(_dropped(giver, taker, last, produced, first)),
    )


def _turns(messages: Sequence[Message]) -> list[Message]:
    """Each agent has its own instructions, and the answer to a transfer only names the next agent."""
    return [
        m
        for m in messages
        if m.text and m.role != "system" and not (m.role == "tool" and m.text.startswith('{"assistant":'))
    ]


def _payload(messages: Sequence[Message]) -> Payload:
    return [{"role": message.role, "content": message.text} for message in messages]


def _dropped(giver: Step, taker: Step, last: Call, produced: Sequence[Message], first: Call) -> Iterator[Finding]:
    arrived = Haystack(map(Words, message_texts(first.messages)))
    tools = {call.id: call.name for message in last.messages for call in message.tool_calls}
    missing: dict[str | None, list[Message]] = {}
    for message in produced:
        words = Words(message.text).words
        if words and not arrived.contains(words[:_END]) and not arrived.contains(words[-_END:]):
            missing.setdefault(
                tools.get(message.tool_call_id, "a tool") if message.role == "tool" else None, []
            ).append(message)
    for tool, messages in missing.items():
        count = len(messages)
        what = f"The result of `{tool}`" if tool else "A message" if count == 1 else f"{count:,} messages"
        yield Finding(
            kind="dropped",
            # A handoff's filter is declared, and the trace cannot show whether the next agent needed more.
            severity="note",
            key=tool,
            producer=giver.name,
            consumer=taker.name,
            headline="left out of the handoff",
            message=f"{what} in {giver.name}'s conversation did not reach {taker.name}.",
            produced_chars=sum(len(message.text) for message in messages),
            seen_chars=0,
            fix=f"If {taker.name} needs it, keep it in the handoff's `input_filter`.",
        )
