"""The hop into the model: a prompt that did not fit its window, and a reply that was cut off."""

import re
from dataclasses import replace

from handoff_trace.model.findings import Finding, Handoff, Write
from handoff_trace.model.trace import Call, Node, Trace
from handoff_trace.spans.payload import UNRECORDED, Payload

_AT_LIMIT = frozenset({"length", "max_tokens", "max_output_tokens", "token_limit", "model_length"})
_UNFINISHED = frozenset({"unfinished", "incomplete"})
_LIMIT_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
_TOO_LONG = re.compile(
    r"context[_ ]length[_ ]exceeded|maximum context length|prompt is too long|exceeds? the (?:\w+ ){0,2}context",
    re.IGNORECASE,
)
# A limit this low asks for a label or a probe, and is meant to be reached.
_LABEL_TOKENS = 5
_USUAL_WINDOWS = frozenset(2**power - less for power in range(9, 18) for less in (0, 1))


def model_handoffs(trace: Trace, found: list[Handoff]) -> list[Handoff]:
    handoffs = list(found)
    # Read backwards, so that each call knows whether its step went on to get a whole reply.
    answered: dict[str, Call] = {}
    before = dict(zip((call.id for call in trace.calls[1:]), trace.calls, strict=False))
    for call in reversed(trace.calls):
        owner = trace.step_of(call) or call
        later = answered.get(owner.id)
        if finding := _overflow(call, before.get(call.id), owner.name):
            retried = call.status == "failed" and later is not None
            handoffs.append(_handoff(call, owner, _prompt(call), UNRECORDED, finding, retried))
        if finding := _output_cut(call, owner.name):
            continued = later is not None and _continues(later, call)
            handoffs.append(_handoff(call, owner, call.reply, call.reply, finding, continued))
        elif call.status == "ok":
            answered[owner.id] = call
    return handoffs


def _handoff(call: Call, owner: Node, produced: Payload, seen: Payload, finding: Finding, mended: bool) -> Handoff:
    if mended:
        finding = replace(finding, severity="note", message=f"{finding.message} A later call of the step went through.")
    return Handoff(
        id=f"{call.id}:{finding.key}",
        writes=(Write(owner.name, produced, owner.id),),
        consumer=finding.consumer,
        consumer_id=call.id,
        key=finding.key,
        seen=seen,
        call_id=call.id,
        boundary=call.model,
        source=call.source or owner.source,
        inferred=finding.kind == "context_overflow" and not call.overflow,
        findings=(finding,),
    )


def _prompt(call: Call) -> Payload:
    return "\n\n".join(message.text for message in call.messages if message.text) or UNRECORDED


def _continues(later: Call, cut: Call) -> bool:
    """Whether the later call asks the same again, or asks for the rest."""
    asked = [message.text for message in cut.messages]
    return bool(asked) and [message.text for message in later.messages[: len(asked)]] == asked


def _overflow(call: Call, previous: Call | None, name: str) -> Finding | None:
    window = call.context_window or _option(call, "num_ctx")
    of_window = f"the model's window of {window:,} tokens" if window else "the model's window"
    loss = True
    if call.status == "failed" and _TOO_LONG.search(call.error or ""):
        what = f"did not fit {of_window}, and the call was refused"
    elif call.overflow:
        what = f"did not fit {of_window}, so the server left part of it out"
    elif evidence := _evidence(call, window) or (previous and _stopped_growing(call, previous)):
        loss, sign = evidence
        what = f"{'did not fit' if loss else 'may not have fitted'} {of_window}: {sign}"
    else:
        return None
    prompt = _prompt(call)
    return Finding(
        kind="context_overflow",
        severity="loss" if loss else "note",
        key="prompt",
        producer=name,
        consumer=name,
        headline="did not fit the context window",
        message=f"{name}'s prompt {what}.",
        fix="Shorten the prompt, or use a larger window (`num_ctx` on Ollama).",
        produced_chars=None if prompt is UNRECORDED else len(prompt),
        hop="model",
    )


def _evidence(call: Call, window: int | None) -> tuple[bool, str] | None:
    """Whether it is sure, and the sign. Every word is at least one token, whatever the tokeniser."""
    read, ollama = call.input_tokens, (call.provider or "").lower() == "ollama"
    if call.status != "ok" or call.served or not (ollama or window or read in _USUAL_WINDOWS):
        return None
    words = sum(len(message.text.split()) for message in call.messages)
    if window and words > window:
        return True, f"it has {words:,} words"
    # Other providers may leave cached tokens out of the count.
    if read and read >= 32 and words > 1.1 * read:
        return ollama or read in _USUAL_WINDOWS, f"it has {words:,} words, and the model read only {read:,} tokens"
    if read and window and read >= window - 1:
        return True, f"the model read {read:,} tokens, which is all that it can"
    if read and read >= 2047 and read in _USUAL_WINDOWS and ollama and not window:
        return False, f"the model read {read:,} tokens, which is a usual size of window"
    return None


def _stopped_growing(call: Call, previous: Call) -> tuple[bool, str] | None:
    """Ollama drops a long conversation's oldest messages, which shows only as a count that does not keep up."""
    read, earlier, start = call.input_tokens, previous.input_tokens, len(previous.messages)
    if (call.provider or "").lower() != "ollama" or call.served or call.model != previous.model or not start:
        return None
    same_tools = (
        len({str(c.request.get("tools")) if isinstance(c.request, dict) else "" for c in (call, previous)}) == 1
    )
    if not read or not earlier or not same_tools or call.messages[:start] != previous.messages:
        return None
    # Templates leave out an assistant's reasoning, so only the other turns surely add tokens.
    added = sum(len(message.text.split()) for message in call.messages[start:] if message.role != "assistant")
    if added and read < earlier + added:
        return True, f"the conversation grew, but the tokens read went from {earlier:,} to {read:,}"
    return None


def _output_cut(call: Call, name: str) -> Finding | None:
    reason = (call.finish_reason or "").lower()
    if reason not in _AT_LIMIT and reason not in _UNFINISHED:
        return None
    limit = next(filter(None, (_option(call, option) for option in _LIMIT_NAMES)), None)
    if reason in _UNFINISHED:
        headline, how = "stopped unfinished", "stopped before it was finished"
        fix = "Check the server's log. Ollama ends a reply that repeats itself, which a better prompt or model avoids."
    else:
        headline = "stopped at the token limit"
        how = f"stopped at the limit of {limit:,} tokens" if limit else headline
        fix = "Raise the limit (`max_tokens`, or `num_predict` on Ollama), or ask for a shorter reply."
    return Finding(
        kind="output_cut",
        severity="note" if limit and limit <= _LABEL_TOKENS else "loss",
        key="reply",
        producer=name,
        consumer=None,
        headline=headline,
        message=f"The model's reply to {name} {how}.",
        fix=fix,
        seen_chars=len(call.reply) if call.replies else None,
        hop="model",
    )


def _option(call: Call, name: str) -> int | None:
    request = call.request if isinstance(call.request, dict) else {}
    options = request.get("options")
    value = request.get(name) or (options.get(name) if isinstance(options, dict) else None)
    return value if type(value) is int and value > 0 else None
