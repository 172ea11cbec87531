"""A file's text, in whichever encoding an editor or a spreadsheet saved it."""

import codecs
import re
from pathlib import Path

from handoff_tasks.files import limits
from handoff_tasks.files.records import FileFault

# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or zip archive: save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook: save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip: unpack it first",
    b"PAR1": "a Parquet file: convert it to JSON Lines or CSV",
}
# A UTF-8 sequence, or a whole word of high bytes as in Cyrillic and East Asian code pages.
_NOT_WESTERN = re.compile(rb"[\xc2\xc3][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\x80-\xff]{5}")


def read_text(path: Path) -> str:
    """The text with every line ending as a line feed."""
    if path.stat().st_size > limits.MAX_BYTES:
        raise FileFault("", limits.TOO_LARGE)
    with path.open("rb") as file:
        data = file.read(limits.MAX_BYTES + 1)  # A pipe has no size to check beforehand.
    if len(data) > limits.MAX_BYTES:
        raise FileFault("", limits.TOO_LARGE)
    for magic, advice in _NOT_TEXT.items():
        if data.startswith(magic):
            raise FileFault("", f"this is {advice}")
    text = _decode(data)
    if "\0" in text:
        raise FileFault("", "holds NUL bytes, so it is not text: save it as UTF-8 JSON Lines, JSON, YAML, CSV or TSV")
    # Files joined end to end keep each one's byte-order mark; DOS tools close a file with Ctrl-Z.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    # Tasks pasted from a chat come in a code block. Its first line stays, blank, to keep the line numbers.
    if text.startswith("```") and text.rstrip().endswith("\n```"):
        return text[text.index("\n") : text.rindex("```")]
    return text


def _decode(data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    if encoding is None and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    fault = FileFault(f"line {line}", "the text is damaged or in an unknown encoding: save the file as UTF-8")
    if encoding or _NOT_WESTERN.search(data):
        raise fault
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError:
        raise fault from None
