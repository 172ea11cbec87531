"""Keys and column names, compared as a person would read them."""

import re

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])")


def snake_case(name: str) -> str:
    """`Root Cause`, `rootCause` and `ROOT-CAUSE` all give `root_cause`."""
    return "_".join(word for word in _WORD_BREAK.split(name) if word).lower() or name.strip()


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spacing or punctuation."""
    return snake_case(name).replace("_", "").casefold()
