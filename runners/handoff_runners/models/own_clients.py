"""Serving recorded replies to a pipeline's own client.

The reply is given in place of the HTTP response, so every layer above, LangChain included, runs and is traced as usual.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from handoff_runners.errors import NotRecorded
from handoff_runners.models import asking
from handoff_trace.integrations.http import exchange
from handoff_trace.providers.api import ModelRequest, Recorded, RequestRefused


@contextmanager
def serving_own_clients() -> Iterator[None]:
    outer, exchange.replaying = exchange.replaying, _recorded
    try:
        yield
    finally:
        exchange.replaying = outer


def _recorded(request: ModelRequest) -> Recorded | None:
    if not (caller := asking.active_caller):
        return None
    try:
        reply = caller.source.recorded({**request.body, "model": request.model}, caller.place())
    except NotRecorded as error:
        # The harness raises it when the task ends, even if the pipeline's client hides it.
        caller.unanswered.append(error)
        raise RequestRefused(str(error)) from None
    return reply.as_recorded(request) if reply else None
