"""The ways in which servers put JSON on the wire: whole, as lines, as server-sent events, or as AWS's event stream.

Also how the pieces of a streamed reply add up.
"""

import base64
import contextlib
import json
import struct
import zlib
from collections.abc import Container, Iterator
from itertools import groupby
from typing import Any

from handoff_trace.providers.messages import Json

# An AWS frame starts with its length, its headers' length and a checksum, and ends with a checksum.
_PRELUDE, _CHECKSUM = struct.Struct(">III"), struct.Struct(">I")
_AWS_TEXT = 7


def read_events(content: bytes) -> list[Json]:
    """Every JSON object of a reply. The torn end of a stream is left out."""
    if content.startswith(b"\0"):
        return list(_aws_events(content))
    whole = _loaded(content)
    found = [_loaded(line.removeprefix(b"data:")) for line in content.splitlines()] if whole is None else whole
    return [event for event in (found if isinstance(found, list) else [found]) if isinstance(event, dict)]


def error_in(event: Json) -> str | None:
    """The failure that a body or an event reports."""
    error = event.get("error") or (event if event.get("type") == "error" else None)
    return str(error.get("message") or error if isinstance(error, dict) else error) if error else None


def refusal_in(content: bytes) -> str:
    """The reason that a response with an error status gives."""
    said = next((error_in(event) or event.get("message") for event in read_events(content)), None)
    return str(said or content.decode(errors="replace").strip())


def server_sent(events: list[Json], last: str = "") -> tuple[str, bytes]:
    names = (f"event: {name}\n" if (name := event.get("type") or event.get("event_type")) else "" for event in events)
    text = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True))
    return "text/event-stream", (text + last).encode()


def lines(events: list[Json]) -> tuple[str, bytes]:
    return "application/x-ndjson", "".join(f"{json.dumps(event)}\n" for event in events).encode()


def aws_stream(events: list[Json]) -> tuple[str, bytes]:
    """Each event is {its type: its payload}."""
    frames = (_aws_frame(kind, payload) for event in events for kind, payload in event.items())
    return "application/vnd.amazon.eventstream", b"".join(frames)


def passed_through_aws(events: list[Json]) -> tuple[str, bytes]:
    """Another API's events, as Bedrock's InvokeModel streams them."""
    return aws_stream([{"chunk": {"bytes": base64.b64encode(json.dumps(each).encode()).decode()}} for each in events])


def added_up(pieces: list[Json], growing: Container[str]) -> Json:
    """One object from its pieces. Texts under a `growing` key and all lists are joined; else the last value stands."""
    values: dict[str, list[Any]] = {}
    for piece in pieces:
        for key, value in piece.items():
            values.setdefault(key, []).extend(() if value is None else (value,))
    return {key: _sum(found, key in growing, growing) if found else None for key, found in values.items()}


def _sum(values: list[Any], grows: bool, growing: Container[str]) -> Any:
    if all(isinstance(value, dict) for value in values):
        return added_up(values, growing)
    if any(isinstance(value, list) for value in values):
        items = [item for value in values if value for item in (value if isinstance(value, list) else [value])]
        return _whole_blocks(items, growing) if grows else items
    if grows and all(isinstance(value, str) for value in values):
        return "".join(values)
    # Some servers fill what they have nothing to say about with empty text.
    return next((value for value in reversed(values) if value != ""), "")


def _whole_blocks(items: list[Any], growing: Container[str]) -> list[Any]:
    """Mistral streams its content as typed blocks while it thinks, and then as bare text."""
    blocks = ({"type": "text", "text": item} if isinstance(item, str) else item for item in items)
    runs = groupby(blocks, lambda block: block.get("type") if isinstance(block, dict) else None)
    return [
        each for kind, run in runs for each in ([added_up([*run], growing)] if kind in ("text", "thinking") else run)
    ]


def by_index(items: list[Json]) -> list[list[Json]]:
    """The pieces of each choice, in the choices' order."""
    groups: dict[int, list[Json]] = {}
    for item in items:
        groups.setdefault(item.get("index") or 0, []).append(item)
    return [pieces for _, pieces in sorted(groups.items())]


def _loaded(text: bytes) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text) if text.lstrip()[:1] in (b"{", b"[") else None
    return None


def _aws_events(content: bytes) -> Iterator[Json]:
    at = 0
    while at + _PRELUDE.size <= len(content):
        length, of_headers, _ = _PRELUDE.unpack_from(content, at)
        start = at + _PRELUDE.size
        payload = _loaded(content[start + of_headers : at + length - _CHECKSUM.size])
        if not isinstance(payload, dict):
            return
        kind = _aws_header(content[start : start + of_headers], b":event-type")
        if kind == "chunk":
            # Another API's event, passed through.
            yield from read_events(base64.b64decode(payload["bytes"]))
        else:
            yield {kind or "error": payload}
        at += length


def _aws_header(headers: bytes, name: bytes) -> str:
    value = headers.partition(name + bytes([_AWS_TEXT]))[2]
    return value[2 : 2 + int.from_bytes(value[:2])].decode()


def _aws_frame(kind: str, payload: Json) -> bytes:
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _AWS_TEXT, len(value)) + value.encode()
        for name, value in named.items()
    )
    rest = headers + json.dumps(payload).encode()
    lengths = struct.pack(">II", _PRELUDE.size + len(rest) + _CHECKSUM.size, len(headers))
    frame = lengths + _CHECKSUM.pack(zlib.crc32(lengths)) + rest
    return frame + _CHECKSUM.pack(zlib.crc32(frame))
