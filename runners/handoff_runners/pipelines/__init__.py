"""The built-in pipelines. To add one, write its file and list it here."""

from handoff_runners.pipeline import Pipeline
from handoff_trace.errors import InputError

_HERE = "handoff_runners.pipelines"
_LISTED = (
    Pipeline("single", f"{_HERE}.single:single", "One call extracts the fields."),
    Pipeline("relay", f"{_HERE}.relay:relay", "Planner, executor, reviewer. The plan is cut to 60 characters."),
    Pipeline(
        "relay-blind", f"{_HERE}.relay:blind", "The relay, but only the planner sees the report.", "long-incidents"
    ),
    Pipeline("shared-store", f"{_HERE}.shared_store:shared_store", "The relay, with a reference to the whole plan."),
    Pipeline(
        "subgraph",
        f"{_HERE}.subgraph:subgraph",
        "The relay, with a child schema that omits the plan.",
        extra="langgraph",
    ),
    Pipeline(
        "telephone", f"{_HERE}.telephone:telephone", "A report is passed on through three summaries.", "long-incidents"
    ),
    Pipeline(
        "telephone-source",
        f"{_HERE}.telephone:with_source",
        "The same, and the last step gets the report too.",
        "long-incidents",
    ),
    Pipeline("chain", f"{_HERE}.chain:chain", "Research, writer, editor, each under a contract.", "briefs"),
    Pipeline("react", f"{_HERE}.react:react", "One loop that sees all 24 tools.", "errands"),
    Pipeline("mesh", f"{_HERE}.mesh:mesh", "Planner, executors with a few tools each, verifier.", "errands"),
    Pipeline(
        "gate-last-write",
        f"{_HERE}.gate_last_write:gate",
        "A reducer keeps one verdict of three.",
        "releases",
        "langgraph",
    ),
    Pipeline(
        "gate-overwrite",
        f"{_HERE}.gate_overwrite:gate",
        "Each worker overwrites an unread verdict.",
        "releases",
        "langgraph",
    ),
    Pipeline(
        "gate-safe",
        f"{_HERE}.gate_safe:gate",
        "One writer reconciles all verdicts; needs approval.",
        "releases",
        "langgraph",
    ),
)
PIPELINES = {pipeline.name: pipeline for pipeline in _LISTED}


def find_pipeline(name: str) -> Pipeline:
    """A built-in pipeline by its name, or a user's as `module:function`."""
    if ":" in name:
        return Pipeline(name, name, built_in=False)
    if name not in PIPELINES:
        raise InputError(f'There is no pipeline "{name}". Use {", ".join(PIPELINES)}, or your own as module:function.')
    return PIPELINES[name]
