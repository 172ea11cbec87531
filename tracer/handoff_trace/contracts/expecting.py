"""Stating what a right solution of a task uses."""

import json
from collections.abc import Iterable, Mapping

from handoff_trace.spans.contract import EXPECT_EVENT, EXPECT_PLAN, EXPECT_TOOLS


def expect(*, tools: Iterable[str] | None = None, plan: Mapping[str, Iterable[str]] | None = None) -> None:
    """Say what the current task needs, so that the summary can count wrong tools and bad plans. Nothing is enforced.

    `tools` names the tools that it is right to call. `plan` maps each needed executor to those that it depends on.
    """
    from handoff_trace.record.guard import guarded
    from handoff_trace.record.scope import Scope, current

    @guarded
    def record(scope: Scope) -> None:
        stated = {EXPECT_TOOLS: tools, EXPECT_PLAN: plan and dict(plan)}
        scope.add_event(EXPECT_EVENT, {k: json.dumps(v, default=list) for k, v in stated.items() if v is not None})

    if isinstance(scope := current(), Scope):
        record(scope)
