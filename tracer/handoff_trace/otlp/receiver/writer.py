"""Giving received spans their runs, journalling them, and folding now and then."""

import contextlib
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

from handoff_trace.errors import ServiceError
from handoff_trace.otlp.masking import masker
from handoff_trace.otlp.read.records import derive_run_id, place_in_run
from handoff_trace.spans.span import Attributes, Span
from handoff_trace.store.journal import Journal
from handoff_trace.store.reader import Store

# How many recent traces a late span can still join.
TRACES_REMEMBERED = 100_000
# A run that begins after this many quiet seconds begins a recording, so `check` takes the program's latest go alone.
QUIET = 10.0
# A fold locks readers out, so it waits for a lull, or for this many spans or seconds.
_LULL, _FOLD_SPANS, _FOLD_SECONDS = 1.0, 10_000, 5.0
_RECENT_TRACES = f"""
SELECT trace_id, run_id
FROM (SELECT trace_id, run_id, start_ns FROM stored_spans ORDER BY 3 DESC LIMIT {TRACES_REMEMBERED})
GROUP BY ALL ORDER BY max(start_ns)
"""
_PROCESS = ("service.name", "service.instance.id", "host.name", "process.pid")


class RunWriter:
    def __init__(self, folder: Path, report: Callable[[str], None], keep_secrets: bool) -> None:
        self.spans = 0
        self.runs: set[str] = set()
        self._store, self._report = Store(folder), report
        self._journal = Journal(folder)
        self._mask = masker(keep_secrets, lambda secret: self._journal.recall(secret))
        self._salt = os.urandom(8).hex()
        self._run_of: OrderedDict[str, str] = OrderedDict()
        self._last_span = self._last_fold = time.monotonic()
        self._folded = 0
        self._stopping = threading.Event()
        self._folding = threading.Thread(target=self._fold_now_and_then, name="handoff-trace-fold", daemon=True)

    def start(self) -> None:
        """Raises ServiceError for a store of a newer version. One that is held or damaged does not stop receiving."""
        self._store.fold()
        with contextlib.suppress(ServiceError):
            self._run_of.update(self._store.read(lambda connection: connection.execute(_RECENT_TRACES).fetchall()))
        self._store.close()
        self._folding.start()

    def stop(self) -> None:
        self._stopping.set()
        self._folding.join()
        self._journal.close()
        if not self._fold(wait=2.0):
            self._report("The spans stay in their journal, where every command reads them, until the store is free.")

    def write(self, spans: list[Span]) -> None:
        """Raises OSError. For one thread at a time."""
        if not spans:
            return
        senders = self._place(spans)
        new = {run_id: resource for run_id, resource in senders.items() if run_id not in self.runs}
        if new and (not self.runs or time.monotonic() - self._last_span > QUIET):
            self._journal.close()
            self._journal = Journal(self._store.folder)
        self._journal.append(map(self._mask, spans))
        self._last_span = time.monotonic()
        self.spans += len(spans)
        self.runs.update(new)
        for run_id, resource in new.items():
            self._report(f"Receiving run {run_id} from {str(resource.get('service.name', 'an unnamed service'))[:80]}.")

    def _place(self, spans: list[Span]) -> dict[str, Attributes]:
        """A span joins the run that it names, else its trace's, else its process's. Returns a resource of each run."""
        run_of = self._run_of
        for span in spans:
            if span.run_id:
                run_of.setdefault(span.trace_id, span.run_id)
        senders = {}
        resource, own_run = None, ""
        for span in spans:
            if not span.run_id:
                if span.resource is not resource:
                    resource = span.resource
                    own_run = derive_run_id(repr([self._salt, *map(resource.get, _PROCESS)]))
                place_in_run(span, run_of.setdefault(span.trace_id, own_run))
            senders[span.run_id] = span.resource
        while len(run_of) > TRACES_REMEMBERED:
            run_of.popitem(last=False)
        return senders

    def _fold_now_and_then(self) -> None:
        while not self._stopping.wait(0.1):
            now, pending = time.monotonic(), self.spans - self._folded
            is_due = now - self._last_span > _LULL or now - self._last_fold > _FOLD_SECONDS or pending >= _FOLD_SPANS
            if pending and is_due and not self._fold(wait=1.0):
                self._stopping.wait(_LULL)
            if now - self._last_span > QUIET:
                # Its runs no longer show as live. A later span opens it again.
                self._journal.close()

    def _fold(self, wait: float) -> bool:
        journalled = self.spans
        try:
            is_folded = self._store.fold(wait=wait)
            notices = self._store.notices()
        except ServiceError as error:
            is_folded, notices = False, [str(error)]
        for notice in notices:
            self._report(notice)
        if is_folded:
            self._folded, self._last_fold = journalled, time.monotonic()
        return is_folded
