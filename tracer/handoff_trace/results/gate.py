"""What a check of some runs could not cover."""

from collections.abc import Iterator, Sequence

from handoff_trace.errors import InputError
from handoff_trace.model.trace import Acceptance
from handoff_trace.results.run_summary import RunSummary


def require_payloads(summaries: Sequence[RunSummary]) -> None:
    """Raises InputError if no trace had any: such runs must not pass as free of loss."""
    unseen = "".join(
        f" Not seen: {spot.what.rstrip('.')}." for run in summaries for spot in run.blind_spots[:3] if not spot.advice
    )
    if summaries and not any(run.outcomes for run in summaries):
        info = summaries[-1].info
        ending = "" if info.status == "ok" else f", and {'is' if info.status == 'running' else 'it'} {info.standing}"
        raise InputError(
            f"There is nothing to check: {info.name} ({info.id}) traced nothing{ending}.{unseen} "
            "Record it again, or name an earlier run; `handoff-trace ls` lists them."
        )
    if not any(run.has_payloads for run in summaries):
        hints = (run.payload_hint for run in summaries if run.payload_hint)
        hint = next(hints, "Run the program under `handoff-trace exec`, or mark its steps with `@handoff_trace.step`.")
        names = ", ".join(run.info.name for run in summaries)
        raise InputError(f"There is nothing to check: {names} recorded no payloads.{unseen} {hint}")


def gaps(summaries: Sequence[RunSummary]) -> Iterator[str]:
    for run in summaries:
        if run.payload_hint or not run.has_payloads:
            hint = run.payload_hint or ""
            yield f"{run.info.name} lacks payloads, so some of its losses may be unknown. {hint}".strip()
        if run.info.status == "running" or run.info.open_step:
            yield f"{run.info.name} is {run.info.standing}, so only part of it was checked."
        elif run.info.status != "ok":
            yield f"{run.info.name} {run.info.standing}, and only what it did until then was checked."


def unmatched_rules(rules: Sequence[Acceptance], summaries: Sequence[RunSummary]) -> list[Acceptance]:
    """The given rules, and the runs' own, that cover no finding: mistyped, or left over from a fault since fixed."""
    every = dict.fromkeys([*rules, *(rule for run in summaries for rule in run.info.accepts)])
    return [rule for rule in every if not any(repr(rule) in run.by_rule for run in summaries)]
