"""A file's text, in whichever encoding an editor or a spreadsheet saved it."""

from pathlib import Path

from handoff_tasks.files import limits
from handoff_tasks.files.records import FileFault
from handoff_trace.otlp.read.text import encoding_of

_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or zip archive: save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook: save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip: unpack it first",
    b"PAR1": "a Parquet file: convert it to JSON Lines or CSV",
}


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
    if (encoding := encoding_of(data)) is None:
        raise FileFault("", "the text is damaged or in an unknown encoding: save the file as UTF-8")
    text = data.decode(encoding)
    if "\0" in text:
        raise FileFault("", "holds NUL bytes, so it is not text: save it as UTF-8 JSON Lines, JSON, YAML, CSV or TSV")
    # Files joined end to end keep each one's byte-order mark; DOS tools close a file with Ctrl-Z.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    # Tasks pasted from a chat come in a code block. Its first line stays, blank, to keep the line numbers.
    if text.startswith("```") and text.rstrip().endswith("\n```"):
        return text[text.index("\n") : text.rindex("```")]
    return text
