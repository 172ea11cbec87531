"""A text as its facts: its sentences, its lines, and the members of any JSON."""

import re
from collections.abc import Iterator

from handoff_trace.model.payloads import as_text, parsed, parts
from handoff_trace.spans.payload import Payload

_END = re.compile(
    # The first line only spares trying each of the others at every letter.
    r"""(?=[\n.!?;。！？；<c\\,])(?:\n\s*
    |[.!?;]["')”’*]*[ \t]+(?<!\b[A-Za-z]\.\ )(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.\ )(?<!\b(?:Mrs|Inc|Ltd|etc)\.\ )
    |[。！？；]
    # A tag, and the start of a chat message that was printed.
    |(?P<markup></?[A-Za-z][\w-]*(?:\ [^<>\n]{0,200})?>|\bcontent=["'])
    # The members of a dict or a list that was printed into other text.
    |[.!?]["'],\ |(?<=[.!?])\\n
    |,\ (?=["'][\w\ ]{1,40}["']:\ ))""",
    re.VERBOSE,
)
_BULLET = re.compile(r"(?:[-*•#>]+|\d{1,2}[.)])(?:\s+|$)")
# Such as "Staff notes:" or "'tier':".
_LABEL = re.compile(r"[^:：\n]{1,100}?(?::\s+|：)")


def split_facts(value: Payload) -> list[str]:
    """A text's facts are stretches of it. Those of a dict or list are its members, each behind its key."""
    value = parsed(value)
    return list(_sentences(value) if isinstance(value, str) else _members(value))


def label_and_body(fact: str) -> tuple[str, str]:
    label = _LABEL.match(fact)
    return (label[0], fact[label.end() :]) if label else ("", fact)


def _sentences(text: str) -> Iterator[str]:
    start = 0
    for match in (*_END.finditer(text), None):
        end = len(text) if match is None else match.start() if match["markup"] else match.end()
        sentence, start = text[start:end].strip().removesuffix(","), match.end() if match else end
        while bullet := _BULLET.match(sentence):
            sentence = sentence[bullet.end() :]
        if sentence:
            yield sentence


def _members(value: Payload) -> Iterator[str]:
    for path, member in parts(value):
        if not isinstance(member, dict | list) and member is not None:
            key = next((f"{name}: " for name in reversed(path) if isinstance(name, str)), "")
            sentences = list(_sentences(as_text(member)))
            yield from (key + sentence for sentence in sentences[:1])
            yield from sentences[1:]
