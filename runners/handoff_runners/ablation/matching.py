"""Setting an arm's traces beside the recorded ones: which repeats which, and whether they may be compared."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence

from handoff_runners.ablation.record import TraceRecord, request_in, signs_of
from handoff_trace.errors import ServiceError
from handoff_trace.model.trace import Call, Trace
from handoff_trace.results.ablation import conduct
from handoff_trace.results.ablation.pairing import Repetition, pairing_of
from handoff_trace.results.run_info import RunInfo
from handoff_trace.runtime.interventions.inputs import shared_start
from handoff_trace.runtime.interventions.instructions import digest
from handoff_trace.runtime.interventions.log import Report
from handoff_trace.runtime.interventions.noise import MASK, Leaves, leaves, leaves_of, noise_between
from handoff_trace.spans.payload import Payload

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


def repetition(
    before: Trace, after: Trace, stop: Report | None, varying: Container[str], *, routes: bool
) -> Repetition:
    def is_same(old: Payload, new: Payload) -> bool:
        return noise_between(leaves(old), leaves(new), varying) is not None

    until = stop.time_ns if stop else None
    found = conduct.changes(before, after, until, is_same, routes=routes)
    # Each recording spells a masked secret in its own way.
    changes = {aspect: digest([MASK.sub("*", text) for text in leaves(values)]) for aspect, values in found.items()}
    if stop is None:
        return Repetition(after.id, changes)
    if stop.what == "server":
        return Repetition(
            after.id, changes | {f"what is sent to {stop.name}": ""}, f"would now send to {stop.name}", until
        )
    calls = [action.in_brief for action in conduct.actions_of(after, until) if action.tool == stop.name]
    return Repetition(after.id, changes, f"would now call {calls[-1] if calls else stop.name}", until)


def noise_in_conduct(before: Trace, after: Trace) -> set[str]:
    """The recorded words that are others in the answer or the tool calls of a trace in which nothing was changed."""
    words: set[str] = set()

    def note(old: Payload, new: Payload) -> bool:
        words.update(noise_between(leaves(old), leaves(new)) or ())
        return True

    conduct.changes(before, after, None, note, routes=False)
    return words


def why_not_reproduced(before: Trace, after: Trace, again: Repetition, stop: Report | None) -> tuple[str, str] | None:
    """The reason, which is the same for all tasks with one cause, and what differs on this one."""
    if stop and stop.what == "prompt":
        call = [call for call in after.calls if call.start_ns <= stop.time_ns][-1]
        step = after.name_of(call)
        earlier = [_prompt(other) for other in before.calls if before.name_of(other) == step]
        return f"the prompt of {step} differs from run to run", _difference(earlier, _prompt(call))
    if again.changes:
        difference = _difference([conduct.shown(before)], conduct.shown(after, again.stopped_ns))
        return f"their {'tool calls' if stop else 'answers'} differ from run to run", difference
    if not stop and not _grades(after) <= _grades(before):
        return "their grades differ from run to run", "the answer is the same"
    return None


def unanswered(made: Mapping[str, Trace], *, ended_early: bool) -> dict[str, str]:
    """The tasks whose last call the model failed, which says nothing of the change. Raises if it seems to be down."""
    asking = {name: trace.calls[-1] for name, trace in made.items() if any(not call.served for call in trace.calls)}
    failed = [name for name, call in asking.items() if call.status == "failed"]
    if failed and (ended_early or 2 * len(failed) > len(asking) or failed[-2:] == list(asking)[-2:]):
        raise ServiceError(f"The program's model did not answer: {asking[failed[-1]].error}")
    return dict.fromkeys(failed, "the model did not answer")


def sampled_requests(record: TraceRecord, after: Trace, steady: Collection[str]) -> set[Leaves]:
    """The recorded requests that the arm made otherwise or not at all, of those whose replies are left to chance."""
    before = record.trace
    kept = [leaves_of(request) for call in after.calls if call.served == "reuse" and (request := request_in(call))]
    chancy = (call for call in before.calls if is_sampled(call) and before.name_of(call) not in steady)
    asked = (record.asked[call.id] for call in chancy if call.id in record.asked)
    return {key for key in asked if all(noise_between(key, other) is None for other in kept)}


def is_sampled(call: Call) -> bool:
    return (request := request_in(call)) is not None and request.temperature != 0


def steady_steps(pairs: Iterable[tuple[Trace, Trace]]) -> set[str]:
    """From recorded traces, each with one that sent some of its calls again."""
    same: dict[str, list[bool]] = {}
    for before, after in pairs:
        said = {_prompt(call): _said(call) for call in before.calls}
        for call in after.calls:
            if not call.served and (prompt := _prompt(call)) in said:
                same.setdefault(after.name_of(call), []).append(said[prompt] == _said(call))
    return {step for step, equal in same.items() if len(equal) >= _STEADY_AFTER and all(equal)}


def _said(call: Call) -> object:
    return [(reply.text, [(each.name, each.arguments) for each in reply.tool_calls]) for reply in call.replies]


def _prompt(call: Call) -> str:
    return MASK.sub("*", "\n".join(message.text for message in call.messages))


def _grades(trace: Trace) -> set[tuple[str, bool]]:
    return {(score.name, score.correct) for node in trace.nodes for score in node.scores}


def _difference(earlier: Sequence[str], now: str) -> str:
    same, was = max(((shared_start(text, now), text) for text in earlier), default=(0, ""))
    shown = slice(max(same - _CONTEXT, 0), same + _CONTEXT)
    return f'"{was[shown]}" is now "{now[shown]}"'
