"""A report goes up three desks, and each passes on a summary of what it got. No code cuts or drops anything."""

from collections.abc import Sequence

import handoff_trace as ht
from handoff_runners import ask
from handoff_runners.pipelines.extraction import extract, prompt


def summary_of(text: str, length: str) -> str:
    return ask(prompt({"Report": text}, f"Summarise the report in {length}."), max_tokens=400)


@ht.step
def engineer(report: str) -> str:
    return summary_of(report, "three sentences for a team lead")


@ht.step
def lead(note: str) -> str:
    return summary_of(note, "two sentences for a manager")


@ht.step
def manager(note: str) -> str:
    return summary_of(note, "one short sentence for a director")


@ht.step
def director(note: str, fields: Sequence[str], report: str = "") -> str:
    return extract({"Report": report, "Summary": note}, fields)


def telephone(report: str, fields: Sequence[str]) -> str:
    return director(manager(lead(engineer(report))), fields)


def with_source(report: str, fields: Sequence[str]) -> str:
    """The remedy: the step that needs the facts gets the report beside the last summary."""
    return director(manager(lead(engineer(report))), fields, report)
