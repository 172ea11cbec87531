"""`truncated`: only a part of a text or a list arrived.

`planner` writes 248 characters, and `executor` prompts with `plan[:60]`.
"""

from handoff_trace.analysis.findings.evidence import Evidence, lost_text
from handoff_trace.analysis.findings.state_evidence import LostWrite
from handoff_trace.analysis.findings.state_wording import StateFinding, name_of, owned, state_finding
from handoff_trace.analysis.findings.wording import phrases, told
from handoff_trace.analysis.lineage.fates import Fate
from handoff_trace.analysis.lineage.state.fates import Replaced, StateLineage
from handoff_trace.analysis.match import Words, find_cut
from handoff_trace.analysis.match.index import SHORTEST
from handoff_trace.model.findings import Finding, Remnant

_KEPT = {"head": "the first", "tail": "the last", "ends": "the first and last", "middle": "some"}
_REMOVE = "Remove the limit in {culprit}, or pass a reference to the whole value."
# Less than this at the end of a word is its inflection: "approved" becomes "approve".
_LEAST_OF_A_WORD = 4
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


def cut_in_place(fate: Replaced, lineage: StateLineage) -> StateFinding | None:
    """A step reads a key and writes back a part that is too short to be followed by its words, as of an id."""
    old, new = fate.write.value, fate.seen
    if not (fate.informed and isinstance(old, str) and isinstance(new, str)) or len(Words(new).words) >= SHORTEST:
        return None
    cut, reader = find_cut(old, new), LostWrite(fate, lineage, old).next_reader
    if not (cut and reader) or cut.sign(old) != "limit" or min(cut.chars, len(old) - cut.chars) < _LEAST_OF_A_WORD:
        return None
    part = f"{_KEPT[cut.kept]} {cut.chars:,} of {len(old):,} characters"
    return state_finding(
        fate,
        "rest_never_arrived",
        "truncated",
        reader,
        step=fate.by.name,
        source=fate.by.source,
        lost=lost_text(cut.lost(old)),
        seen_chars=cut.chars,
        cause="characters",
        amount=cut.chars,
        headline=f"cut to {cut.chars:,} characters",
        message=f"{name_of(fate.by)} kept only {part} of {owned(fate.write.by, fate.key)}.",
        effect="never saw the rest.",
        fix=_REMOVE.format(culprit=name_of(fate.by)),
    )._replace(remnants=(Remnant(new, old),))


def _marked(fate: Fate) -> Finding:
    names, sign = phrases(fate), f"with the marker “{fate.seen}”" if fate.seen else "as JSON that breaks off"
    return told(
        fate,
        "unsettled",
        "truncated",
        cause="marker",
        headline="says that it was cut" if fate.seen else "breaks off",
        message=f"{names['subject']} reached {names['receiver']} {sign}. "
        "The trace does not hold the whole of it, so what was cut is unknown.",
        fix=f"Raise the limit in {names['culprit']}, or let the model ask for the rest.",
        produced_chars=None,
        seen_chars=len(fate.produced),
    )
