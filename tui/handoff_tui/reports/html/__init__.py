"""The report as one self-contained web page. It holds no script and loads nothing."""

import itertools
from collections.abc import Iterator, Sequence
from importlib.resources import files

from handoff_trace.phrases import counted
from handoff_trace.results.flow import run_flow
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import RunInfo
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.blocks import Block, Heading, Lines, Row, Table
from handoff_tui.reports.faults import closing_line, fault_weight, run_labels, unseen_lines
from handoff_tui.reports.findings import Listed, fault_blocks, listed_faults
from handoff_tui.reports.html.charts import accuracy_against_tokens, accuracy_bars
from handoff_tui.reports.html.map_drawing import flow_picture
from handoff_tui.reports.html.markup import Markup, joined, render_blocks, tag
from handoff_tui.reports.html.prompts import prompts_section
from handoff_tui.reports.summary import accuracy_line, full_summary, without_arms

# Payloads are escaped; the policy is a second guard, should one ever slip through.
_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
_OPEN_WRONG_ANSWERS, _MOST_WRONG_ANSWERS = 5, 100


def html_page(results: Results, runs: Sequence[RunInfo]) -> str:
    names = ", ".join(dict.fromkeys(run.name for run in runs))
    style = Markup(files(__package__).joinpath("page.css").read_text(encoding="utf-8"))
    head = tag("head", _HEAD, tag("title", f"handoff-trace: {names}"), tag("style", style))
    title = tag("h1", f"What {names if len(runs) == 1 else 'the pipelines'} lost")
    body = tag("body", title, *_sections(results, [results.summary(run) for run in runs]))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _sections(results: Results, summaries: Sequence[RunSummary]) -> Iterator[Markup]:
    runs, labels = without_arms(summaries), run_labels(summaries)
    listed = listed_faults(results, runs)
    yield render_blocks(_overview(runs, listed))
    for run in runs:
        faults = fault_blocks(results, [run], [pair for pair in listed if pair[0] is run], "page")
        parts = [flow_picture(run_flow(run)), render_blocks(faults), _prompts(results, run), _wrong_answers(run)]
        if any(parts):
            yield tag("section", tag("h2", labels[run.info.id] if len(runs) > 1 else "In detail"), *parts)
    named = [(labels[run.info.id] + (" (replayed)" if run.info.replayed else ""), run) for run in summaries]
    charts = (accuracy_bars(named), accuracy_against_tokens(named)) if len(named) > 1 else ()
    summary = render_blocks(full_summary(results, summaries))
    yield tag("section", tag("h2", "Summary"), tag("div", *charts, class_="charts"), summary)


def _overview(runs: Sequence[RunSummary], listed: Listed) -> Iterator[Block]:
    yield Lines((closing_line(runs), *(accuracy_line(run) for run in runs if len(runs) == 1 and run.fields_total)))
    labels = run_labels(runs) if len(runs) > 1 else {}
    rows = [
        (
            *filter(None, [labels.get(run.info.id)]),
            fault.sentence(len(run.outcomes)),
            fault_weight(fault, run),
        )
        for run, fault in listed
        if fault.counts
    ]
    if rows:
        is_weighed = any(row[-1] for row in rows)
        headers = (*(["run"] if labels else []), "what was lost", *(["did it matter?"] if is_weighed else []))
        cells = (tuple(cell or "Not measured." for cell in row[: len(headers)]) for row in rows)
        yield Table(headers, tuple(map(Row, cells)), word_columns=len(headers))
    if unseen := unseen_lines(runs):
        yield Lines(tuple(unseen), "quiet")


def _prompts(results: Results, run: RunSummary) -> Markup:
    """Of one trace: the example of the worst fault, or else the first that called a model."""
    examples = (fault.first.trace_id for fault in results.faults(run))
    called = (outcome.trace_id for outcome in run.outcomes if outcome.usage.llm_calls) if run.usage.llm_calls else ()
    trace_id = next(itertools.chain(examples, called), None) if run.has_payloads else None
    analysis = results.analysis(run.info, trace_id) if trace_id else None
    return prompts_section(analysis) if analysis else Markup()


def _wrong_answers(run: RunSummary) -> Markup:
    wrong = list(itertools.islice((outcome for outcome in run.graded if outcome.is_wrong), _MOST_WRONG_ANSWERS))
    if not wrong:
        return Markup()
    count, rest = run.graded_traces - (run.tasks_correct or 0), wrong[_OPEN_WRONG_ANSWERS:]
    heading = Heading(f"Wrong answers: {count:,} of {counted(run.graded_traces, 'task')}")
    more = f"{len(rest):,} more" if count == len(wrong) else f"the next {len(rest):,}"
    folded = tag("details", tag("summary", more), render_blocks([_answers_table(rest)])) if rest else Markup()
    return joined([render_blocks([heading, _answers_table(wrong[:_OPEN_WRONG_ANSWERS])]), folded])


def _answers_table(outcomes: Sequence[Outcome]) -> Table:
    rows = []
    for outcome in outcomes:
        lost = ", ".join(dict.fromkeys(f.key or f.kind for f in outcome.findings if f.is_loss))
        for score in (score for score in outcome.scores if not score.correct):
            got = outcome.error or outcome.answer if score.answer is None else str(score.answer)
            cells = outcome.label, score.name, " or ".join(outcome.expected.get(score.name, ())), got, lost
            rows.append(Row(tuple(cell or "–" for cell in cells)))
    return Table(("task", "field", "expected", "got", "losses"), tuple(rows), word_columns=5)
