"""Recognising a secret by its shape: a known prefix, a place in a URL or a header, a PEM block."""

import re
from collections.abc import Iterator

from handoff_trace.record.privacy.labels import Range
from handoff_trace.record.privacy.looks import PREFIX, Evidence, is_identifier, is_secret, is_words
from handoff_trace.record.privacy.signs import may_be_prefixed

_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_PREFIXED = re.compile(
    rf"{_START}(?:(?>{PREFIX})([\w-]{{12,}})|A[KS]IA([A-Z0-9]{{16}})\b|eyJ([\w-]{{12,}}\.eyJ[\w-]+(?:\.[\w-]+)?))",
    re.ASCII,
)
_BEARER = re.compile(r"(?:bearer|authorization\W{1,8}(?:basic|token)) +([\w.~+/=-]{7,}[\w=])", re.IGNORECASE | re.ASCII)
# The password may hold "@" and "/", so it reaches to the last "@" before a query. A port is no password.
_IN_URL = re.compile(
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


def find_shaped(text: str, lowered: bytes) -> Iterator[Range]:
    for match in _PREFIXED.finditer(text) if may_be_prefixed(text) else ():
        if not is_words(match[match.lastindex or 0]):
            yield match.span(match.lastindex or 0)
    for match in _BEARER.finditer(text) if b"bearer " in lowered or b"authorization" in lowered else ():
        if not is_words(match[1]) and not is_identifier(match[1]):
            yield match.span(1)
    for pattern in (_IN_URL, _CURL_USER) if "curl " in text else (_IN_URL,):
        yield from (match.span(1) for match in pattern.finditer(text) if is_secret(match[1], Evidence.ANY))
    for match in _PRIVATE_KEY.finditer(text):
        # A line at a time, so that it is the same secret whether or not its line ends are escaped.
        yield from (line.span(1) for line in _KEY_LINE.finditer(text, *match.span(1)) if line[1])
