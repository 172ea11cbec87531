"""Finding the value that follows a secret's name in a text: prose, code, a command, a header or a settings file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from handoff_trace.record.privacy.looks import Evidence, is_call, is_identifier, is_secret
from handoff_trace.record.privacy.names import find_names
from handoff_trace.spans.secrets import is_words

# The start and the end of a secret in a text.
Range = tuple[int, int]


class _Form(NamedTuple):
    """What may stand between a name and its value."""

    between: re.Pattern[str]
    # What a value in quotes needs at least, and one without. None: that is no value.
    quoted: Evidence
    bare: Evidence | None
    # What must end with the name.
    name: re.Pattern[str] = re.compile("")


_ANY, _SOME, _STRONG = Evidence
_QUOTE = r"""\\*+["'`]"""
_CLOSE = r"""[\\"'`*\]]{0,9}+[ \t]*+"""
_GAP = r"(?:\s|\\+[nrt])*+"
_TYPE = r"&?[A-Za-z_][\w.]*+(?:\[[^\]\n]{0,40}\]+)?(?: ?\| ?\w+)?"
_FLAG = re.compile(r"(?<![\w-])--?[\w.-]+\Z")
_LINE_START = re.compile(r"(?:\A|\n|\\n)[ \t-]*[\w.-]+\Z")
_VARIABLE = re.compile(r"""(?<![\w?&;(])[A-Z][A-Z0-9_]*\Z""")

# The first that fits is taken.
_FORMS = (
    # api_key: str = "…"
    _Form(re.compile(rf"(?:: *| +){_TYPE} *= *(?=[\w(]*{_QUOTE})"), _ANY, None),
    # if password == "…"
    _Form(re.compile(rf"{_CLOSE}[=!]==?[ \t]*"), _SOME, None),
    # DB_PASSWORD=…    os.environ["API_KEY"] = "…"    'password' => '…'
    _Form(re.compile(rf"{_CLOSE}(?::=|=>|=)(?:[ \t]+(?![\w-]+=[^=\s]))?"), _ANY, _ANY),
    # A line of YAML that ends after one word.
    _Form(re.compile(r":[ \t]+(?=[\w.-]+[ \t]*(?:[\r\n]|\\[rn]|\Z))"), _ANY, _ANY, _LINE_START),
    # "password": "…"    **Password:** …    but "password: use a long one" is prose.
    _Form(re.compile(rf"{_CLOSE}[:：](?:\*\*?[ \t]|[ \t]*)[ \t]*"), _ANY, _SOME),
    # "name": "DB_PASSWORD", "value": "…"
    _Form(re.compile(rf"(?:{_QUOTE})?,?{_GAP}(?:{_QUOTE})?(?i:\w*value)(?:{_QUOTE})? *[:=] *"), _ANY, _ANY),
    # ['mysql', '--password', '…']
    _Form(re.compile(rf"{_QUOTE},{_GAP}(?!{_QUOTE}-)"), _ANY, None, _FLAG),
    # ("Authorization", "…")    getenv("API_KEY", "…")
    _Form(re.compile(rf"{_QUOTE},{_GAP}"), _SOME, None),
    # mysql --password …
    _Form(re.compile(r"[ \t]+(?![-\[<]|[A-Z_]+\b(?![^\s,\]]))"), _ANY, _ANY, _FLAG),
    # <password>…</password>
    _Form(re.compile(r">(?=[^<\s]{1,200}</)"), _ANY, _ANY),
    # | Password | … |    The password is …    ENV API_KEY …
    _Form(re.compile(rf"{_CLOSE}(?:\| *|is:? +|(?<= ))(?=\S*?(?:[A-Za-z]\d|\d[A-Za-z]))"), _STRONG, _STRONG),
)
_QUOTED = re.compile(
    rf"""(?:Secret\w*\(|Field\((?:default=)?)?[bfru]?(?P<quote>{_QUOTE})(?![),]+(?:\s|\Z)| [+%] )"""
    r"""(?:(?P<closed>(?:[^\\\n]|\\.){0,4000}?)(?P=quote)(?!\w)|(?P<opened>[^\s"'\\]++))"""
)
# A quote or a backslash is part of it unless it ends a string or a line.
_BARE = re.compile(
    r"""(?i:(?:bearer|basic|token|api-?key) +(?=\S{7}))?(?:[^\s"'`\\<]|["'`](?=\w)|\\(?![nrt"'\\])|<(?!/\w+>))++"""
)
_COOKIES = re.compile(r"""[\w.-]+=[^\s;"'\\]*(?:; ?[\w.-]+=[^\s;"'\\]*)*""")
_SUBSTITUTION = re.compile(r"(\$\{\w+\})[.,;:?)\]}]*")
_NEXT_SETTING = re.compile(r"[&;,][A-Za-z][\w.-]{0,30}=")
_STRING = rf"""(?P<quote>{_QUOTE})(?P<value>[^\n]{{0,4000}}?)(?P=quote)"""
# Each reads a list or a mapping that stands under a name, a key or a value at a time, for as long as it goes on.
_NESTED = (
    re.compile(rf"(?:{_GAP}[{{\[,])*+{_GAP}b?{_STRING}(?P<key> *: *)?"),
    re.compile(r"""(?:\r?\n|\\+n)[ \t]+(?:- |[\w.-]+: )["']?(?P<value>[^\s"'\\]*)["']?(?P<key>(?!))?"""),
)
_OPENING = re.compile(r"[{\[]|\r?\n|\\+n")
# "value": "…", "name": "DB_PASSWORD"
_VALUE_FIRST = re.compile(rf"(?i:value){_QUOTE}: *{_STRING},{_GAP}{_QUOTE}\w*(?i:name|key){_QUOTE}: *{_QUOTE}[\w.-]+\Z")
# They follow a name in code and in manuals, and are nobody's password.
_NO_VALUES = frozenset(
    "str string bytes int bool any text varchar optional required secretstr nil undefined new await lambda not self"  # noqa: SIM905
    " uint8array buffer option flag argument parameter is to and or if for with the".split()
)
# A remark, a parameter, a substitution or a link. A password may look so, and a generated secret does not.
_BRACKETED = re.compile(r"\$?[({](?:[A-Za-z_]+|\d+\.\d+m?s)|\w+\]\(http.*")
_STANDS_FOR_ONE = re.compile(r"(?i)\A(?:self|this|cls|args|config|settings|os|process)\.|key|token|secret|pass|pw|auth")


def find_labelled(text: str, lowered: bytes) -> Iterator[tuple[Range, bool]]:
    """Each value that follows a secret's name, and whether it looks like a secret."""
    done = 0
    for end, evidence in sorted(find_names(text, lowered)):
        if end <= done:
            continue
        name = text[max(end - 80, 0) : end]
        if text.startswith(('"', "'", "\\"), end) and (pair := _VALUE_FIRST.search(text, max(end - 400, 0), end)):
            yield pair.span("value"), is_secret(pair["value"], evidence)
        for form in _FORMS:
            if (between := form.between.match(text, end)) and form.name.search(name):
                for where, evident in _values(text, name, between, form, evidence):
                    done = where[1] if evident else done
                    yield where, evident
                break


def _values(
    text: str, name: str, between: re.Match[str], form: _Form, evidence: Evidence
) -> Iterator[tuple[Range, bool]]:
    start = between.end()
    if form.name is _FLAG and _QUOTED.match(text, start):
        # `--secret 'a b'` is no figure of speech.
        evidence = _ANY
    if quoted := _QUOTED.match(text, start):
        group = "opened" if quoted["opened"] else "closed"
        yield quoted.span(group), is_secret(quoted[group], max(evidence, form.quoted))
    elif nested := list(_nested(text, start)):
        yield from ((each.span("value"), is_secret(each["value"], _STRONG)) for each in nested if not each["key"])
    elif form.bare and (
        bare := (name.lower().endswith("cookie") and _COOKIES.match(text, start)) or _BARE.match(text, start)
    ):
        # A shell's variable takes all up to the next space, whatever that looks like.
        is_variable = between[0] == "=" and bool(_VARIABLE.search(name))
        value = _trimmed(bare[0], is_variable or bare.re is _COOKIES)
        is_code = is_call(bare[0]) or (not is_variable and _is_variable_name(value, between[0], bare[0]))
        is_code = is_code or (evidence is not _ANY and bool(_BRACKETED.fullmatch(value)))
        yield (start, start + len(value)), not is_code and is_secret(value, max(evidence, form.bare))


def _nested(text: str, start: int) -> Iterator[re.Match[str]]:
    for pattern in _NESTED if _OPENING.match(text, start) else ():
        while match := pattern.match(text, start):
            yield match
            start = match.end()


def _trimmed(value: str, is_whole: bool) -> str:
    """Without the next setting of a query or a connection string, or the punctuation of what it stands in."""
    if not is_whole and (following := _NEXT_SETTING.search(value)):
        value = value[: following.start()]
    if closed := _SUBSTITUTION.fullmatch(value):
        return closed[1]
    return value.rstrip(".,;:?)]}") or value


def _is_variable_name(value: str, between: str, untrimmed: str) -> bool:
    """`password=pw,` and `token = self.token` pass a secret on and do not hold it."""
    if value.lower() in _NO_VALUES or (len(value) < 3 and not value.isalnum()):
        return True
    if not (is_identifier(value) or is_words(value)):
        return False
    in_code = " =" in between or untrimmed[len(value) :].startswith((",", ")", ";"))
    is_listed = between != "=" and untrimmed.endswith(",")
    return is_listed or (in_code and (between.strip() == ":" or bool(_STANDS_FOR_ONE.search(value)) or "." in value))
