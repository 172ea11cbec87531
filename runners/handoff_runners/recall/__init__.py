"""One recorded LLM call, sent again with the lost text put back. No tool is run and nothing is stored."""

from handoff_runners.recall.plan import Recall, plan_recall
from handoff_runners.recall.send import Recalled, send_recall

__all__ = ["Recall", "Recalled", "plan_recall", "send_recall"]
