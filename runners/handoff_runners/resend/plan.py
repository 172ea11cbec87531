"""Choosing the call to send again, and putting the lost text back into its request."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from handoff_runners.ablation.record import request_in
from handoff_runners.ablation.undoing import PlacedFinding, in_the_request, source_of
from handoff_runners.resend.destination import destination_of
from handoff_trace.errors import InputError
from handoff_trace.model.findings import Analysis, Finding, Handoff
from handoff_trace.model.trace import Call, Message
from handoff_trace.providers import APIS, request_of
from handoff_trace.providers.api import ModelRequest
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import RunInfo
from handoff_trace.runtime.interventions.instructions import Edits
from handoff_trace.runtime.interventions.prompts import put_back, with_setting
from handoff_trace.spans.masks import holds_mask

_SHORTEST_ID = 4
_OF_OLLAMA = ("model", "messages", "options", "format", "tools", "think")
_OF_OPENAI = (
    *("temperature", "top_p", "seed", "stop", "frequency_penalty", "presence_penalty", "max_tokens"),
    *("max_completion_tokens", "response_format", "tools", "tool_choice", "reasoning_effort", "store"),
)


@dataclass(frozen=True, slots=True)
class Resend:
    call: Call
    recorded: ModelRequest
    # The request with the loss undone, and how that was done.
    restored: ModelRequest
    how: str
    # From this machine's settings alone. An address in a trace is someone else's word, and is never used.
    server: str

    @property
    def model(self) -> str | None:
        return self.call.model


def first_resend(
    results: Results, runs: Sequence[RunInfo], task: str | None = None, step: str | None = None
) -> tuple[Finding, Resend]:
    """The first finding whose call can be sent again. Tasks that went wrong come first, and losses before notes."""
    refusal: InputError | None = None
    for wrong, severity in ((True, "loss"), (True, "note"), (False, "loss"), (False, "note")):
        for analysis in _traces(results, runs, task, wrong=wrong, severity=severity):
            for handoff in analysis.handoffs:
                finding = next((each for each in handoff.findings if each.severity == severity), None)
                try:
                    if finding and step in (None, handoff.consumer):
                        return finding, plan_resend(analysis, handoff)
                except InputError as error:
                    refusal = refusal or error
    where = "".join([f' in task "{task}"' if task else "", f' on the way to "{step}"' if step else ""])
    raise refusal or InputError(f"No loss was found{where}, so there is nothing to put back. `check` lists the losses.")


def _traces(
    results: Results, runs: Sequence[RunInfo], task: str | None, *, wrong: bool, severity: str
) -> Iterator[Analysis]:
    for run in runs:
        chosen = {
            outcome.trace_id
            for outcome in results.summary(run).outcomes
            if outcome.is_wrong == wrong
            and any(finding.severity == severity for finding in outcome.findings)
            and (not task or outcome.task == task or (len(task) >= _SHORTEST_ID and outcome.trace_id.startswith(task)))
        }
        yield from results.scan(run, only=chosen)


def plan_resend(analysis: Analysis, handoff: Handoff) -> Resend:
    """Raises `InputError`, saying why, where there is no call to send or nothing to put back."""
    trace, consumer = analysis.trace, handoff.consumer or "the consumer"
    results = [in_the_request(PlacedFinding(analysis, handoff, finding), _request_for) for finding in handoff.findings]
    if not results:
        raise InputError("Nothing was lost here, so there is nothing to put back.")
    undos = [result for result in results if result and not isinstance(result, str)]
    if not undos:
        missing = f"The trace holds no LLM call with its prompt in {consumer}, so there is none to send again."
        raise InputError(next((result for result in results if isinstance(result, str)), missing))
    call = next(call for call in trace.calls if call is undos[0].at)
    edits = sum((each.edits for each in undos if each.at is call), Edits())
    if (recorded := _request_for(call)) is None or holds_mask(recorded.body):
        raise InputError(f"The prompt of {consumer} holds a masked secret, and masked text is never sent.")
    restored = _edited(recorded, edits, source_of(trace))
    return Resend(call, recorded, restored, _how(edits), destination_of(call, recorded).url)


def _edited(request: ModelRequest, edits: Edits, source: str) -> ModelRequest:
    for edit in (edit for edit in edits.prompts if edit.step == edits.prompts[0].step):
        request = put_back(request, edit, source)
    for setting in edits.settings:
        request = with_setting(request, setting)
    return request


def _how(edits: Edits) -> str:
    if edits.settings:
        return f"The request's {edits.settings[0].path[-1]} is raised to {edits.settings[0].value:,}."
    if all(edit.cuts for edit in edits.prompts):
        return "The lost text is put back in its place."
    if all(edit.after for edit in edits.prompts):
        return "The facts that were left out are added after the text that lacks them."
    what = "Some of the lost text" if any(edit.cuts for edit in edits.prompts) else "The lost text"
    return f"{what} left no trace in the prompt, so it is added at the end."


def _request_for(call: Call) -> ModelRequest | None:
    """A call that was not recorded at its HTTP client gives only its messages and the settings that we know."""
    if (request := request_of(call.span.attributes)) or not any(message.text for message in call.messages):
        return request
    if (request := request_in(call)) and request.api.provider == "ollama":
        return replace(request, body={name: request.body[name] for name in _OF_OLLAMA if name in request.body})
    given = call.request if isinstance(call.request, dict) else {}
    body = {name: given[name] for name in _OF_OPENAI if given.get(name) is not None}
    body |= {"model": call.model, "messages": [*map(_message, call.messages)]}
    return ModelRequest(APIS["openai_chat"], "/chat/completions", body)


def _message(message: Message) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.text}
    for place, call in enumerate(message.tool_calls):
        function = {
            "name": call.name,
            "arguments": json.dumps(call.arguments if isinstance(call.arguments, dict) else {}),
        }
        sent.setdefault("tool_calls", []).append(
            {"id": call.id or f"call_{place}", "type": "function", "function": function}
        )
    return sent | ({"tool_call_id": message.tool_call_id} if message.tool_call_id else {})
