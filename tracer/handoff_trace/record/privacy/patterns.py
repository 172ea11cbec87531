"""Recognising a secret by its shape, or by the name that it stands under."""

import functools
import re
import string
from collections.abc import Iterator

# The start and the end of a secret in a text.
Range = tuple[int, int]

# These say whose key it is and nothing more, so they stay readable.
_PREFIX = (
    r"sk-(?:proj-|svcacct-|admin-|ant-(?:[a-z]+\d\d-)?|or-v1-|lf-)?|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-"
    r"|xox[abeprs]-|xai-|pplx-|tvly-|lsv2_|gsk_|hf_|npm_|AIza"
)
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_SHAPED = re.compile(
    rf"{_START}(?:(?>{_PREFIX})([\w-]{{12,}})|A[KS]IA([A-Z0-9]{{16}})\b|eyJ([\w-]{{12,}}\.eyJ[\w-]+(?:\.[\w-]+)?))",
    re.ASCII,
)
_PUBLIC = re.compile(rf"(?:(?i:bearer|basic|token) +)?(?:{_PREFIX}|A[KS]IA|eyJ)?")
_BEARER = re.compile(
    r"(?:\bbearer|authorization\W{1,8}(?:basic|token)) +([\w.~+/=-]{7,}[\w=])", re.IGNORECASE | re.ASCII
)
_IN_URL = re.compile(r"://[^/\s:@\"'\\]{0,200}:([^/\s@\"\\]{1,200})@")
_BREAK, _BASE64 = r"(?:\s|\\+[nr])++", "[A-Za-z0-9+/=]"
_PRIVATE_KEY = re.compile(rf"PRIVATE KEY-----((?:{_BREAK}{_BASE64}{{16,}})+(?:{_BREAK}{_BASE64}+(?={_BREAK}-----))?)")
_KEY_LINE = re.compile(r"\\+[nr]|([A-Za-z0-9+/=]+)")

# Under a sure name any value is a secret. The others have everyday meanings too, so the value must look like one.
_SURE = (
    r"passw(?:or)?d|passphrase|api[_-]?key|(?:access|secret|private)[_-]?key|(?:client|api|app|webhook)[_-]?secret"
    r"|(?:access|refresh|auth|api|session|bearer)[_-]?token"
)
_NAME = rf"(?:(?P<sure>{_SURE})|secret|token|authorization|cookie)"
_FIELD = re.compile(rf"{_NAME}\Z", re.IGNORECASE)
_LABELLED = re.compile(
    rf"""{_NAME}\\*["']?(?P<sign>[ \t]*[:=][ \t]*)"""
    r"""(?:(?P<quote>\\*["'])(?P<closed>(?:[^\\\n]|\\.){0,2000}?)(?P=quote)"""
    r"""|(?P<opened>\\*["'])?(?P<bare>[^\s"'\\,;&)}\]]+))""",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"\$?\{+ ?[\w.]* ?\}+|<[\w -]+>|\$[A-Z_]+|(?i:none|null|true|false)|[*•.…\s\u2880-\u28ff]*")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]++|[A-Z]++)(?:[ _.-](?:[A-Z]?[a-z]++|[A-Z]++))*+")

_TOKEN_CHARS = (string.ascii_letters + string.digits + "_-").encode()
_TOKENS_ONLY = bytes(ord("a") if byte in _TOKEN_CHARS else ord(" ") for byte in range(256))
_LONG_TOKEN = b"a" * 15
_SHAPE_START = re.compile(rf"{_PREFIX}|A[KS]IA|eyJ".encode())
_ASSIGNED = r"""[\\"' \t]*[:=]"""
_CUES = [
    (word, re.compile(word + after).search)
    for word, after in {
        "pass": rf"(?:wd|word|phrase){_ASSIGNED}",
        "key": rf"(?:{_ASSIGNED}|-----)",
        "secret": _ASSIGNED,
        "token": _ASSIGNED,
        "authorization": _ASSIGNED,
        "cookie": _ASSIGNED,
        "bearer": " ",
        "://": r"[^/\s@]{1,400}@",
    }.items()
]
# The last four letters of each name.
_ENDING = "(?i:word|sswd|rase|.key|cret|oken|tion|okie)"
_AFTER_NAME = rf"""(?<={_ENDING}.)|(?<=["' \t].)(?:(?<={_ENDING}..)|(?<=[\\"' \t]..))"""
# A character that every secret of some kind has, and a test of what is around it. A search for one character is
# several times as fast as one for a word.
_HINTS = [
    (char, re.compile(f"{char}(?:{around})", re.DOTALL).search)
    for char, around in {
        ":": rf"//|{_AFTER_NAME}",
        "=": _AFTER_NAME,
        "-": r"(?:(?<=sk-)|(?<=(?:pat|ox.|xai|plx|vly)-))[\w-]{12}|(?<=KEY-)----",
        "_": r"(?:(?<=hf_)|(?<=(?:ive|est|gh.|pat|sv2|gsk|npm)_))[\w-]{12}",
        "I": "(?<=AI)za|(?<=A[KS]I)A",
        "J": "(?<=eyJ)",
        "b": "(?i:earer) ",
        "B": "(?i:earer) ",
    }.items()
]


