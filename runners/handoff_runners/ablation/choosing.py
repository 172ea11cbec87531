"""Which run `ablate` means."""

from handoff_runners.ablation.parent import made_by_harness
from handoff_trace.errors import InputError
from handoff_trace.results.ablation import arm_of
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import RunInfo


def choose_parent(results: Results, wanted: str | None) -> RunInfo:
    """An arm stands for its parent. Of a recording's runs, take one under ablation, else the first with a loss."""
    runs = results.select([wanted] if wanted else [])
    for info in runs:
        if info.parent and arm_of(info).change != "other":
            if parent := next((run for run in results.runs() if run.id == info.parent), None):
                return parent
            raise InputError(
                f"{info.name} is an experiment on run {info.parent}, which is not in this store. Name another run."
            )
    candidates = [run for run in runs if run.command or made_by_harness(run)] or runs
    if len(candidates) == 1:
        return candidates[0]
    return max(map(results.summary, candidates), key=lambda each: (bool(each.losses), len(each.steps) > 1)).info
