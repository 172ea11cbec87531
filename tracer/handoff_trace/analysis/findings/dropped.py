"""`dropped`: nothing of a value arrived.

A model asks `quote` for three prices, and middleware answers two of its calls with "[cleared]".
"""

from typing import NamedTuple

from handoff_trace.analysis.findings.evidence import Evidence
from handoff_trace.analysis.findings.wording import phrases, told
from handoff_trace.analysis.lineage.fates import AbsentHow, Fate
from handoff_trace.model.findings import Finding


class _Wording(NamedTuple):
    evidence: Evidence
    headline: str
    message: str
    fix: str


_NOTHING = "Nothing of {subject} reached {receiver}"
_PASS = "Let {culprit} pass it on, {or_accept}."
_ROWS: dict[AbsentHow, _Wording] = {
    "asked": _Wording("asked_and_absent", "did not arrive", _NOTHING + ", which asked for it.", _PASS),
    "not_asked": _Wording("deliberate", "did not arrive", _NOTHING + ", which did not ask for it.", _PASS),
    "reads_unknown": _Wording(
        "unsettled", "did not arrive", _NOTHING + "; the trace does not show if it was needed.", _PASS
    ),
    "emptied": _Wording("reached_nobody", "did not arrive", _NOTHING + ".", _PASS),
    "result_unread": _Wording(
        "reached_nobody",
        "result reached no model",
        "A model called {producer}, and its result reached no prompt, no later step and not the answer.",
        "Give the result to the model that asked for it, or pass it on to {consumer}.",
    ),
    "result_replaced": _Wording(
        "reached_nobody",
        "result replaced before the model saw it",
        "A model called {producer}, and {receiver} answers that call with something else. No model saw the result.",
        "Let the model see each result once before anything clears or replaces it.",
    ),
    "result_fields": _Wording(
        "unsettled",
        "fields of the result not shown",
        "A model called {producer}, and some fields of the result are not in {receiver}.",
        "If the model needs them, put them in the tool's message.",
    ),
    "media": _Wording(
        "reached_nobody",
        "media reached no model",
        "{producer} returned an image, a sound or a file, and no prompt holds it.",
        "Use an API that takes media in a tool's result, such as Responses, or send it in a user message.",
    ),
    "call_unanswered": _Wording(
        "reached_nobody",
        "called and never run",
        "{producer}'s model called `{key}`, and that call was never run or answered.",
        "Run every call of a reply. Answer one that cannot be run with the error, so that the model tries again.",
    ),
    "second_handover": _Wording(
        "reached_nobody",
        "handed over in vain",
        "{producer}'s model called `{key}` beside another handover. Only the other agent ran.",
        "Switch off parallel tool calls for {producer}, or run the agents as tools.",
    ),
    "call_unseen": _Wording(
        "unsettled",
        "called and never answered",
        "{producer}'s model called `{key}`, and no prompt answers that call. The trace does not show whether it ran.",
        "Run the call, and give its result to the model.",
    ),
    "field_discarded": _Wording(
        "reached_nobody",
        "discarded from the reply",
        "{producer}'s model wrote the field `{key}`, and {parser} discarded it.",
        "Add `{key}` to the schema, or make the parser refuse a reply that it cannot read whole.",
    ),
    "output_withheld": _Wording(
        "reached_nobody",
        "output not returned to its caller",
        "{producer} ran inside the tool {culprit}, which returned none of its output. No model saw it.",
        "Return {producer}'s output from {culprit}.",
    ),
    "output_unused": _Wording(
        "unsettled",
        "output reached no later step",
        "{subject} is in no later prompt and not in the answer. The program's own code may have read it.",
        "If {consumer} needs it, add it to what {consumer} is given.",
    ),
    "read_not_prompted": _Wording(
        "unsettled",
        "read and left out of the prompt",
        "{consumer} read {subject}, and no prompt holds any of it. Its own code may be all that needed it.",
        "If {consumer}'s model needs it, put it in the prompt.",
    ),
    "request": _Wording(
        "history_erased",
        "request reached no model",
        "{consumer} was to act on a request, and its model got nothing of it.",
        "Keep the request in {consumer}'s prompt.",
    ),
    "message_unprompted": _Wording(
        "unsettled",
        "message reached no model",
        "A message of the input is in no prompt. The program's own code may have read it.",
        "If a model needs it, put it in {receiver}.",
    ),
    "erased": _Wording(
        "history_erased",
        "history erased without a summary of it",
        "{count} left {receiver}, and what stands in their place was written without them.",
        "Give the summariser every message that its summary replaces.",
    ),
    "left_context": _Wording(
        "left_the_context",
        "left the context",
        "{count} from {producer} that the model had before {are} no longer in {receiver}.",
        "If {consumer} still needs that, keep more of the history or summarise it.",
    ),
    "instructions_left": _Wording(
        "left_the_context",
        "system message left the context",
        "The conversation goes on in {receiver}, without the system message that the model had before.",
        "Keep the system message when you shorten the history.",
    ),
    "not_handed_over": _Wording(
        "left_the_context",
        "left out of the handoff",
        "{what} in the conversation so far did not reach {consumer}.",
        "If {consumer} needs it, keep it in what is handed over.",
    ),
}


def dropped(fate: Fate) -> Finding:
    how, row = next(pair for pair in _ROWS.items() if pair[0] == fate.how)
    route, several = fate.route, len(fate.lost) > 1
    count = f"{len(fate.lost):,} messages" if several else "A message"
    names = phrases(fate) | {
        "count": count,
        "are": "are" if several else "is",
        "what": f"The result of `{route.key}`" if route.key else f"{count} from {route.producer or 'the user'}",
        "parser": f"`{route.boundary}`" if route.boundary else "the schema",
        "or_accept": "or declare the filter with intended=True" if route.declared else "or accept this finding",
    }
    message, fix = row.message.format(**names), row.fix.format(**names)
    return told(fate, row.evidence, "dropped", cause=how, headline=row.headline, message=message, fix=fix)
