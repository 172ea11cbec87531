"""The control arm: would one agent do as well with the tokens that the pipeline spent?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import handoff_trace as ht
from handoff_runners.harness import Job
from handoff_runners.pipeline import Pipeline
from handoff_runners.pipelines.extraction import REVISE, extraction
from handoff_trace.model.trace import Tool, Trace
from handoff_trace.results.usage import Usage

CONTROL = Pipeline("control", f"{__name__}:control")
MOST_CALLS = 20


def control(report: str, fields: Sequence[str], extra: Mapping[str, float]) -> str:
    """Answer, then revise for as long as another call brings the spend closer to `extra["tokens"]`."""
    answer, spent = "", 0
    for attempt in range(1, MOST_CALLS + 1):
        with ht.step("agent", input={"report": report, "draft": answer}, attempt=attempt) as step:
            reply = extraction({"Report": report, "Draft answer": answer}, fields, REVISE if answer else "")
            answer = step.output(reply.text)
        cost = (reply.input_tokens or 0) + (reply.output_tokens or 0)
        spent += cost
        if not cost or spent + cost / 2 >= extra["tokens"]:
            break
    return answer


def as_control(job: Job, traces: Sequence[Trace], model: str | None) -> Job:
    """The job's tasks for the control agent, each with the tokens that the traces spent on it."""
    spent: dict[str | None, list[int]] = {}
    for trace in traces:
        spent.setdefault(trace.task, []).append(Usage.of(trace.calls).tokens or 0)
    tasks = [replace(task, extra={"tokens": fmean(spent[task.id])}) for task in job.tasks]
    choice = replace(job.choice, model=model, step_models={})
    return replace(job, pipeline=CONTROL, tasks=tasks, options={}, choice=choice)


def why_no_control(traces: Sequence[Trace]) -> str | None:
    if not any(trace.calls for trace in traces):
        return "No LLM call was recorded, so there are no tokens to match."
    if any(isinstance(node, Tool) for trace in traces for node in trace.nodes):
        return "The pipeline uses tools, which the control agent does not have."
    if not any(Usage.of(trace.calls).tokens for trace in traces):
        return "The run's token counts are unknown, so there is no budget to match."
    return None
