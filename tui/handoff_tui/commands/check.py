import contextlib
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import get_args

import click

from handoff_trace.errors import InputError, ServiceError
from handoff_trace.model.findings import Analysis, Kind
from handoff_trace.model.trace import Acceptance
from handoff_trace.phrases import counted
from handoff_trace.results.baseline.judging import BaselineVerdict, judge_against, left_out
from handoff_trace.results.baseline.known import baseline_of, read_baseline, write_baseline
from handoff_trace.results.gate import gaps, require_payloads, unmatched_rules
from handoff_trace.results.reader import Results
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.results.settings_table import checked_pattern
from handoff_tui.commands.options import (
    at_most_one,
    json_option,
    markdown_option,
    open_results,
    runs_argument,
    store_option,
    summaries_of,
)
from handoff_tui.reports.as_json import coverage_json, fault_json, finding_json, limits_json
from handoff_tui.reports.baseline import baseline_blocks, baseline_json
from handoff_tui.reports.blocks import Block
from handoff_tui.reports.explain import explain_blocks, explain_json
from handoff_tui.reports.findings import Detail, Listed, findings_blocks, listed_faults
from handoff_tui.reports.markdown import as_markdown
from handoff_tui.reports.sarif import sarif_log
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.wording import visible

_FILE = click.Path(path_type=Path)


def _pattern(text: str) -> str:
    try:
        return checked_pattern(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("check")
@runs_argument
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice(get_args(Kind)),
    metavar="KIND",
    help=f"Only findings of this kind; may be repeated. One of: {', '.join(get_args(Kind))}.",
)
@click.option("--all", "every", is_flag=True, help="Show every finding with its whole diff, not one for each fault.")
@click.option(
    "--keep",
    multiple=True,
    type=_pattern,
    metavar="PATTERN",
    help="A regular expression for a fact that no summary may leave out; may be repeated.",
)
@click.option(
    "--explain", is_flag=True, help="Also give every value's fate, and the rule that reported or dismissed it."
)
@click.option("--baseline", type=_FILE, metavar="FILE", help="Exit 1 only for what is new or worse than in this file.")
@click.option("--save-baseline", type=_FILE, metavar="FILE", help="Write the present losses, flow and accuracy.")
@json_option
@markdown_option
@click.option("--sarif", is_flag=True, help="Print the losses at their lines as SARIF, for code scanning and editors.")
@store_option
def command(
    runs: tuple[str, ...],
    kinds: tuple[str, ...],
    every: bool,
    keep: tuple[str, ...],
    explain: bool,
    baseline: Path | None,
    save_baseline: Path | None,
    as_json: bool,
    markdown: bool,
    sarif: bool,
) -> None:
    """Print each fault with its line, reason and diff. Exits 1 on a loss, and 2 when there is too little to check.

    RUN is an id, the start of one, or a name. With none, it takes the runs of the latest recording or import.
    Findings accepted in pyproject.toml, at the call site or by `# handoff: ok` on their line are notes.
    """
    at_most_one(json=as_json, markdown=markdown, sarif=sarif)
    at_most_one(explain=explain, sarif=sarif)
    at_most_one(baseline=baseline, save_baseline=save_baseline)
    known = read_baseline(baseline) if baseline else None
    results = open_results()
    results.settings = replace(results.settings, keep=(*results.settings.keep, *keep))
    summaries = summaries_of(results, results.select(runs))
    require_payloads(summaries)
    unmatched = unmatched_rules(results.settings.accepted, summaries)
    _say([*gaps(summaries), *map(_unmatched_line, unmatched)])
    listed = listed_faults(results, summaries, kinds)
    judged = judge_against(known, baseline_of(summaries), results.settings.tolerances, kinds) if known else None
    failed = judged.is_worse if judged else not save_baseline and _has_loss(listed)
    if results.store.partial and not failed:
        raise ServiceError("Only part of the store could be read, so the runs are not known to be free of loss.")
    if save_baseline:
        _save(summaries, save_baseline)
    detail: Detail = "all" if every else "examples"
    analyses = _analyses(results, summaries if explain else ())
    if sarif:
        click.echo(json.dumps(sarif_log(listed, judged), indent=2))
    elif as_json:
        report = {"faults": [fault_json(fault, run) for run, fault in listed], "coverage": coverage_json(summaries)}
        report |= {"limits": limits_json(summaries), "unmatched_rules": list(map(asdict, unmatched))}
        _print_json(report, judged, _json_lists(summaries, kinds, analyses if explain else None))
    elif judged:
        _print(chain(explain_blocks(analyses), baseline_blocks(results, summaries, judged, detail)), markdown)
    elif markdown or explain or not save_baseline:
        _print(chain(explain_blocks(analyses), findings_blocks(results, summaries, detail, kinds)), markdown)
    if not failed:
        _require_whole(judged, baseline)
    sys.exit(int(failed))


