"""Recognising a secret by its shape (a prefix, a place in a URL or a header, a PEM block), and the quick first look."""

import functools
import re
import sys
from collections.abc import Callable, Iterator

from handoff_trace.record.privacy.labels import Range
from handoff_trace.record.privacy.looks import PREFIX, Evidence, is_identifier, is_secret
from handoff_trace.record.privacy.names import NAME, SETTING, find_names
from handoff_trace.spans.secrets import is_words

_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_PREFIXED = re.compile(
    rf"{_START}(?:(?>{PREFIX})([\w-]{{12,}})|A[KS]IA([A-Z0-9]{{16}})\b|eyJ([\w-]{{12,}}\.eyJ[\w-]+(?:\.[\w-]+)?))",
    re.ASCII,
)
_BEARER = re.compile(r"(?:bearer|authorization\W{1,8}(?:basic|token)) +([\w.~+/=-]{7,}[\w=])", re.IGNORECASE | re.ASCII)
# The password may hold "@" and "/", so it reaches to the last "@" before a query. A port is no password.
IN_URL = re.compile(
    r"""://[^/\s:"'\\\[]{0,200}+:(?!\d{2,5}[/?#]|\$?\{\w*\}/)((?:(?!://|[?&]\w+=[^@\s]*@[^@\s/]*(?:[&\s]|\Z))[^\s"\\]){1,200})"""
    r"""@(?!sha256:)"""
)
_CURL_USER = re.compile(r""" (?:-u|--user)[ =]["']?[^\s:"']{0,200}:([^\s"'\\]{1,200})""")
_BREAK, _BASE64 = r"(?:\s|\\+[nr])++", "[A-Za-z0-9+/=]"
_PRIVATE_KEY = re.compile(
    rf"PRIVATE KEY(?: BLOCK)?-----(?:{_BREAK}[\w-]+: [^\n\\]*+)*+"
    rf"((?:(?:{_BREAK})?{_BASE64}{{16,}}+)+(?:{_BREAK}{_BASE64}+(?={_BREAK}(?:-----|=)))?)"
)
_KEY_LINE = re.compile(r"\\+[nr]|([A-Za-z0-9+/=]+)")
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
_ANY_SIGN = (
    rf"(?:(?i-u:{NAME})|{SETTING})(?:[^a-zA-Z0-9]|$)|(?i-u:bearer )|://|curl "
    rf"|(?:{PREFIX})[a-zA-Z0-9_-]{{12}}|A[KS]IA|eyJ"
)


def find_shaped(text: str, lowered: bytes) -> Iterator[Range]:
    for match in _PREFIXED.finditer(text) if _may_be_prefixed(text) else ():
        if not is_words(match[match.lastindex or 0]):
            yield match.span(match.lastindex or 0)
    for match in _BEARER.finditer(text) if b"bearer " in lowered or b"authorization" in lowered else ():
        if not is_words(match[1]) and not is_identifier(match[1]):
            yield match.span(1)
    for pattern in (IN_URL, _CURL_USER) if "curl " in text else (IN_URL,):
        yield from (match.span(1) for match in pattern.finditer(text) if is_secret(match[1], Evidence.ANY))
    for match in _PRIVATE_KEY.finditer(text):
        # A line at a time, so that it is the same secret whether or not its line ends are escaped.
        yield from (line.span(1) for line in _KEY_LINE.finditer(text, *match.span(1)) if line[1])


def lower(text: str) -> bytes:
    """In lower-case ASCII, with each character in its place."""
    return text.encode("ascii", "replace").lower()


@functools.lru_cache(maxsize=4)
def may_hold_secret(text: str) -> bool:
    """Asked of every payload, and again as it is masked. It is never wrong when it says no. The text may be JSON."""
    if len(text) < 6 or ("pydantic_core" in sys.modules and not _rust_search()(text.encode("ascii", "replace"))):
        return False
    lowered = lower(text)
    return (
        _may_be_prefixed(text)
        or any(find_names(text, lowered))
        or b"bearer " in lowered
        or ("@" in text and "://" in text)
        or "curl " in text
    )


def _may_be_prefixed(text: str) -> bool:
    return any(char in text and search(text) for char, search in _PREFIX_HINTS)


@functools.cache
def _rust_search() -> Callable[[bytes], bool]:
    """pydantic's engine looks for every sign in one pass, eight times as fast. It is used only if it is loaded."""
    from pydantic_core import SchemaValidator

    return SchemaValidator({"type": "str", "pattern": _ANY_SIGN}).isinstance_python
