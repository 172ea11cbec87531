"""Writing the result of a check into the trace."""

from types import FrameType

from handoff_trace.contracts.contract import Checked
from handoff_trace.record.guard import guarded
from handoff_trace.record.handoffs import start_handoff
from handoff_trace.record.scope import Scope, current
from handoff_trace.spans import contract, keys


@guarded
def record_attempt(name: str, checked: Checked, result: contract.Result, consumer: str | None) -> None:
    if isinstance(scope := current(), Scope) and scope.kind == "step":
        scope.set({keys.CONSUMER: consumer})
        _record(scope, name, checked, result)


@guarded
def record_handoff(
    name: str,
    checked: Checked,
    result: contract.Result,
    produced: object,
    names: tuple[str | None, str | None, str | None],
    caller: FrameType,
) -> None:
    producer, consumer, key = names
    producers, crossed = [producer] if producer else [], result != "refused"
    if scope := start_handoff(producers, consumer, key, name, caller, crosses=crossed):
        scope.set_payload(keys.PRODUCED, produced)
        if crossed:
            scope.set_payload(keys.SEEN, checked.value)
        _record(scope, name, checked, result)
        scope.end()


def _record(scope: Scope, name: str, checked: Checked, result: contract.Result) -> None:
    scope.set({contract.NAME: name, contract.RESULT: result})
    if checked.problems:
        scope.set_payload(contract.PROBLEMS, checked.problems)
