"""`contract_violation`: a payload broke the contract of its step or handoff."""

from dataclasses import replace

from handoff_trace.analysis.findings.evidence import finding
from handoff_trace.model.findings import Finding, Handoff, Write
from handoff_trace.model.payloads import format_path, size
from handoff_trace.model.trace import Crossing, Node, Step, Trace
from handoff_trace.spans.contract import ContractCheck
from handoff_trace.spans.payload import UNRECORDED, Payload

_MOST_LISTED = 10


def with_violations(trace: Trace, found: list[Handoff]) -> list[Handoff]:
    checks = {node.id: check for node in trace.nodes if (check := ContractCheck.read(node.span.attributes))}
    broken = {span_id: check for span_id, check in checks.items() if check.result != "met"}
    if not broken:
        return found
    handoffs = []
    for handoff in found:
        if handoff.id in broken and isinstance(node := trace.by_id[handoff.id], Crossing):
            producer = handoff.writes[0].producer if handoff.writes else None
            violation = _violation(broken[handoff.id], node, producer, handoff.consumer, handoff.key, None)
            handoff = replace(handoff, findings=(violation, *handoff.findings))
        handoffs.append(_excused(trace, handoff, broken))
    return handoffs + [_attempt(trace, step, checks) for step in trace.steps if step.id in broken]


def _attempt(trace: Trace, step: Step, checks: dict[str, ContractCheck]) -> Handoff:
    check = checks[step.id]
    last = step
    while last.id in checks and checks[last.id].result == "retried" and (retry := _retry_of(trace, last)):
        last = retry
    mended = last.attempt if last.id in checks and checks[last.id].result == "met" else None
    consumer = next((s for s in trace.steps if s.name == check.consumer and s.start_ns >= step.start_ns), None)
    return Handoff(
        id=f"{step.id}:contract",
        writes=(Write(step.name, step.output, step.id),),
        consumer=check.consumer,
        consumer_id=consumer.id if consumer else None,
        seen=step.output if check.result == "passed" else UNRECORDED,
        boundary=check.contract,
        source=step.source,
        findings=(_violation(check, step, step.name, check.consumer, None, mended),),
    )


def _retry_of(trace: Trace, step: Step) -> Step | None:
    """The next attempt. Where calls of one step overlap, it is the one with the same arguments."""
    later = [
        other
        for other in trace.steps
        if (other.name, other.parent_id, other.attempt) == (step.name, step.parent_id, (step.attempt or 0) + 1)
        and other.start_ns >= (step.end_ns or step.start_ns)
    ]
    return next((other for other in later if _arguments(other) == _arguments(step)), later[0] if later else None)


def _arguments(step: Step) -> Payload:
    if not isinstance(step.input, dict):
        return step.input
    return {name: value for name, value in step.input.items() if name not in ("feedback", "previous")}


def _violation(
    check: ContractCheck, node: Node, producer: str | None, consumer: str | None, key: str | None, mended: int | None
) -> Finding:
    who, receiver = producer or "the run's input", consumer or "the next step"
    attempt = node.attempt if isinstance(node, Step) else None
    fix = f"Check that {who} is told the contract's rules, allow more attempts, or use a stronger model."
    if check.result == "retried":
        outcome = "mended by a retry" if mended else "retried"
        sequel, fix = f"Attempt {mended} met it." if mended else "It was tried again.", ""
    elif check.result == "passed":
        outcome, sequel = "passed anyway", f"The broken payload went on to {receiver}."
    else:
        outcome, sequel = (
            "refused",
            f"{'No attempt was left' if attempt else 'It was refused'}, so {receiver} got nothing.",
        )
    listed = [str(problem) for problem in check.problems[:_MOST_LISTED]]
    if len(check.problems) > _MOST_LISTED:
        listed.append(f"and {len(check.problems) - _MOST_LISTED} more")
    paths = {problem.path for problem in check.problems}
    path = paths.pop() if len(paths) == 1 else ""
    subject = f"Attempt {attempt} of {who}" if attempt else f"The output of {who}" if producer else "The run's input"
    chars = size(node.output if isinstance(node, Step) else node.input)
    return finding(
        "made_good" if check.result == "retried" else "contract_broken",
        "contract_violation",
        cause=f"{check.contract}:{check.result}{':mended' if mended else ''}",
        step=producer,
        key=format_path(key, (path,)) if path else key,
        producer=producer,
        consumer=consumer,
        headline=f"broke {check.contract}, {outcome}",
        message=f"{subject} broke the contract {check.contract}{': ' if listed else ''}{'; '.join(listed)}. {sequel}",
        fix=fix,
        produced_chars=chars,
        seen_chars=chars if check.result == "passed" else 0,
    )


def _excused(trace: Trace, handoff: Handoff, broken: dict[str, ContractCheck]) -> Handoff:
    """An output that its contract held back reached nobody, so it is no second loss that it was cut or discarded."""

    def held_back(write: Write) -> bool:
        node = trace.by_id.get(write.span_id or "")
        step = node if node is None or isinstance(node, Step) else trace.step_of(node)
        return step is not None and step.id in broken and broken[step.id].result != "passed"

    if not handoff.writes or handoff.id in broken or not all(map(held_back, handoff.writes)):
        return handoff
    return replace(handoff, findings=tuple(replace(f, severity="note", evidence="made_good") for f in handoff.findings))
