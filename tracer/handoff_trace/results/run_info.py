"""What is known of a run without reading its traces."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from handoff_trace.spans import keys
from handoff_trace.spans.payload import read_json
from handoff_trace.store.reader import StoredRun

if TYPE_CHECKING:
    from handoff_trace.model.trace import Acceptance

RunStatus = Literal["running", "ok", "failed", "interrupted"]


@dataclass(frozen=True, slots=True, kw_only=True)
class RunInfo:
    id: str
    name: str
    pipeline: str
    model: str | None
    parent: str | None
    replayed: bool
    # How `exec` started it, as stored.
    command: str | None = None
    settings: Mapping[str, Any]
    status: RunStatus
    start_ns: int
    traces: int
    failed_traces: int = 0
    spans: int
    # When its last span ended, and whether a process is still recording it.
    last_ns: int = 0
    live: bool = False
    accepts: tuple["Acceptance", ...]
    # What the recorder knows that it did not see, in the run as a whole.
    unseen: tuple[str, ...] = ()
    # Where a running run is, or where a killed one was.
    open_step: str | None = None
    open_task: str | None = None

    @property
    def result(self) -> RunStatus:
        """`status` says how the program ended. One that ended well has failed all the same if all its traces did."""
        return "failed" if self.status == "ok" and 0 < self.traces <= self.failed_traces else self.status

    @property
    def standing(self) -> str:
        """The result in words, such as "interrupted in executor" or "2 of 40 failed"."""
        if self.result == "ok" and self.failed_traces:
            return f"{self.failed_traces:,} of {self.traces:,} failed"
        if self.result == "interrupted" and not self.open_step:
            return "stopped"
        return f"{self.result} in {self.open_step}" if self.open_step else self.result

    @property
    def version(self) -> Hashable:
        """Differs whenever the run may have changed."""
        return self.spans, self.last_ns, self.live, self.standing


def describe(run: StoredRun) -> RunInfo:
    attributes, status = run.head.attributes, _status(run)
    is_unfinished = status in ("running", "interrupted")
    settings, unseen = read_json(attributes.get(keys.RUN_SETTINGS)), attributes.get(keys.UNSEEN)
    return RunInfo(
        id=run.id,
        name=run.name,
        pipeline=_text(attributes.get(keys.RUN_PIPELINE)) or run.name,
        model=_text(attributes.get(keys.RUN_MODEL)),
        parent=_text(attributes.get(keys.RUN_PARENT)),
        replayed=bool(attributes.get(keys.RUN_REPLAYED)),
        command=_text(attributes.get(keys.RUN_COMMAND)),
        settings=settings if isinstance(settings, dict) else {},
        status=status,
        start_ns=run.start_ns,
        traces=run.traces,
        failed_traces=run.failed,
        spans=run.spans,
        last_ns=run.last_ns,
        live=run.live,
        accepts=_accepts(run),
        unseen=tuple(map(str, unseen)) if isinstance(unseen, list | tuple) else (),
        open_step=run.open_step if is_unfinished else None,
        open_task=run.open_task if is_unfinished else None,
    )


def _status(run: StoredRun) -> RunStatus:
    head = run.head
    is_own = head.attributes.get(keys.KIND) == "run"
    if head.end_ns is None or (not is_own and (run.live or run.open_step)):
        return "running" if run.live else "interrupted"
    if is_own and keys.STATUS in head.attributes:
        return "interrupted"
    return "failed" if is_own and head.status == "error" else "ok"


def _accepts(run: StoredRun) -> tuple["Acceptance", ...]:
    if not any(event.name == keys.ACCEPT_EVENT for event in run.head.events):
        return ()
    # Few runs have any, and loading the dialects would add a fifth to the time that `ls` takes.
    from handoff_trace.dialects.native import read_native

    return read_native(run.head).accepts


def _text(value: object) -> str | None:
    """An imported span can hold any type under our keys."""
    return None if value is None else str(value)
