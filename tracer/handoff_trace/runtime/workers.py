"""Carrying the current scope into threads, executors and worker processes, as asyncio does for its tasks."""

import functools
import pickle
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from handoff_trace import integrations
from handoff_trace.record import watch
from handoff_trace.record.callers.stack import submitter, working_for
from handoff_trace.record.guard import guarded, suppressed, warn_once
from handoff_trace.record.ids import SpanIds
from handoff_trace.record.imports import when_imported
from handoff_trace.record.privacy.spans import EVERYTHING, add_rule, rules
from handoff_trace.record.process import ProcessRun, Ticket, redeem, ticket_for
from handoff_trace.record.scope import Recording, Scope, active, current, process_run, recording_of, set_process_run

_installed = threading.Lock()
_joined: dict[str, Recording] = {}


def install() -> None:
    if not _installed.acquire(blocking=False):
        return
    _carry_into_threads()
    when_imported("concurrent.futures.thread", lambda module: _carry_into(module.ThreadPoolExecutor, "submit"))
    when_imported("concurrent.futures.process", lambda module: _carry_into(module.ProcessPoolExecutor, "submit"))
    pool_methods = ("apply_async", "_map_async", "imap", "imap_unordered")
    when_imported("multiprocessing.pool", lambda module: _carry_into(module.Pool, *pool_methods))
    when_imported("multiprocessing.process", _carry_into_processes)


def _carry_into_threads() -> None:
    start = threading.Thread.start

    @functools.wraps(start)
    def carrying_start(thread: threading.Thread) -> None:
        if (scope := active.get()) and "run" not in vars(thread):
            vars(thread)["run"] = functools.partial(_run_thread, thread, scope)
        start(thread)

    threading.Thread.start = carrying_start  # type: ignore[method-assign, assignment]


def _run_thread(thread: threading.Thread, scope: Scope) -> None:
    del vars(thread)["run"]
    active.set(scope)
    thread.run()


def _carry_into(pool: type, *methods: str) -> None:
    """A pool's workers outlive their jobs, so each job takes its own scope."""

    def carrying(submit: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(submit)
        def wrapper(self: object, /, *args: Any, **kwargs: Any) -> Any:
            if place := current():
                is_marked = isinstance(place, Scope) and place.kind not in ("run", "task")
                by = None if is_marked else guarded(submitter)()
                if args:
                    args = (_Job(args[0], place, by), *args[1:])
                elif "func" in kwargs:
                    kwargs["func"] = _Job(kwargs["func"], place, by)
            # A worker that starts now must not keep this job's scope for later ones.
            token = active.set(None)
            try:
                return submit(self, *args, **kwargs)
            finally:
                active.reset(token)

        return wrapper

    for method in methods:
        setattr(pool, method, carrying(getattr(pool, method)))


class _Job:
    def __init__(self, function: Callable[..., Any], place: Scope | Recording | None, by: Any = None) -> None:
        """`by` is what submitted it from unmarked code. It does not cross to another process."""
        self.function, self.place, self._by = function, place, by

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        token = active.set(self.place if isinstance(self.place, Scope) else None)
        try:
            with working_for(self._by):
                return self.function(*args, **kwargs)
        finally:
            active.reset(token)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Job, (self.function, self.place and _Travelling(self.place, _join))


def _carry_into_processes(module: ModuleType) -> None:
    start = module.BaseProcess.start

    @functools.wraps(start)
    def carrying_start(process: object) -> None:
        # A spawned child unpickles the process object before it runs. A forked child needs nothing.
        if place := current():
            vars(process)["_handoff_trace"] = _Travelling(place, _settle)
        try:
            start(process)
        finally:
            vars(process).pop("_handoff_trace", None)

    module.BaseProcess.start = carrying_start


class _Travelling:
    """Unpickles as what `arrive` makes of the place."""

    def __init__(self, place: Scope | Recording, arrive: Callable[[Ticket], object]) -> None:
        self._place, self._arrive = place, arrive

    def __reduce__(self) -> tuple[Any, ...]:
        place = self._place
        span = (place.kind, place.name, tuple(place.context)) if isinstance(place, Scope) else None
        functions = [rule for rule in rules if callable(rule)]
        extras = {"span": span, "mask": list(map(_pickled, functions))}
        return self._arrive, (ticket_for(recording_of(place)) | extras,)


def _pickled(function: object) -> bytes | None:
    with suppressed():
        return pickle.dumps(function)
    return None


def _settle(ticket: Ticket) -> None:
    if isinstance(place := _join(ticket), Scope):
        active.set(place)


@guarded
def _join(ticket: Ticket) -> Scope | Recording:
    install()
    integrations.install()
    watch.install()
    for pickled in filter(None, ticket["mask"]):
        add_rule(pickle.loads(pickled))
    if sum(map(callable, rules)) < len(ticket["mask"]):
        warn_once("a worker masks every text, since a lambda given as `mask` cannot reach it. Use a named function.")
        add_rule(EVERYTHING)
    recording = _joined.get(ticket["run"]) or _joined.setdefault(ticket["run"], redeem(ticket))
    own = process_run()
    if isinstance(recording, ProcessRun):
        set_process_run(recording)
    elif isinstance(own, ProcessRun) and own.owned:
        # The main module called init() again as this worker imported it.
        set_process_run(None)
    if ticket["span"] is None:
        return recording
    kind, name, ids = ticket["span"]
    return Scope.remote(kind, name, SpanIds(*ids), recording)
