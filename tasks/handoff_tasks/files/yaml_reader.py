"""YAML, built from the parser's events: no tag runs code, `no` stays text, and aliases count against the limits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from handoff_tasks.files import limits
from handoff_tasks.files.records import FileFault, Record, Unquoted, document_records, shown

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"true": True, "false": False, "null": None, "~": None}
# Only numbers that read back as typed: 007 and 1.10 are more likely a code and a version.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(?P<fraction>\.(?:0|[0-9]{0,14}[1-9]))?")
_NUMBER_SIGN = re.compile(r" +#[0-9]+")
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")
_MERGE = Unquoted("<<", "<<")


@dataclass(frozen=True)
class _Anchored:
    value: object
    values: int
    chars: int
    levels: int


def read_yaml(text: str) -> Iterator[Record]:
    try:
        builder = _Builder(text)
        for document, place in builder.documents():
            for record in document_records(document, place):
                yield Record(builder.places.get(id(record.value), record.place), record.value)
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}" if error.problem_mark else ""
        if "nesting depth" in str(error.problem):  # The parser reads ahead, so its own limit can come first.
            raise FileFault(place, limits.TOO_DEEP) from None
        advice = "indent with spaces, and quote text that holds a colon or starts with punctuation"
        raise FileFault(place, f"not valid YAML ({error.problem}): {advice}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise FileFault("", f"not valid YAML ({' '.join(str(error).split())}): remove that character") from None


class _Builder:
    def __init__(self, text: str) -> None:
        self._text = text
        self._line = self._line_start = 0
        self._events: Iterator[Any] = yaml.parse(text, Loader=_LOADER)
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._chars = self._deepest = 0
        self.places: dict[int, str] = {}
        """Where each mapping starts, by its `id()`."""

    def documents(self) -> Iterator[tuple[object, str]]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (document := self._node(event, 0)) is not None:
                yield document, _place(event)

    def _node(self, event: Any, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            anchored = self._anchors.get(str(event.anchor))
            if anchored is None:
                name = shown(f"*{event.anchor}")
                raise FileFault(
                    _place(event), f"the alias {name} has no finished anchor above it: quote it if it is text"
                )
            self._charge(event, anchored.values, anchored.chars, depth + anchored.levels)
            return anchored.value
        if (
            event.tag
            and event.tag != "!"
            and not re.fullmatch(r"tag:yaml\.org,2002:(str|int|float|bool|seq|map)", event.tag)
        ):
            raise FileFault(_place(event), f"the tag {shown(event.tag)} is not supported: remove it, or quote the text")
        values, chars, deepest = self._values, self._chars, self._deepest
        self._deepest = depth
        value: object
        if isinstance(event, yaml.ScalarEvent):
            self._charge(event, 1, len(event.value), depth)
            self._check_not_cut(event)
            value = event.value if event.style or event.tag == "tag:yaml.org,2002:str" else _unquoted(event.value)
        else:
            self._charge(event, 1, 0, depth + 1)
            if isinstance(event, yaml.SequenceStartEvent):
                value = [self._node(child, depth + 1) for child in self._children()]
            else:
                value = self._mapping(depth + 1)
                self.places[id(value)] = _place(event)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(
                value, self._values - values, self._chars - chars, self._deepest - depth
            )
        self._deepest = max(deepest, self._deepest)
        return value

    def _check_not_cut(self, event: Any) -> None:
        """YAML reads `fixed in PR #42 today` as `fixed in PR`, which nobody means."""
        if event.style or not event.value:
            return
        while self._line < event.end_mark.line and (found := _LINE_BREAK.search(self._text, self._line_start)):
            self._line, self._line_start = self._line + 1, found.end()
        if cut := _NUMBER_SIGN.match(self._text, self._line_start + event.end_mark.column):
            cause = f"YAML drops the text from {shown(cut[0].strip())} on as a comment"
            raise FileFault(_place(event), f'{cause}: quote the text, or put a space after "#"')

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, object]:
        own: dict[str, object] = {}
        merged: dict[str, object] = {}
        for event in self._children():
            key, value = self._node(event, depth), self._node(next(self._events), depth)
            if key == _MERGE:
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise FileFault(_place(event), '"<<" merges mappings only: point it at one')
                    for name, item in source.items():
                        merged.setdefault(name, item)
                continue
            key = key.text if isinstance(key, Unquoted) else key
            if not isinstance(key, str):
                raise FileFault(_place(event), "a key is not text: quote any value that starts with a brace")
            if key in own:
                raise FileFault(
                    _place(event), f'the key {shown(key)} is given twice: remove one, or start a new task with "-"'
                )
            own[key] = value
        return merged | own

    def _charge(self, event: Any, values: int, chars: int, depth: int) -> None:
        self._values += values
        self._chars += chars
        self._deepest = max(self._deepest, depth)
        if depth > limits.MAX_DEPTH:
            raise FileFault(_place(event), limits.TOO_DEEP)
        if self._values > limits.MAX_VALUES or self._chars > limits.MAX_BYTES:
            excess = limits.TOO_MANY if self._values > limits.MAX_VALUES else limits.TOO_LARGE
            raise FileFault(_place(event), f"with any aliases written out, {excess}")


def _unquoted(text: str) -> Unquoted | None:
    if not text:
        return None
    if number := _NUMBER.fullmatch(text):
        return Unquoted(text, float(text) if number["fraction"] else int(text))
    return Unquoted(text, _WORDS.get(text.lower(), text))


def _place(event: Any) -> str:
    return f"line {event.start_mark.line + 1}"
