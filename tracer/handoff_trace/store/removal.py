"""Deleting runs. The rest is copied to a new file, which gives the space back and leaves the store whole if killed."""

import contextlib
import json
import shutil
from collections.abc import Collection
from pathlib import Path

from handoff_trace.store import database, schema
from handoff_trace.store.copying import rewrite
from handoff_trace.store.failures import StoreDamaged, StoreFull
from handoff_trace.store.fold import fold_batch
from handoff_trace.store.journal import Segment, delete_segment, list_segments
from handoff_trace.store.location import CACHED_RUN, DATABASE, JOURNALS, summaries_folder
from handoff_trace.store.recalling import Recalled
from handoff_trace.store.salvage import repair

_WAIT = 10.0


def remove_runs(folder: Path, run_ids: Collection[str]) -> int:
    """Returns the bytes given back. Raises ServiceError, and then the database is as it was."""
    before = _size(folder)
    try:
        _remove(folder, run_ids)
    except StoreDamaged as damage:
        repair(folder, damage)
        _remove(folder, run_ids)
    except StoreFull:
        _remove_without_room(folder, run_ids)
    # A killed run can leave the mark that its workers joined it by.
    for mark in (folder / JOURNALS).glob("*.joined"):
        if mark.stem in run_ids:
            mark.unlink(missing_ok=True)
    return max(before - _size(folder), 0)


def _remove(folder: Path, run_ids: Collection[str]) -> None:
    with database.exclusive(folder, _WAIT), database.new_engine() as connection:
        # It quotes payloads. It goes first, so that a kill cannot leave it behind, and it makes room.
        for cached in summaries_folder(folder).glob(CACHED_RUN):
            shutil.rmtree(cached, ignore_errors=True)
        recalled = Recalled(folder)
        # Otherwise the next fold would bring the runs back.
        for _ in range(sum(segment.size for segment in list_segments(folder)) // database.BATCH_BYTES * 2 + 4):
            if not fold_batch(connection, folder, recalled, wait=1.0):
                break
        rewrite(connection, folder, without=run_ids)


def _remove_without_room(folder: Path, run_ids: Collection[str]) -> None:
    """On a full disk, first delete the files that hold nothing but these runs."""
    doomed = set(run_ids)
    with database.exclusive(folder, _WAIT):
        for segment in list_segments(folder):
            if segment.sealed and _runs_in(segment) <= doomed:
                delete_segment(segment)
        if (folder / DATABASE).exists() and _holds_only(folder, doomed):
            (folder / DATABASE).unlink()
        if not (folder / DATABASE).exists() and not list_segments(folder):
            return
    try:
        _remove(folder, run_ids)
    except StoreFull:
        raise StoreFull(
            f"There is no room in {folder} to copy the runs that stay, so the deletion is not complete. "
            f"Free up to {_size(folder) / 1e6:,.1f} MB and run it again."
        ) from None


def _holds_only(folder: Path, doomed: set[str]) -> bool:
    with database.new_engine() as connection:
        database.attach_store(connection, folder, write=False, wait=1.0)
        tables = connection.execute("SELECT table_name FROM duckdb_tables() WHERE database_name = 'store'").fetchall()
        runs = connection.execute("SELECT DISTINCT run_id FROM store.span_rows").fetchall()
    return {table for (table,) in tables} <= schema.TABLES and {run for (run,) in runs} <= doomed


def _runs_in(segment: Segment) -> set[str | None]:
    """None stands for a line that cannot be read."""
    runs: set[str | None] = set()
    with segment.path.open("rb") as file:
        for line in file:
            try:
                runs.add(json.loads(line)["run_id"])
            except (ValueError, KeyError, TypeError, RecursionError):
                runs.add(None)
    return runs


def _size(folder: Path) -> int:
    size = 0
    for path in (folder / DATABASE, *(folder / JOURNALS).glob("*"), *summaries_folder(folder).glob("*/*")):
        with contextlib.suppress(OSError):
            size += path.stat().st_size
    return size