def may_hold_secret(text: str) -> bool:
    """A quick look, made at every payload, that is never wrong when it says no. The text may be JSON."""
    for char, search in _HINTS:
        if char in text and search(text):
            return _has_cue(text)
    return False


def _has_cue(text: str) -> bool:
    lowered = text.lower()
    if ":" in text or "=" in text:
        for word, search in _CUES:
            if word in lowered and search(lowered):
                return True
    elif "bearer " in lowered or "key-----" in lowered:
        return True
    data = text.encode("ascii", "replace")
    tokens = data.translate(_TOKENS_ONLY)
    end = 0
    while (start := tokens.find(_LONG_TOKEN, end)) >= 0:
        end = tokens.find(b" ", start) % (len(tokens) + 1)
        if _SHAPE_START.search(data, start, end):
            return True
    return False


def find_shaped(text: str) -> Iterator[Range]:
    for match in _SHAPED.finditer(text):
        if not is_words(match[match.lastindex or 0]):
            yield match.span(match.lastindex or 0)
    for match in _BEARER.finditer(text):
        if not is_words(match[1]):
            yield match.span(1)
    for match in _IN_URL.finditer(text):
        if not _PLACEHOLDER.fullmatch(match[1]):
            yield match.span(1)
    for match in _PRIVATE_KEY.finditer(text):
        # A line at a time, so that it is the same secret whether or not its line ends are escaped.
        yield from (line.span(1) for line in _KEY_LINE.finditer(text, *match.span(1)) if line[1])


def find_labelled(text: str) -> Iterator[tuple[Range, bool]]:
    """Each value that follows a secret's name, and whether it is one on its own evidence."""
    for match in _LABELLED.finditer(text):
        if match["closed"] is not None:
            yield match.span("closed"), is_secret(match["closed"], sure=bool(match["sure"]))
            continue
        value = match["bare"].rstrip(".:?") if not match["opened"] else match["bare"]
        # "password: use a long one" is prose, and `password=read()` is code.
        is_value = bool(match["opened"]) or match["sign"] == "="
        is_code = not match["opened"] and ("(" in value or "[" in value or value.startswith(("{", "<")))
        sure = bool(match["sure"]) and (is_value or (len(value) >= 4 and not is_words(value)))
        yield (match.start("bare"), match.start("bare") + len(value)), not is_code and is_secret(value, sure=sure)


@functools.lru_cache(maxsize=4096)
def secret_name(name: str) -> bool | None:
    """True if any value under this name is a secret, False if some are, and None if the name says nothing."""
    match = _FIELD.search(name[-40:])
    return bool(match["sure"]) if match else None


def is_secret(value: str, *, sure: bool) -> bool:
    if _PLACEHOLDER.fullmatch(value):
        return False
    value = value[public_length(value) :].replace("; ", ";")
    return sure or (
        len(value) >= 7 and len(value.split()) == 1 and value.isascii() and not is_words(value) and not value.isdigit()
    )


def public_length(secret: str) -> int:
    match = _PUBLIC.match(secret)
    return match.end() if match else 0


def is_words(text: str) -> bool:
    """Whether it could be everyday words or a name in code, which a generated secret never is."""
    return _WORDS.fullmatch(text) is not None
