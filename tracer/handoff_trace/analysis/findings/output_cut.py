"""`output_cut`: a reply stopped before its end."""

from collections.abc import Iterator

from handoff_trace.analysis.findings.evidence import Evidence, finding
from handoff_trace.analysis.findings.model_hop import model_handoff, option, with_later_calls
from handoff_trace.model.findings import Handoff
from handoff_trace.model.trace import Call, Trace
from handoff_trace.providers.endings import CUT, ending_of

_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens", "num_predict")
# A limit this low asks for a label or a probe, and is meant to be reached.
_LABEL_TOKENS = 5
# By finish reason: what happened, and the fix.
_CAUSES = {
    "length": (
        "stopped at the token limit",
        "Raise the limit (`max_tokens`, or `num_predict` on Ollama), or ask for a shorter reply.",
    ),
    "context_window": (
        "stopped at the end of the context window",
        "Shorten the prompt, or use a model with a larger window.",
    ),
    "content_filter": (
        "was stopped by a content filter",
        "Check the reply's finish reason before you pass it on, and ask again in other words.",
    ),
    "unfinished": (
        "stopped unfinished",
        "Check the server's log. Ollama ends a reply that repeats itself, which a better prompt or model avoids.",
    ),
}
_CAUSES["incomplete"] = ("stopped unfinished", "Check the reply's status before you pass it on, and ask again.")


def cut_outputs(trace: Trace) -> Iterator[Handoff]:
    causes = {call.id: ending for call in trace.calls if (ending := ending_of(call.finish_reason)) in CUT}
    whole = {call.id for call in trace.calls if call.status == "ok" and call.id not in causes}
    for call, owner, later in with_later_calls(trace, whole):
        if not (cause := causes.get(call.id)):
            continue
        headline, fix = _CAUSES[cause]
        limit = option(call, *_LIMITS) if cause == "length" else None
        evidence: Evidence = "deliberate" if limit and limit <= _LABEL_TOKENS else "ended_early"
        message = (
            f"The model's reply to {owner.name} {f'stopped at the limit of {limit:,} tokens' if limit else headline}."
        )
        if not call.reply and any(reply.reasoning for reply in call.replies):
            message += " It had spent them all on thinking." if cause == "length" else " It held only thinking."
        if later and _continues(later, call):
            evidence, message = "made_good", f"{message} A later call of the step went through."
        found = finding(
            evidence,
            "output_cut",
            cause=cause,
            key="reply",
            producer=owner.name,
            consumer=None,
            step=owner.name,
            headline=headline,
            message=message,
            fix=fix,
            seen_chars=len(call.reply) if call.replies else None,
            hop="model",
        )
        yield model_handoff(call, owner, call.reply, call.reply, found)


def _continues(later: Call, cut: Call) -> bool:
    """Whether the later call asks the same again, or asks for the rest."""
    asked = [message.text for message in cut.messages]
    if cut.response_id and later.previous_response_id == cut.response_id:
        return True
    return bool(asked) and [message.text for message in later.messages[: len(asked)]] == asked
