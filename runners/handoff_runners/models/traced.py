"""A stored run's LLM calls as replay lines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from handoff_runners.models.replay_file import dump, line_of, write_lines
from handoff_runners.models.source import Reply
from handoff_trace.errors import InputError
from handoff_trace.model.trace import Trace
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import RunInfo
from handoff_trace.runtime.interventions.replay import Line
from handoff_trace.spans import keys
from handoff_trace.store.reader import Store, StoredRun


def lines_of(trace: Trace, pipeline: str) -> Iterator[Line]:
    """A line for each call that was answered. Outside any step, the pipeline stands for the step."""
    for call in trace.calls:
        is_whole = call.status == "ok" and call.replies and not call.span.attributes.get(keys.LLM_ABANDONED)
        if not is_whole or call.served == "stand-in":
            continue
        message, step = call.replies[0], trace.step_of(call)
        step = None if step and step.role == "function" else step
        reply = Reply(
            message.text,
            tuple(c if isinstance(c.arguments, dict) else replace(c, arguments={}) for c in message.tool_calls),
            message.reasoning,
            call.input_tokens,
            call.output_tokens,
            call.finish_reason,
            None if call.latency_ms is None else round(call.latency_ms, 1),
            overflow=call.overflow,
            context_window=call.context_window,
        )
        request = call.request if isinstance(call.request, dict) else None
        prompt = call.messages[-1].text if call.messages and not request else None
        if call.span.attributes.get(keys.MASKED):
            # With a secret masked it is not what was sent or answered, so it goes by task and step, and is not reused.
            request = prompt = None
        model = (request or {}).get("model") or call.model
        task = trace.task or trace.root.name
        yield line_of(task, step.name if step else pipeline, reply, model=model, request=request, prompt=prompt)


def run_lines(store: Store, run: StoredRun | RunInfo) -> Iterator[Line]:
    results = Results(store)
    described = results.select([run.id])[0]
    for trace in results.traces(described):
        yield from lines_of(trace, described.pipeline)


def save_replay(store: Store, runs: Iterable[StoredRun | RunInfo], path: Path) -> int:
    """Write the runs' calls as a replay file, and return how many lines it has."""
    lines: list[Line] = []
    written: set[str] = set()
    for run in runs:
        # A call that an ablation reused is in the file already, if the run that made it is.
        earlier = set(written)
        for line in run_lines(store, run):
            key = dump(replace(line, step=""))
            if key not in earlier or line.request is None:
                written.add(key)
                lines.append(line)
    if not lines:
        raise InputError(f"There is no answered LLM call to save, so {path} was not written.")
    write_lines(path, lines)
    return len(lines)
