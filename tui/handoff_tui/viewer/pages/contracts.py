"""How a step or a handoff fared against its contract."""

from collections.abc import Iterator

from handoff_trace.model.trace import Node
from handoff_trace.spans.contract import ContractCheck, fields_unread
from handoff_tui.viewer.layout.lines import Line, label
from handoff_tui.viewer.layout.stacking import Layout
from handoff_tui.viewer.layout.wrapping import hanging

_SEQUELS = {"retried": "retried", "refused": "refused", "passed": "passed on"}


def contract_mark(node: Node) -> Line:
    check = ContractCheck.read(node.span.attributes)
    if check is None:
        return []
    if check.result == "met":
        return [label(f"✓ met {check.contract}", "good")]
    role = "note" if check.result == "retried" else "loss"
    return [label(f"✗ broke {check.contract}, {_SEQUELS.get(check.result, check.result)}", role)]


def contract_lines(node: Node, width: int) -> Iterator[Layout]:
    """Each missing field and other problem, and the fields that the step was given and never read."""
    check = ContractCheck.read(node.span.attributes)
    for problem in check.problems if check else ():
        yield hanging([("missing  " if problem.missing else "invalid  ", "loss")], [(str(problem), "")], width)
    if unread := fields_unread(node.span.attributes):
        yield hanging([("unused   ", "note")], [(", ".join(unread), "")], width)
