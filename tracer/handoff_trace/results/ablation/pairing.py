"""Which trace of an arm repeats which of its parent. The experiment knows, and keeps it with the arm's run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from handoff_trace.results.ablation.conduct import WORDING
from handoff_trace.results.run_info import RunInfo


class Repetition(NamedTuple):
    trace_id: str
    # Each aspect in which it differs from the parent's trace, with a digest of how it is now.
    changes: Mapping[str, str]
    # Where it was stopped, such as 'would now call send_email(verdict="denied")', and when.
    stopped: str = ""
    stopped_ns: int | None = None


@dataclass(frozen=True, slots=True)
class Pairing:
    # By the parent's trace id, the traces that may be compared.
    pairs: dict[str, Repetition] = field(default_factory=dict)
    # By the parent's trace id, why each of the others may not.
    left_out: dict[str, str] = field(default_factory=dict)
    # The calls that the arm changed are sampled, so it is compared with `Arm.sent_again` and not with its parent.
    sampled: bool = False
    # The tools that were answered from the record, and did not run.
    held: tuple[str, ...] = ()

    def settings(self) -> dict[str, Any]:
        pairs = {name: pair._asdict() for name, pair in self.pairs.items()}
        return {"pairing": {"pairs": pairs, "left_out": self.left_out, "sampled": self.sampled, "held": [*self.held]}}


def pairing_of(run: RunInfo) -> Pairing | None:
    """None for a user's own variant, an unfinished arm, or one of the first release. Those are paired by task."""
    try:
        stored = run.settings["pairing"]
        pairs = {name: _repetition(pair) for name, pair in stored["pairs"].items()}
        left_out = {name: str(why) for name, why in stored["left_out"].items()}
        return Pairing(pairs, left_out, bool(stored["sampled"]), tuple(map(str, stored.get("held", ()))))
    except (LookupError, TypeError, ValueError, AttributeError):
        return None


def _repetition(stored: Any) -> Repetition:
    if isinstance(stored, list):
        # A store of format 2 may have only the digests of the two answers.
        trace_id, before, after = map(str, stored)
        return Repetition(trace_id, {} if before == after else {WORDING: after})
    changes = {aspect: str(value) for aspect, value in stored["changes"].items()}
    stopped_ns = stored["stopped_ns"] and int(stored["stopped_ns"])
    return Repetition(str(stored["trace_id"]), changes, str(stored["stopped"]), stopped_ns)
