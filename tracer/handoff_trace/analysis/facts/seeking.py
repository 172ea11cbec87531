"""Looking for one fact in many texts, in its own words or in those that a model gave it."""

import re

from handoff_trace.analysis.facts.judging import Retelling
from handoff_trace.analysis.facts.splitting import split_facts
from handoff_trace.analysis.facts.terms import NOT, REFUSED, terms_of
from handoff_trace.analysis.match.cuts import TELLING
from handoff_trace.analysis.match.words import Words

# A model that was shown the fact has retold it if one sentence of its reply holds this share of the fact's terms,
# and more than one term's worth: "Rotas leave three shared days" is about "staggered rotas", but does not say it.
_RETOLD, _LEAST_TERMS = 0.5, 1.5


class Sought:
    """A fact, and the sentences in which models have retold it so far."""

    def __init__(self, fact: str) -> None:
        self._fact = fact
        terms = set(terms_of(fact)) - {NOT, REFUSED}
        self._retold = max(_RETOLD, _LEAST_TERMS / max(len(terms), _LEAST_TERMS))
        self._spellings = [_spelling(fact)]
        self._found: dict[tuple[str, bool], tuple[str, bool] | None] = {}

    def find(self, text: str, *, is_retelling: bool = False) -> tuple[str, bool] | None:
        """The sentence that holds it, and whether in other words. `is_retelling`: a model that had it wrote this."""
        if (text, is_retelling) not in self._found:
            self._found[text, is_retelling] = self._find(text, is_retelling)
        return self._found[text, is_retelling]

    def _find(self, text: str, is_retelling: bool) -> tuple[str, bool] | None:
        words = _searchable(text)
        for place, spelling in enumerate(self._spellings):
            if spelling.search(words):
                return next((each for each in split_facts(text) if spelling.search(_searchable(each))), text), place > 0
        retelling = Retelling([text])
        sentence = retelling.stating(self._fact, self._retold) if is_retelling else retelling.stating(self._fact)
        if sentence and is_retelling:
            self._spellings.append(_spelling(sentence))
        return (sentence, True) if sentence else None


def _searchable(text: str) -> str:
    return f"{Words(text).words.casefold()} \n{text}"


def _spelling(text: str) -> re.Pattern[str]:
    """It may end inside a word, as the stem "expir" does, but not inside a number. A long one may start anywhere."""
    words = Words(text).words.casefold()
    start = r"(?<!\w)" if len(words) < TELLING else ""
    return re.compile(rf"{start}{re.escape(words)}(?<!\d(?=\d))" if words else re.escape(text))
