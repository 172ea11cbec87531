"""Payloads that broke a contract, and those that a step was given and never read."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.gaps import Found, Gap, Route
from handoff_trace.analysis.ledger.handoffs import Handoffs
from handoff_trace.model.findings import Handoff, Write
from handoff_trace.model.payloads import size
from handoff_trace.model.trace import Crossing, Node, Step, Trace
from handoff_trace.spans.contract import ContractCheck, fields_unread
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown


@dataclass(eq=False)
class Violation(Found):
    check: ContractCheck
    # Which attempt this was, and which later one met the contract.
    attempt: int | None
    mended: int | None


class Unread(Found):
    @property
    def marks(self) -> Sequence[Hashable]:
        return (("unread", self.route.handoff.consumer_id, self.route.full_key),)


def violations(flow: Flow, handoffs: Handoffs) -> Iterator[Gap]:
    trace = flow.trace
    checks = {node.id: check for node in trace.nodes if (check := ContractCheck.read(node.span.attributes))}
    for node, check in ((trace.by_id[span_id], check) for span_id, check in checks.items() if check.result != "met"):
        if isinstance(node, Crossing):
            yield Violation(flow, _route(handoffs.by_id[node.id], check, node.input), check, None, None)
        elif isinstance(node, Step):
            route = _route(_checked_output(trace, node, check), check, node.output)
            yield Violation(flow, route, check, node.attempt, _attempt_that_met(trace, node, checks))


def _checked_output(trace: Trace, step: Step, check: ContractCheck) -> Handoff:
    consumer = next((s for s in trace.steps if s.name == check.consumer and s.start_ns >= step.start_ns), None)
    return Handoff(
        id=f"{step.id}:contract",
        writes=(Write(step.name, step.output, step.id),),
        consumer=check.consumer,
        consumer_id=consumer.id if consumer else None,
        seen=step.output if check.result == "passed" else UNRECORDED,
        boundary=check.contract,
        source=step.source,
    )


def _attempt_that_met(trace: Trace, step: Step, checks: dict[str, ContractCheck]) -> int | None:
    while step.id in checks and checks[step.id].result == "retried" and (retry := _retry_of(trace, step)):
        step = retry
    return step.attempt if step.id in checks and checks[step.id].result == "met" else None


def was_held_back(gap: Gap) -> bool:
    """An output that its contract refused reached nobody, so it is no second loss that it was cut or discarded."""
    trace = gap.flow.trace

    def is_refused(node: Node | None) -> bool:
        step = node if node is None or isinstance(node, Step) else trace.step_of(node)
        check = ContractCheck.read(step.span.attributes) if step else None
        return check is not None and check.result in ("retried", "refused")

    makers = [trace.by_id.get(write.span_id or "") for write in gap.route.handoff.writes]
    return not isinstance(gap, Violation) and bool(makers) and all(map(is_refused, makers))


def _route(handoff: Handoff, check: ContractCheck, payload: Payload) -> Route:
    paths, producer = {problem.path for problem in check.problems}, handoff.writes[0].producer
    return Route(
        handoff=handoff,
        producer=producer,
        consumer=handoff.consumer,
        key=handoff.key,
        path=tuple(filter(None, paths)) if len(paths) == 1 else (),
        basis="declared",
        step=producer,
        produced=payload,
        seen_chars=size(payload) if check.result == "passed" else 0,
    )


def _retry_of(trace: Trace, step: Step) -> Step | None:
    """The next attempt. Where calls of one step overlap, it is the one with the same arguments."""

    def arguments(each: Step) -> Payload:
        return {**each.input, "feedback": None, "previous": None} if isinstance(each.input, dict) else each.input

    wanted, since = (step.name, step.parent_id, (step.attempt or 0) + 1), step.end_ns or step.start_ns
    later = [
        each for each in trace.steps if (each.name, each.parent_id, each.attempt) == wanted and each.start_ns >= since
    ]
    return next((each for each in later if arguments(each) == arguments(step)), later[0] if later else None)


def unread(flow: Flow, handoffs: Handoffs) -> Iterator[Gap]:
    for handoff in list(handoffs.by_id.values()):
        step = flow.trace.by_id.get(handoff.consumer_id or "")
        if isinstance(step, Step) and step.status == "ok" and not is_unknown(handoff.seen):
            producer = handoff.writes[0].producer if len(handoff.writes) == 1 else None
            for key, path, value in _unread(step, handoff):
                names: dict[str, Any] = {"producer": producer, "consumer": step.name, "step": step.name, "key": key}
                route = Route(
                    handoff=handoff, **names, path=path, basis="declared", produced=value, seen_chars=size(value)
                )
                yield from [Unread(flow, route)] if value not in (None, "", [], {}) else ()


def _unread(step: Step, handoff: Handoff) -> Iterator[tuple[str | None, tuple[str, ...], Payload]]:
    fields = handoff.seen if isinstance(handoff.seen, dict) else {}
    names = [name for name in fields_unread(step.span.attributes) if name in fields]
    # A node of a graph is handed the whole state, so what it leaves unread there costs nothing.
    if step.reads is not None and step.state is None and isinstance(step.input, dict):
        if fields and fields.items() <= step.input.items():
            names += [name for name in fields if name not in (*step.reads, *names)]
        elif holder := _unread_holder(step.input, step.reads, handoff.seen):
            yield handoff.key or holder, (), handoff.seen
            return
    yield from ((handoff.key, (name,), fields[name]) for name in names)


def _unread_holder(arguments: dict[str, Payload], reads: Sequence[str], value: Payload) -> str | None:
    holders = [name for name in arguments if arguments[name] == value]
    return holders[0] if holders and set(holders).isdisjoint(reads) else None
