"""A text as terms that are equal however a thing is spelled.

    refunds, refunding                      refun
    1,200.00, 1.2k, twelve hundred          #1200
    ORD-48137, #48137                       #48137
    2025-03-05, 5 March, March 5th          #3/5 (and #2025)
    not, don't, never                       NOT

A term that starts with "#" is exact: a number, a date or an id. Text without spaces gives pairs of characters.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import chain, compress, count, pairwise

from handoff_trace.analysis.facts import vocabulary

# Every word of NEGATIONS is this term, and every word of REFUSALS is followed by the other.
NOT, REFUSED = "¬", "¬¬"
UNSPACED = "\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af"

_PART = re.compile(
    rf"""(?P<unspaced>[{UNSPACED}]+)
    |(?P<citation>\[\d{{1,3}}\])
    |(?P<address>https?://[!-~]*[A-Za-z0-9]|[\w.+-]{{1,64}}@[\w-]+(?:\.[\w-]+)+)
    |(?P<date>\d{{4}}[-/年]\d\d?[-/月]\d\d?(?!\d)[T日]?|\d\d?[./]\d\d?[./]\d{{4}}|\d\d?月\d\d?日)
    |(?P<id>(?:[A-Z]{{1,8}}[-_]|[A-Za-z]{{1,24}})\d[A-Za-z0-9]*(?:[-_.][A-Za-z]*\d[A-Za-z0-9]*)*
        |\d+[A-Za-z]+\d[A-Za-z0-9]*|\d+(?:\.\d{{1,2}}){{2,}}(?!\d))
    |(?P<number>\d+(?:[.,]\d+)*(?:(?:bn|[kKMB])\b|万)?)(?:st|nd|rd|th|:00)?
    |(?P<word>[^\W\d_{UNSPACED}]+(?:['’]t\b)?)""",
    re.VERBOSE,
)
_AMOUNT = re.compile(r"(\d+(?:[.,]\d{3})*?)(?:[.,](\d{1,2}|\d{4,})|\.(\d{3}))?(\D*)")
_PLAIN_NUMBER = re.compile(r"#\d{1,20}(\.\d{1,20})?")
_SERIAL = re.compile(r"\D*(\d{4,})")
_HIRAGANA = re.compile("[\u3040-\u309f]+")
_ENDINGS = ("ies", "ing", "ed", "es", "ly", "s", "e", "y")
_STEM = 5
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 30_000, 40
_MOST_FACTS, _LONGEST_FACT = 2048, 400
# Words that join a number beside them. Until then they are kept whole, behind a mark.
_IN_WORDS = {f"&{word}": value for word, value in (vocabulary.NUMBERS | vocabulary.SCALES).items()}
_MONTHS = {f"&{word}": f"&{word[:3]}" for word in vocabulary.MONTHS}
# What each is when it joins none. "One" and "may" are then seldom a number and a month.
_ALONE = {word: f"#{value}" for word, value in _IN_WORDS.items()} | _MONTHS | {"&one": "", "&may": ""}
_JOINERS = frozenset(_ALONE)


def terms_of(text: str) -> Sequence[str]:
    """Those of short texts are remembered, since a fact is read again for each question about it."""
    return _remembered_terms(text) if len(text) <= _LONGEST_FACT else _terms(text)


def _terms(text: str) -> tuple[str, ...]:
    terms = tuple(chain.from_iterable(map(_chunk_terms, text.split())))
    return terms if _JOINERS.isdisjoint(terms) else _joined(terms)


_remembered_terms = lru_cache(_MOST_FACTS)(_terms)


def is_exact(term: str) -> bool:
    return term[0] == "#"


class _ChunkTerms(dict[str, tuple[str, ...]]):
    """The terms of what stands between two spaces. Those of short chunks are remembered, since words recur."""

    def __missing__(self, chunk: str) -> tuple[str, ...]:
        parts = _PART.finditer(unicodedata.normalize("NFKC", chunk))
        terms = tuple(term for part in parts for term in _READERS[part.lastgroup or ""](part[part.lastgroup or 0]))
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        if len(chunk) <= _LONGEST_REMEMBERED:
            self[chunk] = terms
        return terms


_chunk_terms = _ChunkTerms().__getitem__


def _word(word: str) -> list[str]:
    word = word.casefold()
    if word in vocabulary.NEGATIONS or word.endswith(("n't", "n’t")):
        return [NOT]
    if f"&{word}" in _JOINERS:
        return [f"&{word}"]
    if word in vocabulary.FILLERS:
        return []
    return [_stem(word), REFUSED] if word in vocabulary.REFUSALS else [_stem(word)]


def _stem(word: str) -> str:
    """On labelled summaries this does as well as a Snowball stemmer, and it needs no language to be named."""
    ending = next((each for each in _ENDINGS if word.endswith(each) and len(word) - len(each) >= 3), "")
    return word.removesuffix(ending)[:_STEM]


def _number(text: str) -> list[str]:
    if len(text) > 24 or not (amount := _AMOUNT.fullmatch(text)):
        return [f"#{digits}" for digits in re.findall(r"\d+", text)]
    whole, decimals = re.sub(r"\D", "", amount[1]), amount[2] or amount[3] or 0
    return [_exact(Decimal(f"{whole}.{decimals}") * vocabulary.SHORT_SCALES.get(amount[4], 1))]


def _exact(value: Decimal | int) -> str:
    return f"#{Decimal(value).normalize():f}"


def _id(text: str) -> list[str]:
    """A long serial number is the id, whatever stands before it."""
    serial = _SERIAL.fullmatch(text)
    return _number(serial[1]) if serial else ["#" + re.sub("[-_]", "", text).casefold()]


def _date(text: str) -> list[str]:
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    small = sorted(numbers)
    return [_day(*small[:2]), *map(_exact, small[2:])]


def _day(one: int, other: int) -> str:
    """5/3 may be March or May, so the order is not kept."""
    return f"#{min(one, other)}/{max(one, other)}"


def _unspaced(text: str) -> Iterator[str]:
    # Hiragana mostly spells particles and endings.
    for run in filter(None, _HIRAGANA.split(text)):
        yield from map("".join, pairwise(run)) if len(run) > 1 else run
    if any(negation in text for negation in vocabulary.UNSPACED_NEGATIONS):
        yield REFUSED


_READERS = {
    "unspaced": _unspaced,
    "citation": lambda _: [],
    "address": lambda text: [f"#{text.casefold()}"],
    "date": _date,
    "id": _id,
    "number": _number,
    "word": _word,
}


def _joined(terms: Sequence[str]) -> tuple[str, ...]:
    """Numbers in words and dates with a month's name become one term each."""
    joined, done = [""], 0
    for joiner in compress(count(), map(_JOINERS.__contains__, terms)):
        joined += terms[done:joiner]
        for place in range(max(joiner, done), min(joiner + 2, len(terms))):
            if both := _one_term(joined[-1], terms[place], place > 0 and terms[place - 1] in _JOINERS):
                joined[-1] = both
            else:
                joined.append(terms[place])
        done = joiner + 2
    joined += terms[done:]
    return tuple(filter(None, map(_ALONE.get, joined, joined)))


def _one_term(first: str, second: str, is_in_words: bool) -> str | None:
    """What two neighbours say together, if anything: "5 March", "March 5", "1.5 million", "twenty five"."""
    number, word = _value(first), second[1:]
    for name, day in ((first, _value(second)), (second, number)):
        if name in _MONTHS and day is not None and day in range(1, 32):
            return _day(vocabulary.MONTHS[name[1:]], int(day))
    if not number or second not in _JOINERS:
        return None
    if scale := vocabulary.SCALES.get(word):
        # In "one thousand two hundred", only the two is multiplied.
        low = (is_in_words and number % scale) or number
        return _exact(number - low + low * scale)
    unit = vocabulary.NUMBERS.get(word)
    return _exact(number + unit) if unit and is_in_words and number % (10 if unit < 10 else 100) == 0 else None


def _value(term: str) -> Decimal | None:
    if _PLAIN_NUMBER.fullmatch(term):
        return Decimal(term[1:])
    return Decimal(_IN_WORDS[term]) if term in _IN_WORDS else None
