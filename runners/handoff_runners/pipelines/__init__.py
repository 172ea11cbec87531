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
)
PIPELINES = {pipeline.name: pipeline for pipeline in _LISTED}


def find_pipeline(name: str) -> Pipeline:
    """A built-in pipeline by its name, or a user's as `module:function`."""
    if ":" in name:
        return Pipeline(name, name, built_in=False)
    if name not in PIPELINES:
        raise InputError(f'There is no pipeline "{name}". Use {", ".join(PIPELINES)}, or your own as module:function.')
    return PIPELINES[name]
