"""Payloads as they are read back, and the markers that stand for what could not be stored."""

import enum
from typing import Any, Final

from handoff_trace.spans import keys
from handoff_trace.spans.json_text import OMITTED as OMITTED
from handoff_trace.spans.json_text import read_json as read_json
from handoff_trace.spans.pieces import PiecedAttributes
from handoff_trace.spans.span import Attributes

# A JSON value, or UNRECORDED.
Payload = Any

# {"$opaque": "module.Class"}: an object that has no safe description, such as a generator or a socket.
OPAQUE = "$opaque"


class _Unrecorded(enum.Enum):
    UNRECORDED = "not recorded"


# The span holds no such payload, which differs from a payload of None.
UNRECORDED: Final = _Unrecorded.UNRECORDED


def is_unknown(value: Payload) -> bool:
    """Whether the trace does not hold this value. No finding may rest on one."""
    return value is UNRECORDED or (isinstance(value, dict) and (OMITTED in value or OPAQUE in value))


def read_payload(attributes: Attributes, key: str) -> Payload:
    is_json = attributes.get(keys.type_key(key)) == "json"
    return read_json_attribute(attributes, key) if is_json else attributes.get(key, UNRECORDED)


def read_json_attribute(attributes: Attributes, key: str) -> Payload:
    """An attribute that should hold JSON text, parsed. Other spans may share the result's parts: never change it."""
    if type(attributes) is PiecedAttributes and key in attributes.pieced:
        return attributes.parsed(key)
    return read_json(attributes.get(key, UNRECORDED))


def is_pieced(attributes: Attributes, key: str) -> bool:
    """Whether the attribute is stored in pieces. It is then sound JSON of our own, and its text is costly to build."""
    return type(attributes) is PiecedAttributes and key in attributes.pieced
