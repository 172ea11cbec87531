"""Setting an arm's traces beside the recorded ones: which repeats which, and whether they may be compared."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from handoff_runners.ablation.record import TraceRecord, key_of, request_in, signs_of
from handoff_trace.errors import ServiceError
from handoff_trace.model.answer import answer_of
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Call, Trace
from handoff_trace.results.ablation.pairing import Repetition, pairing_of
from handoff_trace.results.run_info import RunInfo
from handoff_trace.runtime.interventions.inputs import shared_start
from handoff_trace.runtime.interventions.instructions import digest
from handoff_trace.spans.masks import FIRST_GLYPH, GLYPHS

# Each recording spells a masked secret in its own way.
_ANY_MASK = dict.fromkeys(range(FIRST_GLYPH, FIRST_GLYPH + GLYPHS), "*")
# A framework gives one to each message of a state. It is no part of what was answered.
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CONTEXT = 24
# So many equal replies to calls sent again show that a step's model does not sample, whatever its settings.
_STEADY_AFTER = 8


def match_traces(recorded: Collection[str], made: Sequence[Trace], met: Mapping[str, str]) -> dict[str, Trace]:
    """By recorded trace id, the new trace. `met` says which the process recognised; the rest pair off in order."""
    matched: dict[str, Trace] = {}
    for trace in made:
        if trace.id in met:
            matched.setdefault(met[trace.id], trace)
    unmet, unknown = [name for name in recorded if name not in matched], [t for t in made if t.id not in met]
    return matched | (dict(zip(unmet, unknown, strict=True)) if len(unmet) == len(unknown) else {})


def match_stored(records: Mapping[str, TraceRecord], run: RunInfo, traces: Iterable[Trace]) -> dict[str, Trace]:
    """The same for an earlier arm. One that was cut short kept no pairing, but its replies have been paid for."""
    if pairing := pairing_of(run):
        met = {pair.trace_id: name for name, pair in pairing.pairs.items()}
        return {met[trace.id]: trace for trace in traces if trace.id in met}
    owners: dict[str, list[str]] = {}
    for name, record in records.items():
        for sign in record.signs:
            owners.setdefault(sign, []).append(name)
    matched: dict[str, Trace] = {}
    for trace in traces:
        candidates = (name for sign in signs_of(trace) for name in owners.get(sign, ()) if name not in matched)
        if name := next(candidates, ""):
            matched[name] = trace
    return matched


def repetition(before: Trace, after: Trace) -> Repetition:
    return Repetition(after.id, digest(answer_text(before, before)), digest(answer_text(after, before)))


def answer_text(trace: Trace, recorded: Trace) -> str:
    answer = answer_of(trace, recorded.expected)
    return _UUID.sub("", as_text(answer.value).translate(_ANY_MASK)) if answer else ""


def why_not_reproduced(before: Trace, after: Trace) -> tuple[str, str] | None:
    """The reason, which is the same for all tasks with one cause, and what differs on this one."""
    prompts = [(call, _prompt(call)) for call in before.calls]
    for call in after.calls:
        if not call.served and all(_prompt(call) != text for _, text in prompts):
            step = _step(after, call)
            earlier = [text for other, text in prompts if _step(before, other) == step]
            return f"the prompt of {step} differs from run to run", _difference(earlier, _prompt(call))
    if (old := answer_text(before, before)) != (new := answer_text(after, before)):
        return "their answers differ from run to run", _difference([old], new)
    if not _grades(after) <= _grades(before):
        return "their grades differ from run to run", "the answer is the same"
    return None


def unanswered(made: Mapping[str, Trace], *, ended_early: bool) -> dict[str, str]:
    """The tasks whose last call the model failed, which says nothing of the change. Raises if it seems to be down."""
    asking = {name: trace.calls[-1] for name, trace in made.items() if any(not call.served for call in trace.calls)}
    failed = [name for name, call in asking.items() if call.status == "failed"]
    if failed and (ended_early or 2 * len(failed) > len(asking) or failed[-2:] == list(asking)[-2:]):
        raise ServiceError(f"The program's model did not answer: {asking[failed[-1]].error}")
    return dict.fromkeys(failed, "the model did not answer")


def sampled_requests(before: Trace, after: Trace, steady: Collection[str] = ()) -> set[str]:
    """The recorded requests that the arm made otherwise or not at all, of those whose replies are left to chance."""
    kept = {key_of(call) for call in after.calls}
    chancy = (call for call in before.calls if is_sampled(call) and _step(before, call) not in steady)
    return {key for call in chancy if (key := key_of(call)) and key not in kept}


def is_sampled(call: Call) -> bool:
    return (request := request_in(call)) is not None and request.temperature != 0


def steady_steps(pairs: Iterable[tuple[Trace, Trace]]) -> set[str]:
    """From recorded traces, each with one that sent some of its calls again."""
    same: dict[str, list[bool]] = {}
    for before, after in pairs:
        said = {key_of(call): _said(call) for call in before.calls}
        for call in after.calls:
            if not call.served and (key := key_of(call)) in said:
                same.setdefault(_step(after, call), []).append(said[key] == _said(call))
    return {step for step, equal in same.items() if len(equal) >= _STEADY_AFTER and all(equal)}


def _said(call: Call) -> object:
    return [(reply.text, [(each.name, each.arguments) for each in reply.tool_calls]) for reply in call.replies]


def _step(trace: Trace, call: Call) -> str:
    return (trace.step_of(call) or call).name


def _prompt(call: Call) -> str:
    return "\n".join(message.text for message in call.messages).translate(_ANY_MASK)


def _grades(trace: Trace) -> set[tuple[str, bool]]:
    return {(score.name, score.correct) for node in trace.nodes for score in node.scores}


def _difference(earlier: Sequence[str], now: str) -> str:
    same, was = max(((shared_start(text, now), text) for text in earlier), default=(0, ""))
    shown = slice(max(same - _CONTEXT, 0), same + _CONTEXT)
    return f'"{was[shown]}" is now "{now[shown]}"'
