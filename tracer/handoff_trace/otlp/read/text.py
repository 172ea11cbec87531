"""Bytes as text, in the encodings in which editors, shells and spreadsheets save files."""

import contextlib
import re

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be", "cp1252"]
# Damaged UTF-8, or a word of high bytes as in East Asian code pages. The library would read either as cp1252.
_NOT_WESTERN = re.compile(rb"[\xc2\xc3][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\x80-\xff]{5}")


def encoding_of(data: bytes) -> str | None:
    """None if the bytes are no text that we know."""
    # Valid UTF-8 is not left to the library, which takes one short file in fifty, such as "Müller 5€", for cp1252.
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in data.decode()[:8]:
            return "utf_8"
    match = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    return None if not match or (match.encoding == "cp1252" and _NOT_WESTERN.search(data)) else match.encoding
