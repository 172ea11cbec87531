"""Task files and the bundled sets. To add a format, write its reader and list it here."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from handoff_tasks.files import limits
from handoff_tasks.files.json_reader import read_json
from handoff_tasks.files.records import FileFault, NamedColumns, Record, to_tasks
from handoff_tasks.files.table_reader import read_own_table, read_table
from handoff_tasks.files.yaml_reader import read_yaml
from handoff_tasks.task import Task
from handoff_trace.errors import InputError
from handoff_trace.otlp.read.text import encoding_of

_SETS = Path(__file__).parent.parent / "sets"
_READERS: dict[str, Callable[[str], Iterable[Record]]] = {
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".json": read_json,
    ".yaml": read_yaml,
    ".yml": read_yaml,
    ".csv": read_table,
    ".tsv": read_table,
}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or zip archive: save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook: save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip: unpack it first",
    b"PAR1": "a Parquet file: convert it to JSON Lines or CSV",
}


def bundled_sets() -> list[str]:
    return sorted(path.stem for path in _SETS.glob("*.jsonl"))


def load_tasks(
    source: str | Path,
    *,
    input_column: str | None = None,
    expected_columns: Sequence[str] = (),
    id_column: str | None = None,
) -> list[Task]:
    """The tasks of a bundled set or a file. Anything ambiguous raises `InputError` with its place and cause.

    Where any column is named, only `expected_columns` are graded, and the columns that are not named are extras.
    """
    bundled = str(source) in bundled_sets() and not Path(source).is_file()
    try:
        text = _read_text(_SETS / f"{source}.jsonl" if bundled else Path(source))
        # Excel saves "Unicode text" as .txt, and a pipe has no suffix at all.
        guess = read_json if text.lstrip().startswith(("{", "[")) else read_table
        read = _READERS.get(Path(source).suffix.lower(), guess)
        if not (input_column or expected_columns or id_column):
            return to_tasks(read(text))
        named = NamedColumns(input_column or "input", expected_columns, id_column)
        read = partial(read_own_table, named=named) if read is read_table else read
        return to_tasks(map(named.applied, read(text)))
    except FileNotFoundError:
        raise InputError(f"{source}: no such file or bundled set (the sets: {', '.join(bundled_sets())})") from None
    except OSError as error:
        raise InputError(f"{source}: cannot be read ({error.strerror}): name a task file that you can open") from None
    except FileFault as fault:
        raise InputError(f"{source}, {fault.place}: {fault}" if fault.place else f"{source}: {fault}") from None


def _read_text(path: Path) -> str:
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
