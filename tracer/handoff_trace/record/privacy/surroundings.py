"""The secrets that a process is given: in its environment, among the words of its command, and for its requests."""

import contextlib
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from urllib.parse import parse_qsl, urlsplit

from handoff_trace.record.privacy.looks import Evidence, is_secret
from handoff_trace.record.privacy.names import secret_name
from handoff_trace.record.privacy.shapes import IN_URL

_PASSWORD = re.compile(r"(?:\A|_)PASS(?:_|\Z)|PASSW(?:OR)?D|PASSPHRASE|_PWD?\Z")
_KEY = re.compile(r"(?:KEY|SECRET|TOKEN)S?(?:_|\d*\Z)|(?:\A|_)(?:CREDENTIALS?|AUTH|PAT|SALT)(?:_|\Z)")
# Such a variable says where a secret is or what it is for, or holds one that is public.
_ABOUT_ONE = re.compile(
    r"(?:FILE|PATH|DIR|SOCK|UR[LI]|ENDPOINT|HOST|DOMAIN|REGION|ID|NAME|USER|TYPE|MODE|MODEL|PREFIX|HEADER|TTL|LIMIT)\Z"
    r"|PUBLIC|PUBLISHABLE"
)
_PATH = re.compile(r"(?:[~.]|[A-Za-z]:)?(?:[/\\][\w.@ -]+)+[/\\]?")
_URL = re.compile(rf"[\w+.:-]+{IN_URL.pattern}")
# After `-p`: a port or a mapping of ports, a path or a file, a plugin that pytest is to leave out, or a prompt.
_NO_PASSWORD = re.compile(
    r"[\d.:]+(?:/\w+)?|[\w.~-]*(?:/[\w.-]*)+|[\w-]+\.[a-z]{1,5}|no:.*|\S+\s+\S+\s.*|-.*", re.DOTALL
)
_P_IS_NO_PASSWORD = frozenset({"pytest", "mkdir", "unittest", "npx", "tsc", "mypy", "cargo"})


def secret_variables(environment: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    """Each secret, and whether it is surely a password."""
    for name in list(environment):
        # Another thread may have removed it since.
        value = environment.get(name, "")
        if found := _URL.match(value):
            value, is_password = found[1], True
        elif _ABOUT_ONE.search(name := name.upper()) or (_PATH.fullmatch(value) and value.lower() == value):
            continue
        else:
            is_password = bool(_PASSWORD.search(name))
            if not (is_password or (_KEY.search(name) and len(value) >= 8 and is_secret(value, Evidence.STRONG))):
                continue
        if len(value) >= 6 and is_secret(value, Evidence.ANY):
            yield value, is_password


def secret_credentials(url: str, headers: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    """The keys that a request is sent with. A stand-in such as "ollama" or "not-needed" is none."""
    for name, value in (*headers.items(), *parse_qsl(urlsplit(url).query)):
        is_named = isinstance(value, str) and (name == "key" or secret_name(name))
        if is_named and len(value) >= 12 and is_secret(value, Evidence.STRONG):
            yield value, False


def secret_arguments(words: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each secret of a command, with the place of the word that holds it."""
    has_p = _P_IS_NO_PASSWORD.isdisjoint(PurePath(word[:200]).stem for word in words)
    for place, (before, word) in enumerate(zip(("", *words), words, strict=False)):
        flag, _, value = word.partition("=") if word.startswith("--") else (before, "", word)
        if re.fullmatch(r"-p.*\d.*", word):
            flag, value = "-p", word[2:]
        if flag == "-c" and " -" in value:
            with contextlib.suppress(ValueError):
                yield from ((place, secret) for _, secret in secret_arguments(shlex.split(value)) if secret in word)
        elif flag == "-p":
            if has_p and (len(value) >= 6 or not value.isalpha()) and value and not _NO_PASSWORD.fullmatch(value):
                yield place, value
        elif flag.startswith("-") and "=" not in flag and not value.startswith("--") and _names_secret(flag, value):
            yield place, value


def _names_secret(flag: str, value: str) -> bool:
    name = flag.replace("-", "_")
    if secret_name(name) or name.endswith("_pw"):
        return is_secret(value, Evidence.ANY)
    return name.endswith("_key") and len(value) >= 12 and is_secret(value, Evidence.STRONG) and "/" not in value[:2]
