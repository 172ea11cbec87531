"""Telling a user's standing instruction or prohibition from a question, a remark or chatter."""

from handoff_trace.analysis.facts.terms import NOT, terms_of
from handoff_trace.analysis.facts.vocabulary import REQUIREMENTS
from handoff_trace.analysis.match.words import Words


def is_instruction(sentence: str) -> bool:
    """ "Never edit migrations" and "Prices must be in pence" are. "No, go on" and "Is it not done?" are not."""
    terms, words = terms_of(sentence), Words(sentence.casefold()).words.split()
    binds = NOT in terms or not REQUIREMENTS.isdisjoint(words)
    return binds and len(set(terms) - {NOT}) > 1 and not sentence.rstrip().endswith("?")
