"""What an ablation showed: a verdict for each arm, from the stored runs alone."""

from handoff_trace.results.ablation.arm import Arm, arm_of, latest_arms
from handoff_trace.results.ablation.verdicts import MARGIN, ArmVerdict, cost_of, verdicts_for

__all__ = ["MARGIN", "Arm", "ArmVerdict", "arm_of", "cost_of", "latest_arms", "verdicts_for"]
