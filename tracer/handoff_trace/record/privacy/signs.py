"""A quick look at a text for any sign of a secret. It is made at every payload, and is never wrong when it says no."""

import functools
import re
import sys
from collections.abc import Callable

from handoff_trace.record.privacy.looks import PREFIX
from handoff_trace.record.privacy.names import NAME, find_names

# A character that every prefix of some kind has, and a test of what is around it. A search for one character is
# several times as fast as one for a word.
_PREFIX_HINTS = [
    (char, re.compile(f"{char}(?:{around})").search)
    for char, around in {
        "-": r"(?:(?<=sk-)|(?<=(?:pat|ox.|xai|plx|vly)-))[\w-]{12}",
        "_": r"(?:(?<=hf_)|(?<=(?:ive|est|gh.|pat|sv2|gsk|npm)_))[\w-]{12}",
        "I": "(?<=AI)za|(?<=A[KS]I)A",
        "J": "(?<=eyJ)",
    }.items()
]
_ANY_SIGN = rf"(?i-u:{NAME})(?:[^a-zA-Z0-9]|$)|(?i-u:bearer )|://|curl |(?:{PREFIX})[a-zA-Z0-9_-]{{12}}|A[KS]IA|eyJ"


def lower(text: str) -> bytes:
    """In lower-case ASCII, with each character in its place."""
    return text.encode("ascii", "replace").lower()


def may_hold_secret(text: str) -> bool:
    """The text may be JSON."""
    if len(text) < 6 or ("pydantic_core" in sys.modules and not _rust_search()(text.encode("ascii", "replace"))):
        return False
    lowered = lower(text)
    return (
        may_be_prefixed(text)
        or any(find_names(lowered))
        or b"bearer " in lowered
        or ("@" in text and "://" in text)
        or "curl " in text
    )


def may_be_prefixed(text: str) -> bool:
    return any(char in text and search(text) for char, search in _PREFIX_HINTS)


@functools.cache
def _rust_search() -> Callable[[bytes], bool]:
    """pydantic's engine looks for every sign in one pass, eight times as fast. It is used only if it is loaded."""
    from pydantic_core import SchemaValidator

    return SchemaValidator({"type": "str", "pattern": _ANY_SIGN}).isinstance_python
