"""Which call `ablate --call` means."""

from collections.abc import Iterator, Sequence

from handoff_runners.resend.plan import Resend, plan_resend
from handoff_trace.errors import InputError
from handoff_trace.model.findings import Analysis, Finding
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import RunInfo

_SHORTEST_ID = 4


def first_resend(
    results: Results, runs: Sequence[RunInfo], task: str | None = None, step: str | None = None
) -> tuple[Finding, Resend]:
    """The first finding whose call can be sent again. Tasks that went wrong come first, and losses before notes."""
    refusal: InputError | None = None
    for wrong, severity in ((True, "loss"), (True, "note"), (False, "loss"), (False, "note")):
        for analysis in _traces(results, runs, task, wrong=wrong, severity=severity):
            for handoff in analysis.handoffs:
                finding = next((each for each in handoff.findings if each.severity == severity), None)
                try:
                    if finding and step in (None, handoff.consumer):
                        return finding, plan_resend(analysis, handoff)
                except InputError as error:
                    refusal = refusal or error
    where = "".join([f' in task "{task}"' if task else "", f' on the way to "{step}"' if step else ""])
    raise refusal or InputError(f"No loss was found{where}, so there is nothing to put back. `check` lists the losses.")


def _traces(
    results: Results, runs: Sequence[RunInfo], task: str | None, *, wrong: bool, severity: str
) -> Iterator[Analysis]:
    for run in runs:
        chosen = {
            outcome.trace_id
            for outcome in results.summary(run).outcomes
            if outcome.is_wrong == wrong
            and any(finding.severity == severity for finding in outcome.findings)
            and (not task or outcome.task == task or (len(task) >= _SHORTEST_ID and outcome.trace_id.startswith(task)))
        }
        yield from results.scan(run, only=chosen)
