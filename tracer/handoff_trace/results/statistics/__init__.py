"""Tests and intervals over per-task values, since a task's fields and repeats are not independent."""

from handoff_trace.results.statistics.intervals import Interval, accuracy_interval, difference_interval
from handoff_trace.results.statistics.percentiles import percentile
from handoff_trace.results.statistics.permutation import SignFlip, sign_flip
from handoff_trace.results.statistics.sample_size import tasks_needed
from handoff_trace.results.statistics.verdicts import Verdict, holm, judge

__all__ = [
    "Interval",
    "SignFlip",
    "Verdict",
    "accuracy_interval",
    "difference_interval",
    "holm",
    "judge",
    "percentile",
    "sign_flip",
    "tasks_needed",
]
