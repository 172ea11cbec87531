"""Which run `ablate` means."""

from handoff_runners.ablation.parent import can_run_again
from handoff_trace.errors import InputError
from handoff_trace.results.ablation import arm_of
from handoff_trace.results.summary import describe, summarise
from handoff_trace.store.reader import Store, StoredRun


def choose_parent(store: Store, wanted: str | None) -> StoredRun:
    """An arm stands for its parent. Of a recording's runs, take one under ablation, else the first with a loss."""
    runs = store.select([wanted] if wanted else [])
    for info in map(describe, runs):
        if info.parent and arm_of(info).change != "other":
            if parent := next((run for run in store.runs() if run.id == info.parent), None):
                return parent
            raise InputError(
                f"{info.name} is an arm of run {info.parent}, which is not in this store. Name another run."
            )
    candidates = [run for run in runs if can_run_again(describe(run))] or runs
    if len(candidates) == 1:
        return candidates[0]
    summaries = [(run, summarise(store, run)) for run in candidates]
    return max(summaries, key=lambda each: (bool(each[1].losses), len(each[1].steps) > 1))[0]
