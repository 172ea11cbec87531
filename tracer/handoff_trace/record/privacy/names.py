"""The names that secrets stand under, and the ways in which a structure puts a value under a name."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from handoff_trace.record.privacy.looks import Evidence

# Under a sure name any value is a secret. The others have everyday meanings too, so the value must look like one.
_SURE = (
    r"passw(?:or)?d|pass[_ -]?phrase|(?:api|access|secret|private)[_ -]?key|(?:client|api|app|webhook)[_-]?secret"
    r"|(?:access|refresh|auth|api|session|bearer)[_-]?token|secret_key_base|(?:db|smtp|mail|sql|redis|ftp)_(?:pass|pwd)"
)
_WHOSE = "stripe|openai|anthropic|azure|signing|encryption|master|license|subscription|account|admin"
NAME = rf"(?P<sure>{_SURE})|(?:{_SURE}|secret|cookie)s?|token|authorization|(?:{_WHOSE})[_-]?key|_pass|_pwd"
# In capitals it is a setting, such as `PINECONE_KEY`. In lower case most keys are a mapping's or a table's.
SETTING = "_KEY"
_ENDS_IN_NAME = re.compile(rf"(?:(?i:{NAME})|{SETTING})\Z")
_OTHER_KEY = re.compile(r"(?:PUBLIC|PUBLISHABLE|PRIMARY|FOREIGN|SORT|PARTITION|CACHE|PROJECT|ISSUE|OBJECT|S3)_KEY\Z")
# Each name holds one of these words. A search for a word is many times as fast as one for a pattern.
_WORDS = {
    word.encode(): re.compile(rf"{word}{rest}(?![a-z0-9]|_[a-z])".encode())
    for word, rest in {
        "pass": "(?:wd|word|[_ -]?phrase|(?<=_pass))s?",
        "pwd": "",
        # After a space it is an everyday word, but for the ends of "api", "access", "secret" and "private".
        "key": "(?:(?<! key)|(?<=(?:api|ess|ret|ate) key))(?:s|_base)?",
        "secret": "s?",
        "token": "",
        "cookie": "s?",
        "authorization": "",
    }.items()
}
_LONGEST = 20
_NAME_FIELD = re.compile(r"(?:name|key|header|field|variable|label)\Z", re.IGNORECASE)
_FLAG = re.compile(r"--?[\w.-]+")
# An object with no other keys than these describes a secret, as a tool's parameters do, and holds one only as a sample.
_SAMPLES = frozenset({"default", "const", "example", "examples"})
_SCHEMA = _SAMPLES | {
    *("type", "title", "description", "format", "pattern", "minLength", "maxLength", "writeOnly", "nullable"),
    *("$ref", "anyOf", "oneOf", "allOf", "items", "properties", "required", "additionalProperties", "enum"),
    *("$omitted", "$opaque"),
}
# In these lists a name is followed by another name.
_LISTS_OF_NAMES = re.compile(r"(?:required|enum|fields|columns|keys|asked|reads|forced|grown)\Z")


@functools.lru_cache(maxsize=4096)
def secret_name(name: str) -> Evidence | None:
    """What a value needs in order to be a secret under this name; None if the name says nothing."""
    match = None if _OTHER_KEY.search(name) else _ENDS_IN_NAME.search(name[-_LONGEST:])
    return match and (Evidence.ANY if match["sure"] else Evidence.STRONG)


def find_names(text: str, lowered: bytes) -> Iterator[tuple[int, Evidence]]:
    """Where each name ends in a text, which is also given in lower-case ASCII."""
    for word, pattern in _WORDS.items():
        if (first := lowered.find(word)) >= 0:
            for match in pattern.finditer(lowered, first):
                if evidence := secret_name(text[max(match.end() - _LONGEST, 0) : match.end()]):
                    yield match.end(), evidence


def names_in(fields: dict[str, Any], outer: Evidence | None = None) -> dict[str, Evidence]:
    """The keys whose values stand under a secret's name: their own, the `outer` one, or that of a pair.

    `{"name": "DB_PASSWORD", "value": "…"}` is such a pair.
    """
    named = {key: evidence for key in fields if (evidence := secret_name(key))}
    if outer:
        named = dict.fromkeys(fields.keys() & _SAMPLES if fields.keys() <= _SCHEMA else fields, outer) | named
    if values := [key for key in fields if key.endswith(("value", "Value", "values"))]:
        for key, name in fields.items():
            if type(name) is str and _NAME_FIELD.search(key) and (evidence := secret_name(name[-_LONGEST:])):
                named |= dict.fromkeys(values, evidence)
    return named


def names_along(items: Sequence[Any], key: str) -> dict[int, Evidence]:
    """The places in a list that follow a secret's name: `["--password", "…"]`, `["password:", "…"]`, or a pair."""
    named = {}
    for place, name in enumerate(items[:-1], 1):
        if type(name) is dict and len(name) == 1:
            name = name.get("$utf8")
        if type(name) is str and len(name) < 80 and (evidence := secret_name(name.rstrip(":="))):
            if _FLAG.fullmatch(name) and not str(items[place]).startswith("--"):
                named[place] = evidence
            elif name.endswith((":", "=")):
                # A text that was split into words or lines.
                named[place] = max(evidence, Evidence.SOME) if " " not in str(items[place]) else Evidence.STRONG
            elif len(items) == 2 and " " not in name and not _LISTS_OF_NAMES.search(key):
                named[place] = max(evidence, Evidence.SOME)
    return named
