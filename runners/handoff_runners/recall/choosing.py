"""Which call `ablate --call` means."""

from collections.abc import Sequence

from handoff_runners.recall.plan import Recall, plan_recall
from handoff_trace.errors import InputError
from handoff_trace.model.findings import Finding
from handoff_trace.results.summary import analyses
from handoff_trace.store.reader import Store, StoredRun


def first_recall(
    store: Store, runs: Sequence[StoredRun], task: str | None = None, step: str | None = None
) -> tuple[Finding, Recall]:
    """The first loss whose call can be sent again; failing that, the first such note."""
    noted: tuple[Finding, Recall] | None = None
    refusal: InputError | None = None
    for analysis in (analysis for run in runs for analysis in analyses(store, run)):
        if task and analysis.trace.task != task and not (len(task) >= 4 and analysis.trace.id.startswith(task)):
            continue
        for handoff in analysis.handoffs:
            if not handoff.findings or (step and handoff.consumer != step):
                continue
            finding = max(handoff.findings, key=lambda finding: finding.is_loss)
            try:
                recall = plan_recall(analysis, handoff)
            except InputError as error:
                refusal = refusal or error
                continue
            if finding.is_loss:
                return finding, recall
            noted = noted or (finding, recall)
    if noted:
        return noted
    where = "".join([f' in task "{task}"' if task else "", f' on the way to "{step}"' if step else ""])
    raise refusal or InputError(f"No loss was found{where}, so there is nothing to put back. `check` lists the losses.")
