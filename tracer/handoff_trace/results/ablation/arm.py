"""The one thing that an arm changes, as it is kept in the arm's run."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, cast, get_args

from handoff_trace.results.summary import RunInfo

# "other": a run that a user linked to a parent themselves, with `run(parent=...)`.
Change = Literal["whole", "blank", "skip", "hide-source", "only", "control", "other"]


@dataclass(frozen=True, slots=True)
class Arm:
    name: str
    change: Change
    # The handoff that is made whole or blanked.
    producer: str | None = None
    consumer: str | None = None
    key: str | None = None
    # The step that is skipped, that loses the source, or that runs alone.
    step: str | None = None

    def settings(self, margin: float) -> dict[str, Any]:
        return {"arm": {name: value for name, value in asdict(self).items() if value is not None}, "margin": margin}


def arm_of(run: RunInfo) -> Arm:
    stored = run.settings.get("arm") if isinstance(run.settings, Mapping) else None
    if not isinstance(stored, Mapping) or stored.get("change") not in get_args(Change):
        return Arm(run.name, "other")
    names = {key: value for key in ("producer", "consumer", "key", "step") if isinstance(value := stored.get(key), str)}
    return Arm(str(stored.get("name", run.name)), cast(Change, stored["change"]), **names)


def latest_arms(runs: Iterable[RunInfo]) -> dict[str, RunInfo]:
    """By arm name, the run that stands for the arm: its last finished one, or else its last."""
    arms: dict[str, RunInfo] = {}
    for run in sorted(runs, key=lambda run: run.start_ns):
        name = arm_of(run).name
        if name not in arms or run.status == "ok" or arms[name].status != "ok":
            arms[name] = run
    return arms
