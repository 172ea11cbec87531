"""The files that the user named, which are the only ones that a format may read."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from handoff_trace.transcripts.session import Session

Opener = Callable[[Path], AbstractContextManager[IO[bytes]]]
_SAVED_OUTPUT_BYTES = 8 * 2**20
_NEXT_VALUE = re.compile(r"[^\s,]")


class Files:
    def __init__(self, paths: Iterable[Path], opener: Opener) -> None:
        """`opener` gives a file's content as UTF-8, however it is encoded or compressed."""
        self._paths, self._open = {path.absolute() for path in paths}, opener
        # The types of the rows that were skipped because no format knows them.
        self.unknown: Counter[str] = Counter()
        # By file, the lines that could not be read.
        self.damaged: dict[Path, set[int]] = {}

    def values(self, path: Path) -> Iterator[tuple[int, Any]]:
        """Each JSON value with its line. A last line without its newline may still be being written."""
        with self._open(path) as file:
            is_first = True
            for line, data in enumerate(file, 1):
                if data.isspace():
                    continue
                value = _parsed(data)
                if value is None and is_first and (data.rstrip()[-1:] in b"{[," or b"\r" in data.rstrip()):
                    position = file.tell()
                    if documents := _documents(data + file.read(), line):
                        yield from documents
                        return
                    file.seek(position)
                if value is not None:
                    yield line, value
                elif data.endswith(b"\n"):
                    self.damaged.setdefault(path, set()).add(line)
                is_first = False

    def rows(self, path: Path) -> Iterator[tuple[int, Any]]:
        """The values, or the members of the list in which a tool such as `jq -s` has put them."""
        for line, value in self.values(path):
            yield from ((line, row) for row in (value if isinstance(value, list) else [value]))

    @contextlib.contextmanager
    def row(self, path: Path, line: int) -> Iterator[None]:
        """No format has a published schema, so a row whose fields are not as expected counts as damaged."""
        try:
            yield
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            self.damaged.setdefault(path, set()).add(line)

    def text(self, path: Path) -> str | None:
        """None if the user named neither it nor a folder that holds it, or if it is too large to store."""
        if path.absolute() not in self._paths:
            return None
        with self._open(path) as file:
            data = file.read(_SAVED_OUTPUT_BYTES + 1)
        return data.decode(errors="replace") if len(data) <= _SAVED_OUTPUT_BYTES else None


def _parsed(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def _documents(data: bytes, line: int) -> list[tuple[int, Any]]:
    """Values that do not stand each on a line, as when they are pretty-printed. Empty if any is damaged."""
    found, counted, end = [], 0, 0
    try:
        text = data.decode("utf-8-sig")
        while start := _NEXT_VALUE.search(text, end):
            line, counted = line + text.count("\n", counted, start.start()), start.start()
            value, end = json.JSONDecoder().raw_decode(text, counted)
            found.append((line, value))
    except (ValueError, RecursionError):
        return []
    return found


@dataclass(frozen=True, slots=True)
class Format:
    """One kind of transcript. To add one, write its file and list it in `FORMATS`:

    def _read(paths, files):
        for path in paths:
            events = [said("user", row["text"], line) for line, row in files.values(path)]
            yield Session(path=path, key=str(path), events=events)

    ACME = Format(lambda value: "acme_version" in value, _read)
    """

    # Whether this object, one of a file's first few, is of the format.
    recognises: Callable[[dict[str, Any]], bool]
    # It gets all the files of the format together, since a sub-agent has a file of its own.
    read: Callable[[Sequence[Path], Files], Iterator[Session]]
