"""The report as one self-contained web page. It holds no script and loads nothing."""

from collections.abc import Iterator, Sequence
from importlib.resources import files

from handoff_trace.results.flow import flow_of
from handoff_trace.results.settings import Config, load_config
from handoff_trace.results.summary import analyses, summarise
from handoff_trace.store.reader import Store, StoredRun
from handoff_tui.reports.findings import FindingsReport
from handoff_tui.reports.html.charts import accuracy_against_tokens, accuracy_bars
from handoff_tui.reports.html.flow import flow_picture
from handoff_tui.reports.html.markup import Markup, render_blocks, tag
from handoff_tui.reports.summary import run_labels, summary_blocks, without_arms

# Payloads are escaped; the policy is a second guard, should one ever slip through.
_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
# Past this many traces, a run shows one diff for each fault and not one for each finding.
_EVERY_DIFF_UP_TO = 500


def html_report(store: Store, runs: Sequence[StoredRun]) -> str:
    title = f"handoff-trace: {', '.join(dict.fromkeys(run.name for run in runs))}"
    style = Markup(files(__package__).joinpath("page.css").read_text(encoding="utf-8"))
    head = tag("head", _HEAD, tag("title", title), tag("style", style))
    body = tag("body", tag("h1", "What the pipelines lost"), *_sections(store, runs, load_config()))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _sections(store: Store, runs: Sequence[StoredRun], config: Config) -> Iterator[Markup]:
    summaries = [summarise(store, run, config.accepted) for run in runs]
    labels = run_labels(summaries)
    named = [(labels[run.info.id] + (" (replayed)" if run.info.replayed else ""), run) for run in summaries]
    yield tag("div", accuracy_bars(named), accuracy_against_tokens(named), class_="charts")
    yield tag("section", tag("h2", "Summary"), render_blocks(summary_blocks(summaries, config.prices)))
    detailed = {run.info.id for run in without_arms(summaries) if run.findings or len(run.steps) > 1}
    for run, (label, summary) in zip(runs, named, strict=True):
        if run.id in detailed and summary.has_payloads:
            flow = flow_of(summary.outcomes)
            every = run.traces <= _EVERY_DIFF_UP_TO
            report = FindingsReport.of(analyses(store, run, config.accepted), every=every)
            yield tag("section", tag("h2", label), flow_picture(flow), render_blocks(report.blocks(whole=True)))
