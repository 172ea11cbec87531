"""Spots an answer that copies its source, and so holds every keyword without having found any."""

import re

# Chinese and Japanese have no spaces, so each character stands for a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")
_PHRASE_WORDS = 3
_QUOTE_PHRASES = 8
_PASSAGE_PHRASES = 60
_MOST = 0.6


def is_echo(answer: str, source: str) -> bool:
    """Whether `answer` repeats most of `source`, or a passage of it far longer than a sentence."""
    phrases = _phrases(answer)
    if len(phrases) <= _QUOTE_PHRASES:
        return False
    available = _phrases(source)
    copied = len(phrases & available)
    return copied > _QUOTE_PHRASES and copied >= min(_PASSAGE_PHRASES, _MOST * len(available))


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(text.casefold())
    return set(zip(*(words[start:] for start in range(_PHRASE_WORDS)), strict=False))
