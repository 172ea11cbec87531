"""JSON text as it is stored and read back."""

import json
import re
from typing import Any

# {"$omitted": "reason"}: a cycle, or a value past a limit.
OMITTED = "$omitted"
_SURROGATE = re.compile(r"\\u[dD]")


def read_json(value: Any) -> Any:
    """Parse an attribute that should hold JSON text. Text that is not JSON was cut on its way here."""
    if not isinstance(value, str):
        return value
    try:
        parsed = json.loads(value)
        return without_surrogates(parsed) if "\\u" in value and _SURROGATE.search(value) else parsed
    except (ValueError, RecursionError):
        return {OMITTED: "the stored JSON is incomplete", "text": value}


def encodable(text: str) -> str:
    """The text with each lone surrogate spelled as an escape; UTF-8, protobuf and DuckDB all refuse them."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def without_surrogates(value: Any) -> Any:
    if isinstance(value, dict):
        return {encodable(key): without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_surrogates(item) for item in value]
    return encodable(value) if isinstance(value, str) else value
