"""`context_overflow`: a prompt did not fit the model's window."""

from collections.abc import Iterator

from handoff_trace.analysis.findings.evidence import Evidence, finding
from handoff_trace.analysis.findings.model_hop import model_handoff, option, with_later_calls
from handoff_trace.model.findings import Handoff
from handoff_trace.model.trace import Call, Trace
from handoff_trace.providers.endings import is_too_long
from handoff_trace.spans.payload import UNRECORDED

_USUAL_WINDOWS = frozenset(2**power - less for power in range(9, 18) for less in (0, 1))

Sign = tuple[Evidence, str]


def overflows(trace: Trace) -> Iterator[Handoff]:
    before = dict(zip((call.id for call in trace.calls[1:]), trace.calls, strict=False))
    for call, owner, later in with_later_calls(trace, {call.id for call in trace.calls if call.status == "ok"}):
        window = call.context_window or option(call, "num_ctx")
        if not (sign := _reported(call) or _counted(call, window) or _stopped_growing(call, before.get(call.id))):
            continue
        evidence, how = sign
        sequel = ""
        if call.status == "failed" and later:
            evidence, sequel = "made_good", " A later call of the step went through."
        fitted = "may not have fitted" if evidence == "unsettled" else "did not fit"
        size = f" of {window:,} tokens" if window and not _read_less(call, window) else ""
        prompt = "\n\n".join(message.text for message in call.messages if message.text)
        found = finding(
            evidence,
            "context_overflow",
            key="prompt",
            producer=owner.name,
            consumer=owner.name,
            step=owner.name,
            headline="did not fit the context window",
            message=f"{owner.name}'s prompt {fitted} the model's window{size}{how}.{sequel}",
            fix="Shorten the prompt, or use a larger window. On Ollama that is `num_ctx`, or `OLLAMA_CONTEXT_LENGTH` "
            "for its OpenAI endpoint.",
            produced_chars=len(prompt) or None,
            hop="model",
        )
        yield model_handoff(call, owner, prompt or UNRECORDED, UNRECORDED, found)


def _read_less(call: Call, window: int) -> bool:
    """The window that the request asked for cannot be the one in force."""
    return not call.context_window and bool(call.input_tokens) and (call.input_tokens or 0) < window / 3


def _reported(call: Call) -> Sign | None:
    if call.status == "failed":
        refused = call.overflow or is_too_long(call.error or "")
        return ("ended_early", ", and the call was refused") if refused else None
    return ("ended_early", ", so the server left part of it out") if call.overflow else None


def _counted(call: Call, window: int | None) -> Sign | None:
    """Every word is at least one token, whatever the tokeniser."""
    read, ollama = call.input_tokens, (call.provider or "").lower() == "ollama"
    cuts = ollama or call.server_may_cut or read in _USUAL_WINDOWS
    if call.status != "ok" or call.served or not (cuts or window):
        return None
    words = sum(len(message.text.split()) for message in call.messages)
    if window and words > window:
        return "ended_early", f": it has {words:,} words"
    # Other providers may leave cached tokens out of the count.
    if read and read >= 32 and words > 1.1 * read:
        return (
            "ended_early" if cuts else "unsettled",
            f": it has {words:,} words, and the model read only {read:,} tokens",
        )
    if read and window and read >= window - 1:
        return "ended_early", f": the model read {read:,} tokens, which is all that it can"
    if read and read >= 2047 and read in _USUAL_WINDOWS and ollama and not window:
        return "unsettled", f": the model read {read:,} tokens, which is a usual size of window"
    return None


def _stopped_growing(call: Call, previous: Call | None) -> Sign | None:
    """A server that drops a conversation's oldest messages shows it only in a count that does not keep up."""
    cuts = (call.provider or "").lower() == "ollama" or call.server_may_cut
    if not cuts or previous is None or call.served or call.model != previous.model or not previous.messages:
        return None
    read, earlier, start = call.input_tokens, previous.input_tokens, len(previous.messages)
    tools = {str(c.request.get("tools")) if isinstance(c.request, dict) else "" for c in (call, previous)}
    if not read or not earlier or len(tools) > 1 or call.messages[:start] != previous.messages:
        return None
    # Templates leave out an assistant's reasoning, so only the other turns surely add tokens.
    added = [message.text for message in call.messages[start:] if message.role != "assistant"]
    words = sum(len(text.split()) for text in added)
    if words and read < earlier + words:
        return "ended_early", f": the conversation grew, but the tokens read went from {earlier:,} to {read:,}"
    # At the earlier prompt's rate, but no higher than that of prose, since a template's own tokens inflate it.
    rate = min(earlier / max(sum(len(message.text) for message in previous.messages), 1), 1 / 4)
    expected = earlier + round(rate * sum(map(len, added)))
    if call.context_window and expected > call.context_window and read < 0.85 * expected:
        return "unsettled", f": the conversation grew to about {expected:,} tokens, and the model read {read:,}"
    return None
