"""Masking a secret in the spans that were stored before it was known, or by a process that never knew it.

A user's request holds a password, and only a later tool call names it so. Whoever learns that leaves a `Fingerprint`
beside the journals. The fold finds the secret by it, and masks each copy in the rows of that recording.
"""

import contextlib
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from handoff_trace.spans import keys
from handoff_trace.spans.json_text import encodable
from handoff_trace.spans.masks import count_masks
from handoff_trace.spans.pieces import PIECE
from handoff_trace.spans.secrets import Fingerprint, Known, remasked
from handoff_trace.store.database import Connection, literal
from handoff_trace.store.journal import RECALLED, list_segments
from handoff_trace.store.location import JOURNALS, RECORDING, cached_run

_TEXTS = ("name", "status_message")
_JSON = ("attributes", "events", "links", "resource")
_COLUMNS = (*_TEXTS, *_JSON)
# DuckDB's search for any of some texts takes one pass, for as long as they are not too many.
_AT_ONCE = 256
_SECRET_LISTS = RECORDING.removesuffix(".*") + RECALLED


class Recalled:
    """The fingerprints of a store's unfinished recordings, and the secrets that they have led to."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # By the name of each recording's list, with a word that differs should the list be begun anew.
        self.prints: dict[str, list[Fingerprint]] = {}
        self._found: dict[str, dict[str, Known]] = {}

    def read(self) -> dict[str, int]:
        """Read each recording's list of fingerprints, and return the length of each."""
        self.prints = {}
        for path in (self._folder / JOURNALS).glob(_SECRET_LISTS):
            with contextlib.suppress(FileNotFoundError):
                if prints := list(_fingerprints(path.read_bytes())):
                    self.prints[f"{path.name} {prints[0].salt}"] = prints
        return {name: len(prints) for name, prints in self.prints.items()}

    def search(self, connection: Connection, table: str, recordings: str, skip: dict[str, int] | None = None) -> None:
        """Find the secrets in a table's rows. `skip` counts those of each list that it was searched for before."""
        for name, prints in self.prints.items():
            found = self._found.setdefault(name, {})
            wanted = sorted((each for each in prints[(skip or {}).get(name, 0) :] if each.mask not in found), key=_size)
            # A short head is in many rows, and would have each of them searched for every other secret too.
            for alike in (list(group) for _, group in groupby(wanted, _size)):
                for some in (alike[at : at + _AT_ONCE] for at in range(0, len(alike), _AT_ONCE)):
                    for row in _rows(connection, table, _of(name, recordings), [each.head for each in some]):
                        text = "\n".join(row[3:])
                        found |= {each.mask: known for each in some if (known := each.found_in(text))}
                        if all(each.mask in found for each in some):
                            break

    def would_change(self, connection: Connection, table: str, recordings: str) -> bool:
        return any(self._changes(connection, table, recordings))

    def mask(self, connection: Connection, table: str, recordings: str, among: str | None = None) -> bool:
        """Mask what has been found in a temporary table, or in its rows `among`. Returns whether a row changed."""
        if not (changes := list(self._changes(connection, among or table, recordings))):
            return False
        places, runs, growths, *columns = map(list, zip(*changes, strict=True))
        given = ", ".join(f"unnest(?::VARCHAR[]) AS {name}" for name in _COLUMNS)
        connection.execute(
            f"UPDATE {table} AS old SET size = size + growth, {', '.join(f'{name} = new.{name}' for name in _COLUMNS)}"
            f" FROM (SELECT unnest(?::BIGINT[]) AS place, unnest(?::BIGINT[]) AS growth, {given}) AS new"
            " WHERE old.rowid = new.place",
            [places, growths, *columns],
        )
        for run_id in set(runs):
            # Findings quote payloads.
            shutil.rmtree(cached_run(self._folder, run_id), ignore_errors=True)
        return True

    def delete_spent(self, applied: dict[str, int]) -> None:
        """Delete the lists that have been applied and whose recordings have no journal left."""
        writing = {segment.recording_id for segment in list_segments(self._folder)} if applied else set()
        for name, count in self.read().items():
            if _recording(name) not in writing and applied.get(name) == count:
                with contextlib.suppress(OSError):
                    (self._folder / JOURNALS / name.split()[0]).unlink()

    def _changes(self, connection: Connection, table: str, recordings: str) -> Iterator[tuple[Any, ...]]:
        for name, found in self._found.items():
            if secrets := list(found.values()):
                cues = [cue for known in secrets for cue in known.cues]
                cues += [each.head for each in self.prints.get(name, ()) if each.depth and each.mask in found]
                for place, run_id, kind, *old in _rows(connection, table, _of(name, recordings), cues):
                    if (new := _masked_row(old, kind, secrets)) != old:
                        yield place, run_id, len("".join(new).encode()) - len("".join(old).encode()), *new


def _fingerprints(lines: bytes) -> Iterator[Fingerprint]:
    for line in lines.splitlines():
        # A full disk or a kill can tear one.
        with contextlib.suppress(ValueError, TypeError):
            yield Fingerprint(*json.loads(line))


def _recording(name: str) -> str:
    return name.partition(".")[0]


def _size(fingerprint: Fingerprint) -> int:
    return len(fingerprint.head)


def _of(name: str, recordings: str) -> str:
    return f"run_id IN (SELECT run_id FROM {recordings} WHERE recording_id = {literal(_recording(name))})"


def _rows(connection: Connection, table: str, condition: str, texts: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """The table's rows that hold any of the texts."""
    holds = " OR ".join(f"regexp_matches({name}, $pattern)" for name in _COLUMNS)
    # DuckDB's patterns take a backslash only before punctuation.
    escaped = (re.sub(r"[^\w\x80-\U0010ffff]", lambda char: f"\\x{ord(char[0]):02x}", encodable(t)) for t in texts)
    connection.execute(
        f"SELECT rowid, run_id, kind, {', '.join(_COLUMNS)} FROM {table} WHERE {condition} AND ({holds})",
        {"pattern": "|".join(sorted(set(escaped)))},
    )
    while rows := connection.fetchmany(64):
        yield from rows


def _masked_row(row: list[str], kind: str | None, secrets: Sequence[Known]) -> list[str]:
    try:
        old = [*row[: len(_TEXTS)], *map(json.loads, row[len(_TEXTS) :])]
        new = remasked(old, secrets)
    except RecursionError:
        return list(remasked(row, secrets))
    if new == old:
        return row
    attributes, count = new[len(_TEXTS)], count_masks(str(new)) - count_masks(str(old))
    if kind != PIECE and isinstance(before := attributes.get(keys.MASKED, 0), int):
        attributes[keys.MASKED] = before + max(count, 1)
    texts = (json.dumps(value, ensure_ascii=False, separators=(",", ":")) for value in new[len(_TEXTS) :])
    return [*new[: len(_TEXTS)], *map(encodable, texts)]