def _require_whole(judged: BaselineVerdict | None, baseline: Path | None) -> None:
    if judged and judged.unchecked:
        again = f"Record a whole run; or, if less is meant to run, delete {baseline} and save it again."
        raise InputError(f"{' '.join(judged.unchecked)} {again}")


def _has_loss(listed: Listed) -> bool:
    return any(fault.first.is_loss for _, fault in listed)


def _analyses(results: Results, summaries: Sequence[RunSummary]) -> Iterator[Analysis]:
    return (analysis for run in summaries for analysis in results.analyses(run.info))


def _json_lists(
    summaries: Sequence[RunSummary], kinds: Sequence[str], explained: Iterable[Analysis] | None
) -> dict[str, Iterable[object]]:
    findings = (f for run in summaries for f in run.each_finding() if not kinds or f.kind in kinds)
    return {"findings": map(finding_json, findings)} | ({"traces": map(explain_json, explained)} if explained else {})


def _say(messages: Iterable[str]) -> None:
    for message in messages:
        click.echo(f"handoff-trace: {visible(message)}", err=True)


def _unmatched_line(rule: Acceptance) -> str:
    terms = ", ".join(
        f'{name} = "{value}"' for name, value in asdict(rule).items() if name != "reason" and value is not None
    )
    return f"the accept rule {{{terms}}} matches no finding here. Correct it, or remove it if its fault is fixed."


def _save(summaries: Sequence[RunSummary], path: Path) -> None:
    baseline, lacking = baseline_of(summaries), []
    # A file that cannot be read, as after a merge conflict, covers nothing.
    with contextlib.suppress(InputError):
        lacking = list(left_out(read_baseline(path), baseline)) if path.is_file() else []
    if lacking:
        again = "Record a whole run; or, if less is meant to run, delete the file first."
        raise InputError(f"{path} covers more, so it is left as it is: {'; '.join(lacking)}. {again}")
    write_baseline(baseline, path)
    held = counted(sum(len(run.losses) for run in baseline.runs.values()), "known loss", "known losses")
    tasks = sum(len(run.tasks) for run in baseline.runs.values())
    held += f", the flow and {counted(tasks, 'graded task')}" if tasks else " and the flow"
    _say([f"wrote {path}, with {held}. Commit it, and gate with `check --baseline {path}`."])


def _print(blocks: Iterable[Block], markdown: bool) -> None:
    if markdown:
        click.echo(as_markdown(blocks))
    else:
        print_blocks(blocks)


def _print_json(
    report: Mapping[str, object], judged: BaselineVerdict | None, lists: Mapping[str, Iterable[object]]
) -> None:
    """The `lists` come last, an item at a time, since a large run's would not fit in memory."""
    report = {**report, "baseline": baseline_json(judged)} if judged else report
    sys.stdout.write(json.dumps(report, indent=2).removesuffix("\n}"))
    for name, items in lists.items():
        sys.stdout.write(f',\n  "{name}": [')
        for place, item in enumerate(items):
            sys.stdout.write(f"{',' if place else ''}\n    {json.dumps(item)}")
        sys.stdout.write("\n  ]")
    sys.stdout.write("\n}\n")
