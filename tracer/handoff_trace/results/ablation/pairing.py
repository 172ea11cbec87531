"""Which trace of an arm repeats which of its parent. The experiment knows, and keeps it with the arm's run."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from handoff_trace.results.run_info import RunInfo


class Repetition(NamedTuple):
    trace_id: str
    # Digests of the parent's answer and of the arm's.
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Pairing:
    # By the parent's trace id, the traces that may be compared.
    pairs: dict[str, Repetition] = field(default_factory=dict)
    # By the parent's trace id, why each of the others may not.
    left_out: dict[str, str] = field(default_factory=dict)
    # The calls that the arm changed are sampled, so it is compared with `Arm.sent_again` and not with its parent.
    sampled: bool = False

    def settings(self) -> dict[str, Any]:
        return {
            "pairing": {
                "pairs": {name: [*pair] for name, pair in self.pairs.items()},
                "left_out": self.left_out,
                "sampled": self.sampled,
            }
        }


def pairing_of(run: RunInfo) -> Pairing | None:
    """None for a user's own variant, an unfinished arm, or one of an earlier release. Those are paired by task."""
    try:
        stored = run.settings["pairing"]
        pairs = {name: Repetition(*map(str, pair)) for name, pair in stored["pairs"].items()}
        return Pairing(pairs, {name: str(why) for name, why in stored["left_out"].items()}, bool(stored["sampled"]))
    except (LookupError, TypeError, AttributeError):
        return None
