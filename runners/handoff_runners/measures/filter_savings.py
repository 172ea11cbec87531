"""The prompt tokens that declared filters saved.

What was held back never met a tokenizer, so this is an estimate: its characters, at the tokens per character of each
call that the consumer then made.
"""

from collections.abc import Iterator

from handoff_trace.model.findings import Analysis
from handoff_trace.model.payloads import size
from handoff_trace.model.trace import Call, Crossing, Step, Trace
from handoff_trace.results.measure import Measure


def filter_savings(analysis: Analysis) -> Iterator[Measure]:
    trace = analysis.trace
    savings: list[float | None] = []
    for handoff in analysis.handoffs:
        crossing, consumer = trace.by_id.get(handoff.id), trace.by_id.get(handoff.consumer_id or "")
        if isinstance(crossing, Crossing) and crossing.intended and isinstance(consumer, Step):
            produced, seen = size(handoff.produced), size(handoff.seen)
            held_back = None if produced is None or seen is None else max(produced - seen, 0)
            savings += [
                _tokens(held_back, call) for call in _calls(trace, consumer) if call.start_ns >= crossing.start_ns
            ]
    if savings:
        total = None if None in savings else round(sum(filter(None, savings)))
        yield Measure("tokens saved by filters (estimate)", total, "tokens")


def _calls(trace: Trace, consumer: Step) -> Iterator[Call]:
    """The calls of the step and of its retries, each of which would have carried the text."""
    steps = [consumer]
    for step in trace.steps:
        if (step.name, step.parent_id) == (consumer.name, consumer.parent_id) and step.start_ns > consumer.start_ns:
            if (step.attempt or 1) == 1:
                break
            steps.append(step)
    return (call for step in steps for call in trace.calls_of(step) if call.status == "ok")


def _tokens(chars: int | None, call: Call) -> float | None:
    prompt = sum(len(message.text) for message in call.messages)
    if chars is None or call.input_tokens is None or not prompt:
        return None
    return chars * call.input_tokens / prompt
