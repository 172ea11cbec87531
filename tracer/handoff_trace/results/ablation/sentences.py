"""A verdict in plain words."""

from handoff_trace.analysis.statistics import Verdict
from handoff_trace.results.ablation.arm import Arm


def describe_verdict(arm: Arm, verdict: Verdict, margin: float, tokens: float | None) -> str:
    """`tokens` is the arm's as a multiple of the parent's."""
    gain = verdict.gain or 0.0
    points, within = _points(abs(gain)), _points(margin)
    if arm.change == "skip":
        # Said of the step, not of its absence: the parent's tokens that the arm saved are the step's.
        share = f", for {1 - tokens:.0%} of the tokens" if tokens is not None and 1 - tokens >= 0.005 else ""
        sentence = {
            "matters": f"The {arm.step} {'earns' if gain < 0 else 'costs'} {points}",
            "harmless": f"The {arm.step} moves accuracy by under {within}",
            "inconclusive": f"No measurable gain from the {arm.step}"
            if gain >= 0
            else f"The {arm.step} seems to earn {points}, which could be chance",
        }[verdict.kind] + share
    else:
        direction = "gain" if gain > 0 else "lose"
        effect = {
            "matters": f"{direction}s {points}",
            "harmless": f"moves accuracy by under {within}",
            "inconclusive": f"seems to {direction} {points}, which could be chance"
            if abs(gain) >= 0.005
            else "makes no measurable difference",
        }[verdict.kind]
        sentence = f"{_subject(arm)} {effect}{_cost(tokens)}"
    settle = f" About {verdict.tasks_needed:,} tasks would settle it." if verdict.tasks_needed else ""
    return f"{sentence}.{settle}"


def _subject(arm: Arm) -> str:
    handoff = f"{arm.producer or 'input'} → {arm.consumer or 'output'}"
    return {
        "whole": f"Undoing the loss at {handoff}",
        "blank": f"Blanking {f'the {arm.key} at ' if arm.key else ''}{handoff}",
        "hide-source": f"Hiding the source from the {arm.step}",
        "only": f"Running the {arm.step} alone",
        "control": "Using one agent that revises its own answer",
    }.get(arm.change, f"The variant {arm.name}")


def _points(share: float) -> str:
    number = f"{100 * share:.0f}" if share >= 0.01 else f"{100 * share:.1g}"
    return f"{number} point{'' if number == '1' else 's'}"


def _cost(tokens: float | None) -> str:
    if tokens is None:
        return ""
    if abs(tokens - 1) < 0.005:
        return ", for the same tokens"
    return f", for {abs(tokens - 1):.0%} {'more' if tokens > 1 else 'fewer'} tokens"
