"""Bytes as text, in the encodings in which editors, shells and spreadsheets save files."""

import json

from charset_normalizer import from_bytes


def encoding_of(data: bytes) -> str | None:
    """Unicode however odd its text, else Windows-1252 if that reads well. None if the bytes are neither."""
    known = [json.detect_encoding(data).removesuffix("-sig"), "cp1252"]
    matches = from_bytes(data, cp_isolation=known, threshold=1000, preemptive_behaviour=False)
    fitting = (match.encoding for match in matches if match.encoding != "cp1252" or match.chaos < 0.3)
    return min(fitting, key="cp1252".__eq__, default=None)
