"""JSON and JSON Lines. One reader takes both, because people save each under the other's suffix."""

import json
import re
from collections.abc import Iterator

from handoff_tasks.files import limits
from handoff_tasks.files.records import FileFault, Record, Unquoted, document_records, shown

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(?P<open>[\[{])|(?P<close>[\]}])|[^\s,:"\[\]{}]++')
_MAY_BE_LAX = re.compile(r"//|#|,\s*+[\]}]")
_COMMENT_OR_LAST_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|(?://|#).*|,(?=(?:\s++|(?://|#).*+)*+[\]}])')
_NEXT_VALUE = re.compile(r"[^\s,]")


def read_json(text: str) -> Iterator[Record]:
    if _MAY_BE_LAX.search(text):
        text = _COMMENT_OR_LAST_COMMA.sub(lambda found: found[1] or " ", text, count=limits.MAX_VALUES)
    _check_limits(text)
    decoder = json.JSONDecoder(
        object_pairs_hook=_object,
        parse_int=lambda digits: Unquoted(digits, int(digits) if len(digits) < 100 else digits),
        parse_float=lambda digits: Unquoted(digits, float(digits)),
        # pandas writes NaN for a missing value.
        parse_constant=lambda _: None,
        strict=False,
    )
    line, start, end = 1, 0, 0
    while found := _NEXT_VALUE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
            near = text[max(start, error.pos - 20) : error.pos + 20]
            raise FileFault(f"line {line}", f"not valid JSON ({cause}): mend it near {shown(near)}") from None
        except ValueError as error:
            raise FileFault(f"line {line}", str(error)) from None
        yield from document_records(document, f"line {line}")


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {shown(key)} is given twice in one object: remove one")
        found[key] = value
    return found


def _check_limits(text: str) -> None:
    """Counts before parsing, since parsed values take many times the memory of their text."""
    depth = values = 0
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "close":
            depth -= 1
            if depth < 0:
                return  # The parser stops here too, with a better message.
            continue
        values += 1
        depth += token.lastgroup == "open"
        if depth > limits.MAX_DEPTH or values > limits.MAX_VALUES:
            line = text.count("\n", 0, token.start()) + 1
            raise FileFault(f"line {line}", limits.TOO_DEEP if depth > limits.MAX_DEPTH else limits.TOO_MANY)
