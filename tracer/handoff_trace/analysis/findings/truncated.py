"""`truncated`: only a part of a text or a list arrived.

`planner` writes 248 characters, and `executor` prompts with `plan[:60]`.
"""

from handoff_trace.analysis.findings.evidence import Evidence
from handoff_trace.analysis.findings.wording import phrases, told
from handoff_trace.analysis.lineage.fates import Fate
from handoff_trace.model.findings import Finding

_KEPT = {"head": "the first", "tail": "the last", "ends": "the first and last", "middle": "some"}
_REMOVE = "Remove the limit in {culprit}, or pass a reference to the whole value."
# By how it was cut: the evidence, a sentence more, and the fix.
_ROWS: dict[str | None, tuple[Evidence, str, str]] = {
    "cut": ("rest_never_arrived", "", _REMOVE),
    "had_whole": ("had_it_whole", " It had the whole before.", "If {consumer} still needs the rest, keep it there."),
    "scattered": ("unsettled", " A search or a model may have chosen that part.", _REMOVE),
    "doubtful": ("unsettled", " The trace does not show whether the rest was used.", _REMOVE),
    "latest_turns": ("deliberate", "", _REMOVE),
}


def truncated(fate: Fate) -> Finding:
    if fate.how == "marked":
        return _marked(fate)
    evidence, sequel, fix = _ROWS[fate.how]
    names, route, produced = phrases(fate), fate.route, fate.produced
    if fate.cut:
        kept, unit, end = fate.cut.chars, "characters", _KEPT[fate.cut.kept]
    else:
        kept, unit = len(fate.seen), "items"
        end = _KEPT["head" if fate.seen == produced[:kept] else "tail"]
    message = f"Only {end} {kept:,} of {len(produced):,} {unit} of {names['subject']} reached {names['receiver']}."
    if fate.cut and fate.cut.kept == "head" and fate.how == "cut" and len(fate.lost) > 1:
        message += " What came after it was cut off too."
    if route.step not in (None, route.consumer) and not route.declared:
        message += f" It was cut in {route.step}."
    return told(
        fate,
        evidence,
        "truncated",
        cause=unit,
        amount=kept,
        headline=f"cut to {kept:,} {unit if kept != 1 else unit[:-1]}",
        message=message + sequel.format(**names),
        fix=fix.format(**names),
        **({"seen_chars": kept} if fate.cut else {}),
    )


def _marked(fate: Fate) -> Finding:
    names = phrases(fate)
    return told(
        fate,
        "unsettled",
        "truncated",
        cause="marker",
        headline="says that it was cut",
        message=f"{names['subject']} reached {names['receiver']} with the marker “{fate.seen}”. "
        "The trace does not hold the whole of it, so what was cut is unknown.",
        fix=f"Raise the limit in {names['culprit']}, or let the model ask for the rest.",
        produced_chars=None,
        seen_chars=len(fate.produced),
    )
