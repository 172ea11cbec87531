"""A verdict in plain words."""

from collections.abc import Sequence
from dataclasses import dataclass

from handoff_trace.results.ablation.arm import ALL, Arm
from handoff_trace.results.ablation.conduct import ANSWER, WORDING, is_deed
from handoff_trace.results.statistics import Verdict

_FAULTS = {
    "truncated": "the cut in {step}",
    "dropped": "{what} that {consumer} never got",
    "omitted": "what {step} left out",
    "overwritten": "{what} overwritten before {consumer}",
    "merge_lost": "{what} lost in the merge before {consumer}",
    "output_cut": "the token limit in {step}",
    "context_overflow": "the full window in {step}",
    "altered": "the change to {what} in {step}",
}
_CHANGES = {
    "whole": "Undoing {fault}",
    "blank": "Blanking {key}{producer} → {consumer}",
    "skip": "Skipping the {step}",
    "hide-source": "Hiding the source from the {step}",
    "only": "Running the {step} alone",
    "control": "Using one agent that revises its own answer",
    "unchanged": "Running it unchanged",
    "again": "Sending the same calls again",
}


@dataclass(frozen=True, slots=True)
class Aspect:
    """Something that an arm changed, such as '"verdict" given to send_email', and on how many tasks."""

    name: str
    changed: int
    # When the same calls are only sent again; None where they were not.
    by_chance: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Tally:
    """What an arm did to the tasks that it was compared on."""

    tasks: int
    # Those whose answer differs; None where that is unknown.
    changed: int | None
    # Those whose answer differs when the same calls are only sent again; None where they were not.
    by_chance: int | None
    aspects: tuple[Aspect, ...] = ()
    # Those that were stopped at an action.
    stopped: int = 0
    # Those with more fields right, and with fewer. None without grades.
    better: int | None
    worse: int | None
    several_fields: bool
    # The arm's as a multiple of the parent's.
    tokens: float | None


def fault_words(arm: Arm, others: Sequence[Arm] = ()) -> str:
    """Such as "the cut in writer, line 99". If one of the `others` would read the same, it names its route too."""
    if arm.name == ALL:
        return "all of them together"
    words = _fault(arm)
    if any(other != arm and other.change == "whole" and _fault(other) == words for other in others):
        words += f" ({arm.key or arm.producer or 'input'} → {arm.consumer or 'output'})"
    line = (arm.source or "").rpartition(":")[2]
    return f"{words}, line {line}" if line.isdigit() else words


def _fault(arm: Arm) -> str:
    what = f"the {arm.key}" if arm.key else f"the output of {arm.producer}" if arm.producer else "the input"
    return _FAULTS.get(arm.kind or "", "the loss at {producer} → {consumer}").format(**_names(arm), what=what)


def title_of(arm: Arm, others: Sequence[Arm] = ()) -> str:
    fault, key = fault_words(arm, others).partition(", line ")[0], f"the {arm.key} at " if arm.key else ""
    return _CHANGES.get(arm.change, "The variant {name}").format(**_names(arm), fault=fault, key=key, name=arm.name)


def effect_of(arm: Arm, tally: Tally) -> str:
    """Such as "undoing it fixes 10 of 40 tasks and breaks none, for 4% more tokens"."""
    subject = "it" if arm.change != "whole" else "undoing them" if arm.name == ALL else "undoing it"
    tasks = f"of {tally.tasks:,} task{'s' * (tally.tasks != 1)}"
    gains, loses = ("improves", "worsens") if tally.several_fields else ("fixes", "breaks")
    if tally.better or tally.worse:
        effect = f"{gains} {tally.better or 'none'} {tasks} and {loses} {tally.worse or 'none'}"
    elif tally.changed:
        effect = f"changes {_what_changed(tally)} on {tally.changed:,} {tasks}"
        effect += "" if tally.by_chance is None else f" (chance alone changes {tally.by_chance or 'none'})"
        effect += "" if tally.better is None or tally.stopped else " but no grade"
    else:
        effect = "changes no answer" if tally.changed == 0 else "changes no grade"
    stopped = f"; {tally.stopped:,} stopped at an action that is not allowed" if tally.stopped else ""
    return f"{subject} {effect}{_cost(tally.tokens)}{stopped}"


def _what_changed(tally: Tally) -> str:
    names = [aspect.name for aspect in tally.aspects]
    if names == [WORDING] and tally.by_chance:
        return "only the wording"
    # Where nothing is left to chance, one field need not be told from the others.
    if names in ([], [WORDING]) or (tally.by_chance is None and not any(map(is_deed, names))):
        return ANSWER
    return names[0] if tally.aspects[0].changed == tally.changed else "what the program does"


def describe_verdict(arm: Arm, verdict: Verdict, margin: float, tally: Tally, others: Sequence[Arm] = ()) -> str:
    if arm.change == "whole" or tally.better is None or tally.stopped:
        subject = fault_words(arm, others) if arm.change == "whole" else title_of(arm)
        return f"{subject[0].upper()}{subject[1:]}: {effect_of(arm, tally)}."
    gain = verdict.gain or 0.0
    points, within = _points(abs(gain)), _points(margin)
    if arm.change == "skip":
        # Said of the step, not of its absence: the parent's tokens that the arm saved are the step's.
        saved = 0 if tally.tokens is None else 1 - tally.tokens
        sentence = {
            "matters": f"The {arm.step} {'earns' if gain < 0 else 'costs'} {points}",
            "harmless": f"The {arm.step} moves accuracy by under {within}",
            "inconclusive": f"No measurable gain from the {arm.step}"
            if gain >= 0
            else f"The {arm.step} seems to earn {points}, which could be chance",
        }[verdict.kind] + (f", for {saved:.0%} of the tokens" if saved >= 0.005 else "")
    else:
        direction = "gain" if gain > 0 else "lose"
        effect = {
            "matters": f"{direction}s {points}",
            "harmless": f"moves accuracy by under {within}",
            "inconclusive": f"seems to {direction} {points}, which could be chance"
            if abs(gain) >= 0.005
            else "makes no measurable difference",
        }[verdict.kind]
        sentence = f"{title_of(arm)} {effect}{_cost(tally.tokens)}"
    settle = f" About {verdict.tasks_needed:,} tasks would settle it." if verdict.tasks_needed else ""
    return f"{sentence}.{settle}"


def _names(arm: Arm) -> dict[str, str]:
    consumer = arm.consumer or "output"
    return {"producer": arm.producer or "input", "consumer": consumer, "step": arm.step or consumer}


def _points(share: float) -> str:
    number = f"{100 * share:.0f}" if share >= 0.01 else f"{100 * share:.1g}"
    return f"{number} point{'' if number == '1' else 's'}"


def _cost(tokens: float | None) -> str:
    if tokens is None:
        return ""
    if abs(tokens - 1) < 0.005:
        return ", for the same tokens"
    return f", for {abs(tokens - 1):.0%} {'more' if tokens > 1 else 'fewer'} tokens"
