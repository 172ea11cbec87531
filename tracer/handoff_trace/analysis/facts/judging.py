"""Whether a fact is in a retelling: in substance, and then in each detail that must be exact."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from heapq import nlargest

from handoff_trace.analysis.facts.instructions import FOREIGN_RULE, is_instruction
from handoff_trace.analysis.facts.splitting import label_and_body, split_facts
from handoff_trace.analysis.facts.terms import NOT, REFUSED, UNSPACED, is_exact, terms_of
from handoff_trace.analysis.facts.vocabulary import REQUIREMENTS, RULE_WORDS
from handoff_trace.model.findings import Fact

# The share of a fact's weight that a retelling must hold. docs/summaries.md says how it was chosen.
_KEPT = 0.35
# The share that one sentence must hold to state a fact, where nothing suggests that it retells it.
_STATED = 0.75
# The share that one sentence must hold to keep an instruction.
_GIST = 0.5
_CLAUSE_END = re.compile(r"[,:(),、]\s+|、|\s[-–—]\s|\s(?=(?:but|and|because|so|unless|although|while|as)\s)")
_INSTEAD = re.compile(r" (?:instead of|rather than) ")
# A word; in text without spaces, a run of one script.
_WORD = re.compile(rf"[^\s{UNSPACED}]+[{UNSPACED}]?|[{UNSPACED}]+")
_NAME = re.compile(r"[/_`\d]|\w\.\w|[a-z][A-Z]")
_DENIALS = frozenset({NOT, REFUSED})
_BINDING = frozenset(terms_of(" ".join(RULE_WORDS)))
# A negation bears on this many terms.
_REACH = 3
# So many of the sentences that are closest to a fact are read for it.
_TRIED = 8


class Retelling:
    """Texts in which facts are looked for."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = list(texts)

    @cached_property
    def terms(self) -> set[str]:
        return set().union(*self._terms)

    def coverage(self, weights: Mapping[str, float]) -> list[tuple[float, str]]:
        """The sentences that hold any of the terms, each with its share of their weight, the largest first."""
        held: dict[int, float] = {}
        for term in filter(self.terms.__contains__, weights):
            for place in self._places[term]:
                held[place] = held.get(place, 0) + weights[term]
        whole = sum(weights.values())
        return [(held[place] / whole, self._sentences[place]) for place in nlargest(_TRIED, held, held.__getitem__)]

    def stating(self, fact: str, share: float = _STATED) -> str | None:
        """The sentence that says the fact in nearly its words, with every detail."""
        close = (sentence for held, sentence in self.coverage(_weights(fact, {})) if held >= share)
        return next(
            (s for s in close if not _is_reversed(fact, s) and not any(Retelling([s]).missing_details(fact))), None
        )

    def keeps(self, instruction: str) -> bool:
        """Whether one sentence holds half of it, or of a clause that is an instruction by itself, and still binds.

        A long text has most words somewhere, so those that are scattered over it count for nothing.
        """
        for wording in (instruction, *filter(is_instruction, _CLAUSE_END.split(_INSTEAD.sub(", ", instruction)))):
            weights = _weights(wording, {})
            close = (each for each in self.coverage(weights) if each[0] >= max(_GIST, min(1.5 / len(weights), 1)))
            if any(_binds(sentence, wording, held) for held, sentence in close):
                return True
        return bool(FOREIGN_RULE.search(instruction)) and self._may_translate(instruction)

    def _may_translate(self, instruction: str) -> bool:
        """Only names outlast a translation: "Do not edit db/schema.sql" may be "Bitte nicht db/schema.sql ändern"."""
        is_latin = not re.search(f"[\u0400-\u04ff{UNSPACED}]", instruction)
        words = (word for word in re.findall(r"[!-~]+", instruction) if not is_latin or _NAME.search(word))
        names = set(terms_of(" ".join(words)))
        said = zip(self._sentences, self._terms, strict=True)
        close = (each for each in said if 2 * len(names & each[1]) >= len(names) and not FOREIGN_RULE.search(each[0]))
        return any((terms & _DENIALS and terms & _BINDING) or is_instruction(sentence) for sentence, terms in close)

    def mentions(self, text: str) -> bool:
        """Whether the text is here letter for letter, in any case, or is stated."""
        exact = re.compile(rf"{re.escape(text)}(?<!\d(?=\d))", re.IGNORECASE)
        return any(map(exact.search, self._texts)) or self.stating(text) is not None

    def missing_details(self, fact: str) -> Iterator[str]:
        """The stretches of the fact with a denial, a number, a date or an id that is not here."""
        terms = set(terms_of(fact))
        missing = {term for term in terms - self.terms if is_exact(term)}
        if missing or terms & _DENIALS:
            for clause in _clauses(fact):
                denied = _denied(terms_of(clause))
                if denied and not any(
                    denied[0] in other or len(other.intersection(denied)) > 1 for other in self._denials
                ):
                    yield clause
                elif missing:
                    yield from _phrases(clause, missing)

    @cached_property
    def _sentences(self) -> list[str]:
        return [sentence for text in self._texts for sentence in split_facts(text)]

    @cached_property
    def _terms(self) -> list[set[str]]:
        return [set(terms_of(sentence)) for sentence in self._sentences]

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, terms in enumerate(self._terms):
            for term in terms:
                places.setdefault(term, []).append(place)
        return places

    @cached_property
    def _denials(self) -> list[set[str]]:
        """The terms of each clause that denies something."""
        denying = (each for each, terms in zip(self._sentences, self._terms, strict=True) if terms & _DENIALS)
        clauses = (set(terms_of(clause)) for sentence in denying for clause in _clauses(sentence))
        return [terms for terms in clauses if terms & _DENIALS]


