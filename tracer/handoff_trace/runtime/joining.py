"""Joining the run that `exec` made, by the ticket that it leaves in the environment of each Python that it starts."""

import functools
import os
import threading

from handoff_trace.record import deferred
from handoff_trace.record.guard import guarded
from handoff_trace.record.imports import when_imported

TICKET_VARIABLE = "HANDOFF_TRACE_TICKET"
# A program that loads one of these may hand work to a pool before its first model call has made it join.
_HTTP_CLIENTS = ("httpx", "httpx2", "aiohttp", "requests", "botocore")
_joining = threading.RLock()


def join_when_needed() -> None:
    """The ticket is read now, since the program may change its environment."""
    deferred.join = functools.partial(_join, os.environ[TICKET_VARIABLE])
    for client in _HTTP_CLIENTS:
        when_imported(client, _follow_workers)


def _follow_workers(_: object = None) -> None:
    from handoff_trace.runtime import workers

    workers.install()


@guarded
def _join(ticket: str) -> None:
    import json

    from handoff_trace.record.process import redeem
    from handoff_trace.record.scope import set_process_run

    _follow_workers()
    with _joining:
        if deferred.join:
            set_process_run(redeem(json.loads(ticket)))
