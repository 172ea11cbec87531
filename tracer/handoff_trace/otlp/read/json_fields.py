"""Typed fields out of JSON that anyone may have written. Each raises BadRecord, naming the field."""

import base64
import binascii
import re
from typing import Any

from handoff_trace.otlp.read.records import BadRecord

_HEX = re.compile("[0-9a-fA-F]*")
_INTEGER = re.compile(r"-?[0-9]{1,40}")


def bad(name: str, value: object, wanted: str) -> BadRecord:
    if isinstance(value, dict | list):
        shown = "an object" if isinstance(value, dict) else "a list"
    else:
        shown = "missing" if value is None else repr(value[:40] if isinstance(value, str) else value)[:44]
    return BadRecord(f"{name} is {shown}, and should be {wanted}")


def as_object(value: Any, name: str) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if value is None:
        return {}
    raise bad(name, value, "an object")


def as_list(value: Any, name: str) -> list[Any]:
    if isinstance(value, list):
        return value
    if value is None:
        return []
    raise bad(name, value, "a list")


def as_text(value: Any, name: str) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    raise bad(name, value, "text")


def as_integer(value: Any, name: str, low: int = 0, high: int = 2**64 - 1) -> int:
    if value is None:
        return 0
    is_whole = _INTEGER.fullmatch(value) if isinstance(value, str) else isinstance(value, float) and value.is_integer()
    number = int(value) if is_whole else value
    if type(number) is int and low <= number <= high:
        return number
    raise bad(name, value, f"a whole number from {low} to {high}")


def as_float(value: Any, name: str) -> float:
    """Also "NaN", "Infinity" and numbers in quotes."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise bad(name, value, "a number") from None


def as_boolean(value: Any, name: str) -> bool:
    if value in (True, False, "true", "false"):
        return value in (True, "true")
    raise bad(name, value, "true or false")


def as_bytes(value: Any, name: str) -> bytes:
    try:
        text = as_text(value, name).rstrip("=")
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except (binascii.Error, ValueError):
        raise bad(name, value, "base64") from None


def as_id(value: Any, name: str, digits: int, *, padded: bool = False) -> str:
    """Lower-case hex, all zero when absent. Protobuf's own JSON writes base64, and Jaeger may drop leading zeros."""
    text = as_text(value, name)
    if _HEX.fullmatch(text) and (len(text) in (0, 16, digits) or (padded and len(text) < digits)):
        return text.lower().zfill(digits)
    try:
        if len(decoded := as_bytes(text, name).hex()) == digits:
            return decoded
    except BadRecord:
        pass
    raise bad(name, value, f"{digits} hex digits")