def judge(facts: Sequence[str], retelling: Retelling, besides: Retelling | None = None) -> list[Fact]:
    """Each fact that says anything, in order. One that is kept in substance is followed by the details that it lost.

    What is stated `besides`, in whatever else the reader has, is kept too.
    """
    # A term that many of the facts share tells little of any one.
    spread = Counter(term for fact in facts for term in set(terms_of(fact)))
    judged: list[Fact] = []
    for fact in facts:
        if weights := _weights(fact, spread):
            lost = _lost(fact, weights, retelling)
            if besides and lost == [fact]:
                lost = [] if besides.stating(fact) else lost
            elif besides:
                lost = [detail for detail in lost if any(besides.missing_details(detail))]
            judged += [Fact(fact, kept=True)] * (lost != [fact]) + [Fact(text, kept=False) for text in lost]
    return judged


def _lost(fact: str, weights: Mapping[str, float], retelling: Retelling) -> list[str]:
    """The whole fact, some details of it, or nothing."""
    anywhere = sum(weight for term, weight in weights.items() if term in retelling.terms) / sum(weights.values())
    closest = retelling.coverage(weights) or [(0, "")]
    best = closest[0][0]
    if (anywhere + best) / 2 < _KEPT or all(_is_reversed(fact, each) for held, each in closest if held == best):
        return [fact]
    details = list(retelling.missing_details(fact))
    is_all = details and set(terms_of(" ".join(details))).issuperset(terms_of(label_and_body(fact)[1]))
    return [fact] if is_all else details


def ranked(facts: Iterable[str], expected: Iterable[str] = ()) -> list[str]:
    """Those with an expected value first, then prohibitions and requirements, then ids, amounts and dates."""
    values = [value.casefold() for value in expected if value]

    def weight(fact: str) -> tuple[bool, bool, bool]:
        terms, text = terms_of(fact), fact.casefold()
        binds = not _DENIALS.isdisjoint(terms) or not REQUIREMENTS.isdisjoint(text.split())
        return any(value in text for value in values), binds, any(map(is_exact, terms))

    return sorted(facts, key=weight, reverse=True)


def _weights(fact: str, spread: Mapping[str, int]) -> dict[str, float]:
    """A label weighs less than what it labels: "tier" alone does not keep "Tier: gold"."""
    label, body = label_and_body(fact)
    weights = {term: 1 / spread.get(term, 1) for term in terms_of(body) if term not in _DENIALS}
    if label and (named := set(terms_of(label)) - _DENIALS - weights.keys()):
        each = min(sum(weights.values()) / 2 / len(named), 1) or 1
        weights |= {term: each / spread.get(term, 1) for term in named}
    return weights


def _clauses(sentence: str) -> list[str]:
    """A value such as "no" or "false" stays with its label."""
    return [sentence] if len(terms_of(label_and_body(sentence)[1])) <= 2 else _CLAUSE_END.split(sentence)


def _denied(terms: Sequence[str]) -> list[str]:
    """What a clause denies: the terms after its negation or, with none there, all the others."""
    if _DENIALS.isdisjoint(terms):
        return []
    after = terms[terms.index(NOT) + 1 :][:_REACH] if NOT in terms else []
    return [term for term in after or terms if term not in _DENIALS]


def _binds(sentence: str, instruction: str, held: float) -> bool:
    """ "The work was pushed to main" has the words of "Never push to main", and is no rule.

    `held` is the share of the instruction's words that the sentence has.
    """
    own, said = set(terms_of(instruction)), set(terms_of(sentence))
    if any(map(is_exact, own - said)) and any(map(is_exact, said - own)):
        return False
    clauses = [set(terms_of(clause)) for clause in _clauses(sentence)]
    forbids = any(terms & _DENIALS and terms & own - _DENIALS for terms in clauses)
    is_told = not _BINDING.isdisjoint(said) or not REQUIREMENTS.isdisjoint(sentence.split())
    return forbids or is_told or is_instruction(sentence) or (held >= _STATED and not own & _DENIALS)


def _is_reversed(fact: str, sentence: str) -> bool:
    """Whether the sentence denies what the fact affirms."""
    said = terms_of(sentence)
    if NOT not in said or not _DENIALS.isdisjoint(terms := terms_of(fact)):
        return False
    denied = (_denied(terms_of(clause)) for clause in _clauses(sentence))
    return any(each and set(each).issubset(terms) for each in denied)


def _phrases(clause: str, missing: set[str]) -> Iterator[str]:
    """Each missing term with the words around it that say what it is: "order ORD-4417", "40 crates"."""
    words = list(_WORD.finditer(clause))
    start = end = 0
    for place, word in enumerate(words):
        around = words[max(place - 1, 0) : place + (1 if word[0][0].isalpha() else 2)]
        is_part = any(map(is_exact, terms_of(word[0])))
        if is_part and missing.intersection(terms_of(clause[around[0].start() : around[-1].end()])):
            if end and around[0].start() > end:
                yield clause[start:end].rstrip(".,;")
                end = 0
            start, end = start if end else around[0].start(), around[-1].end()
    if end:
        yield clause[start:end].rstrip(".,;")
