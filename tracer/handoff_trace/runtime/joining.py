"""Joining the run that `exec` made, by the ticket that it leaves in the environment of each Python that it starts."""

import functools
import os
import threading

from handoff_trace.record import deferred
from handoff_trace.record.guard import guarded

TICKET_VARIABLE = "HANDOFF_TRACE_TICKET"
_joining = threading.RLock()


def join_when_needed() -> None:
    """The ticket is read now, since the program may change its environment."""
    deferred.join = functools.partial(_join, os.environ[TICKET_VARIABLE])


@guarded
def _join(ticket: str) -> None:
    import json

    from handoff_trace.record.process import redeem
    from handoff_trace.record.scope import set_process_run
    from handoff_trace.runtime import workers

    workers.install()
    with _joining:
        if deferred.join:
            set_process_run(redeem(json.loads(ticket)))
