"""Which facts of a text are in another's own words. It counts shared terms and needs no model.

source = split_facts("Order ORD-4417 came broken. Do not refund.")
judge(source, Retelling(["The order arrived broken."]))
# Fact("Order ORD-4417 came broken.", kept=True), Fact("Order ORD-4417", kept=False),
# Fact("Do not refund.", kept=False)
"""

from handoff_trace.analysis.facts.instructions import is_instruction
from handoff_trace.analysis.facts.judging import Retelling, judge, ranked
from handoff_trace.analysis.facts.splitting import split_facts
from handoff_trace.analysis.facts.terms import terms_of

__all__ = ["Retelling", "is_instruction", "judge", "ranked", "split_facts", "terms_of"]
