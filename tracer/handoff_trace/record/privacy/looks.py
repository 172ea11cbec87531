"""Judging a value by its look: a secret, or words, a placeholder or code that only stands for one."""

import enum
import re

from handoff_trace.spans.secrets import is_words

# These say whose key it is and nothing more, so they stay readable.
PREFIX = (
    r"sk-(?:proj-|svcacct-|admin-|ant-(?:[a-z]+\d\d-)?|or-v1-|lf-)?|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-"
    r"|xox[abeprs]-|xai-|pplx-|tvly-|lsv2_|gsk_|hf_|npm_|AIza"
)
_PUBLIC = re.compile(rf"(?:(?i:bearer|basic|token|api-?key) +)?(?:{PREFIX}|A[KS]IA|eyJ)?")
_PLACEHOLDER = re.compile(
    r"\$?\{+ ?[\w.\[\]'\"!]* ?\}+|<[\w -]+>|\[[A-Za-z_ ]+\]?|\$[A-Z_]+|%(?:\(\w+\))?[sr]"
    r"|(?i:none|null|true|false|your[a-z_ -]+)|[*•.…\s\u2880-\u28ff]*"
)
_IDENTIFIER = r"(?:_*+(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+)(?:(?:8|16|32|64|256)(?![A-Za-z]))?+[._]*+|[a-z][._]|b64)++"
_CALL = re.compile(
    rf"""[(\[*]*+{_IDENTIFIER}[(\[]++(?:[)\]*{{]|[bfr]?["']|[a-z]+_\w+|\Z|(?:{_IDENTIFIER}|[a-z]|-?\d\d?)(?:[,)\]=(\[:]|\Z))"""
)
_NOT_IN_CODE = re.compile("[!@#$^~?]")
_NAME = re.compile(_IDENTIFIER)


class Evidence(enum.IntEnum):
    """What a value must look like to be a secret: anything under "password", but no plain words under "token"."""

    # Whatever is no placeholder.
    ANY = 1
    # Four characters that are not plain words.
    SOME = 2
    # Seven characters without a space, which are neither words nor a number.
    STRONG = 3


def is_secret(value: str, needs: Evidence) -> bool:
    value = value[public_length(value) :].replace("; ", ";")
    if _PLACEHOLDER.fullmatch(value):
        return False
    if needs is Evidence.STRONG:
        return (
            len(value) >= 7
            and len(value.split()) == 1
            and value.isascii()
            and not is_words(value)
            and not value.isdigit()
            and not is_identifier(value)
        )
    return needs is Evidence.ANY or (len(value) >= 4 and not is_words(value))


def public_length(secret: str) -> int:
    match = _PUBLIC.match(secret)
    return match.end() if match else 0


def is_identifier(text: str) -> bool:
    """`apiKey`, `self._token`, `base64.b64encode`."""
    return _NAME.fullmatch(text) is not None


def is_call(text: str) -> bool:
    """Whether it starts as `getpass()` or `os.environ["KEY"]` does, and not as `k9(Xw2p`."""
    return _CALL.match(text) is not None and not _NOT_IN_CODE.search(re.split("[\"']", text)[0])
