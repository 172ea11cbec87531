"""Choosing the call to send again, and the server to send it to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from handoff_runners.models.ollama import Ollama
from handoff_runners.models.openai_compatible import OpenAICompatible, configured_url
from handoff_runners.recall.restore import restore
from handoff_trace.errors import InputError
from handoff_trace.model.findings import Analysis, Handoff
from handoff_trace.model.trace import Call, Message, Trace


@dataclass(frozen=True, slots=True)
class Recall:
    call: Call
    # The prompt with the lost text put back, and how that was done.
    messages: tuple[Message, ...]
    how: str
    # From this machine's settings alone. An address in a trace is someone else's word, and is never used.
    server: str
    on_ollama: bool

    @property
    def model(self) -> str | None:
        return self.call.model

    @property
    def request(self) -> Mapping[str, Any]:
        return self.call.request if isinstance(self.call.request, dict) else {}


def plan_recall(analysis: Analysis, handoff: Handoff) -> Recall:
    """Raises `InputError`, saying why, where there is no call to send or nothing to put back."""
    trace, consumer = analysis.trace, handoff.consumer or "the consumer"
    if handoff.findings and all(finding.hop == "model" for finding in handoff.findings):
        raise InputError("This was lost in the model, not the prompt. Run again with a larger window or token limit.")
    calls = _calls(trace, handoff)
    if not calls:
        raise InputError(f"The trace holds no LLM call with its prompt in {consumer}, so there is none to send again.")
    source = trace.root.input if isinstance(trace.root.input, str) else ""
    tries = [(call, restore(call.messages, handoff, source)) for call in calls]
    call, restored = next((each for each in tries if each[1].in_place), tries[0])
    if not restored.in_place and not restored.appended:
        raise InputError(f"The prompt of {consumer} already holds what was produced, so there is nothing to put back.")
    how = "The lost text is put back in its place."
    if restored.appended:
        what = "Some of the lost text" if restored.in_place else "The lost text"
        how = f"{what} left no trace in the prompt, so it is added at the end."
    url = None if _was_ollama(call) else configured_url(call.provider)
    server = OpenAICompatible(url).url if url else Ollama().url
    return Recall(call, restored.messages, how, server, on_ollama=url is None)


def _calls(trace: Trace, handoff: Handoff) -> list[Call]:
    """The consumer's calls, with the one that the handoff is known to have reached first."""
    inside = [c for c in trace.calls if any(node.id == handoff.consumer_id for node in (c, *trace.ancestors(c)))]
    named = [call for call in trace.calls if call.id == handoff.call_id]
    return [call for call in named or inside if any(message.text for message in call.messages)]


def _was_ollama(call: Call) -> bool:
    if call.provider:
        return "ollama" in call.provider.lower()
    return isinstance(call.request, dict) and "options" in call.request
