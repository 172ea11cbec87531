"""A recording: one SDK provider writing to one journal."""

import atexit
import os
from collections.abc import Callable
from pathlib import Path

from opentelemetry.sdk.trace import ReadableSpan

from handoff_trace.record.guard import guarded, warn_once
from handoff_trace.record.sdk import Forwarder, Ids, from_sdk, make_provider
from handoff_trace.spans import keys
from handoff_trace.spans.span import Span
from handoff_trace.store.journal import Journal

_recorders: dict[Path, "Recorder"] = {}


class Recorder:
    def __init__(self, folder: Path, recording_id: str | None = None) -> None:
        if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
            warn_once("nothing is recorded, because OTEL_SDK_DISABLED is true. Unset it to record.")
        self.journal = Journal(folder, recording_id)
        self.ids = Ids()
        self.provider = make_provider(self.ids, Forwarder(self._on_span))
        self.tracer = self.provider.get_tracer("handoff_trace")
        # Each is handed every ended span after the journal, and must not block.
        self.listeners: list[Callable[[Span], object]] = []

    @guarded
    def write(self, span: Span) -> None:
        try:
            self.journal.append([span])
        except OSError as error:
            warn_once(
                f"spans are being lost: {self.journal.folder} cannot be written ({error.strerror}). "
                "Make room there, or set HANDOFF_TRACE_STORE to another folder."
            )
        if span.end_ns is not None:
            for listener in self.listeners:
                listener(span)

    @guarded
    def close(self) -> None:
        """Seal the journal and fold it. What cannot be folded now stays readable, and the next command folds it."""
        from handoff_trace.errors import ServiceError
        from handoff_trace.store.fold import fold

        self.journal.close()
        try:
            fold(self.journal.folder, wait=1.0)
        except ServiceError as error:
            warn_once(f"the spans stay in their journal for now. {error}")

    @guarded
    def _on_span(self, source: ReadableSpan) -> None:
        self.write(from_sdk(source, str((source.attributes or {})[keys.RUN_ID])))


def recorder_for(folder: Path, recording_id: str | None = None) -> Recorder:
    """This process's recorder for a store. All the runs that it makes there are one recording."""
    return _recorders.get(folder) or _recorders.setdefault(folder, Recorder(folder, recording_id))


@atexit.register
def end_recordings() -> None:
    """Fold what this process recorded. Runs started afterwards make a new recording."""
    while _recorders:
        _recorders.popitem()[1].close()


def _after_fork() -> None:
    for recorder in _recorders.values():
        recorder.ids.reseed()
        recorder.journal.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
