"""The one thing that an arm changes, as it is kept in the arm's run."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from handoff_trace.model.faults import without_positions
from handoff_trace.model.findings import Finding
from handoff_trace.results.run_info import RunInfo

# "unchanged" shows which tasks reproduce. "again" sends the calls that an arm changed once more, as they were.
# "other" is a run that a user linked to a parent themselves, with `run(parent=...)`.
ArmChange = Literal["whole", "blank", "skip", "hide-source", "only", "control", "unchanged", "again", "other"]
_TEXTS = ("producer", "consumer", "key", "step", "kind", "source")


@dataclass(frozen=True, slots=True)
class Arm:
    name: str
    change: ArmChange
    # The handoff that is made whole or blanked.
    producer: str | None = None
    consumer: str | None = None
    key: str | None = None
    # The step where the fault is, or that is skipped, loses the source or runs alone.
    step: str | None = None
    # The fault's kind and its "file:line".
    kind: str | None = None
    source: str | None = None
    # The `fault_name` of each fault that it undoes.
    undoes: tuple[str, ...] = ()

    @property
    def is_baseline(self) -> bool:
        """It changes nothing, and is there to be compared with."""
        return self.change in ("unchanged", "again")

    @property
    def sent_again(self) -> "Arm":
        return Arm(f"again:{self.name}", "again")

    def settings(self, margin: float) -> dict[str, Any]:
        return {"arm": {name: value for name, value in asdict(self).items() if value}, "margin": margin}


UNCHANGED = Arm("unchanged", "unchanged")
ALL = "whole:all"


def fault_name(finding: Finding) -> str:
    """The same for a fault before and after it is accepted."""
    parts = finding.kind, finding.cause, finding.producer, finding.step, finding.consumer
    return "|".join(part or "" for part in (*parts, without_positions(finding.key)))


def arm_of(run: RunInfo) -> Arm:
    stored = run.settings.get("arm")
    if not isinstance(stored, Mapping) or stored.get("change") not in get_args(ArmChange):
        return Arm(run.name, "other")
    texts = {key: value for key in _TEXTS if isinstance(value := stored.get(key), str)}
    undoes = tuple(map(str, listed)) if isinstance(listed := stored.get("undoes"), list) else ()
    return Arm(str(stored.get("name", run.name)), stored["change"], undoes=undoes, **texts)


def latest_arms(runs: Iterable[RunInfo]) -> dict[str, RunInfo]:
    """By arm name, the run that stands for the arm: its last finished one, or else its last."""
    arms: dict[str, RunInfo] = {}
    for run in sorted(runs, key=lambda run: run.start_ns):
        name = arm_of(run).name
        if name not in arms or run.status == "ok" or arms[name].status != "ok":
            arms[name] = run
    return arms
