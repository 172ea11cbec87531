"""Moving journalled spans into the database. Rows and offsets commit together, so a fold can be killed at any point."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from handoff_trace.errors import ServiceError
from handoff_trace.store import database, run_index, schema
from handoff_trace.store.copying import rewrite
from handoff_trace.store.database import BATCH_BYTES, Connection
from handoff_trace.store.failures import StoreBusy, StoreDamaged, explained
from handoff_trace.store.journal import Segment, delete_segment, list_segments
from handoff_trace.store.location import DATABASE
from handoff_trace.store.notices import leave_notice, lines_are, set_aside_path
from handoff_trace.store.recalling import Recalled
from handoff_trace.store.salvage import repair
from handoff_trace.store.staging import STAGE_DEFINITION, Stage, folded_offsets, read_lines

# A last row group smaller than this is written again with the next spans, so that small folds do not pile up.
_TAIL_BYTES = 2 * 2**20


def fold(folder: Path, *, wait: float = 0.0) -> bool:
    """Fold every journal. False if other handoff-trace processes kept the database for `wait` seconds.

    Raises ServiceError if the database is held by another program, too new, or cannot be written. A damaged one is
    repaired. Whatever is not folded stays in its journal.
    """
    try:
        segments = list_segments(folder)
    except OSError as error:
        raise explained(error, folder) from None
    if not segments:
        return True
    try:
        try:
            _fold_batches(folder, segments, wait)
        except StoreDamaged as damage:
            repair(folder, damage)
            _fold_batches(folder, segments, wait)
    except StoreBusy:
        return False
    return True


def _fold_batches(folder: Path, segments: list[Segment], wait: float) -> None:
    """Free the database between batches, for readers. Their number is bounded, should writers outrun the fold."""
    recalled = Recalled(folder)
    with database.new_engine() as connection:
        for _ in range(sum(segment.size for segment in segments) // BATCH_BYTES * 2 + 4):
            with database.exclusive(folder, wait):
                try:
                    if not fold_batch(connection, folder, recalled, min(wait, 1.0)):
                        return
                except BaseException:
                    # The file must be let go before the turn is.
                    connection.close()
                    raise
            wait = max(wait, 2.0)


def fold_batch(connection: Connection, folder: Path, recalled: Recalled, wait: float = 0.0) -> bool:
    """For the holder of the exclusive turn. Returns whether there is more to fold."""
    with _writing(connection, folder, wait):
        meta = database.read_meta(connection, folder)
        database.migrate(connection, meta["format"])
        segments = list_segments(folder)
        before = folded_offsets(connection)
        offsets = {segment.path.name: before.get(segment.path.name, 0) for segment in segments}
        database.make_room(connection, meta["largest_span"])
        connection.execute(f"CREATE OR REPLACE TEMP TABLE staged ({STAGE_DEFINITION})")
        stage = Stage(connection, "staged", meta["largest_span"])
        unreadable = [segment for segment in segments if not _stage_segment(stage, segment, offsets)]
        stage.flush()
        for name, lines in stage.bad.items():
            _set_aside(folder, name, before.get(name, 0), lines)
        # Read after the journals, so that it lists each secret that was known when one of those lines was written.
        lists = recalled.read()
        is_news = any(count != before.get(name) for name, count in lists.items())
        if lists:
            recalled.search(connection, "staged", "staged")
            recalled.search(connection, "store.stored_rows", "store.recordings", skip=before)
            recalled.mask(connection, "staged", "staged")
        must_rewrite = is_news and recalled.would_change(connection, "store.stored_rows", "store.recordings")
        if (stage.size or is_news) and not must_rewrite:
            _commit(connection, stage, meta, offsets | lists)
    if must_rewrite:
        # Changed in place, the file would keep the old text in its free blocks.
        rewrite(connection, folder, change=lambda table: recalled.mask(connection, table, "source.recordings"))
        return True
    for segment in segments:
        if segment.sealed and offsets[segment.path.name] >= segment.size:
            delete_segment(segment)
    recalled.delete_spent(lists)
    # A process that ended meanwhile may have given up waiting for its turn.
    if stage.size >= BATCH_BYTES or any(s.sealed and s not in segments for s in list_segments(folder)):
        return True
    if unreadable:
        raise ServiceError(unreadable_journal(unreadable[0]))
    return False


def unreadable_journal(segment: Segment) -> str:
    return f"{segment.path} cannot be read, so its spans are left out. Check its owner and permissions."


@contextlib.contextmanager
def _writing(connection: Connection, folder: Path, wait: float) -> Iterator[None]:
    """Attach the database as `store`, or a draft that takes its place at the end."""
    if exists := (folder / DATABASE).exists():
        database.attach_store(connection, folder, write=True, wait=wait)
        if database.writable_in_place(folder):
            yield
            database.finish_writing(connection)
            return
        connection.execute("DETACH store")
    with database.draft(folder) as draft:
        if exists:
            shutil.copyfile(folder / DATABASE, draft)
        database.start_database(connection, draft)
        yield
        database.finish_writing(connection)
        database.publish(draft, folder)


def _stage_segment(stage: Stage, segment: Segment, offsets: dict[str, int]) -> bool:
    """Stage until the batch is full, and move the segment's offset along. False if the segment cannot be read."""
    name = segment.path.name
    try:
        if stage.size < BATCH_BYTES:
            for read in read_lines(segment, offsets[name]):
                stage.add(read.lines, name)
                offsets[name] = read.end
                if stage.size >= BATCH_BYTES:
                    break
    except OSError:
        return False
    return True


def _set_aside(folder: Path, segment: str, offset: int, lines: list[bytes]) -> None:
    kept = set_aside_path(folder, f"{segment}.{offset}")
    kept.touch(0o600)
    kept.write_bytes(b"".join(lines))
    leave_notice(
        folder,
        segment,
        f"A journal held {lines_are(len(lines))} torn or unreadable, as a killed process can leave. "
        f"The rest is stored, and the unreadable part is kept in {kept}.",
    )


def _commit(connection: Connection, stage: Stage, meta: dict[str, int], offsets: dict[str, int]) -> None:
    if not run_index.is_current(connection, "store.stored_rows"):
        run_index.rebuild(connection, "store.run_index", "store.stored_rows")
    connection.execute("BEGIN")
    known_from = stage.admit("store.stored_rows", recordings="store.recordings", index="store.run_index")
    ((first_new,),) = connection.execute("SELECT coalesce(max(rowid) + 1, 0) FROM store.stored_rows").fetchall()
    start = first_new - meta["tail_rows"]
    if meta["tail_rows"]:
        connection.execute(
            f"CREATE OR REPLACE TEMP TABLE tail AS FROM store.stored_rows WHERE rowid >= {start};"
            f"DELETE FROM store.stored_rows WHERE rowid >= {start};"
            f"INSERT INTO store.stored_rows SELECT {schema.ROW_COLUMNS} FROM tail WHERE NOT EXISTS"
            " (FROM staged WHERE staged.trace_id = tail.trace_id AND staged.span_id = tail.span_id)"
        )
    if known_from is not None:
        stage.supersede("store.stored_rows", known_from)
    connection.execute(f"INSERT INTO store.stored_rows SELECT {schema.ROW_COLUMNS} FROM staged")
    ((rows, size),) = connection.execute(
        f"SELECT count(*), coalesce(sum(size), 0) FROM store.stored_rows WHERE rowid >= {first_new}"
    ).fetchall()
    database.write_meta(
        connection,
        folds=meta["folds"] + 1,
        tail_rows=rows if size < _TAIL_BYTES else 0,
        largest_span=stage.largest_span,
    )
    connection.execute("DELETE FROM store.journal_offsets")
    connection.execute(
        "INSERT INTO store.journal_offsets SELECT unnest(?::VARCHAR[]), unnest(?::UBIGINT[])",
        [list(offsets), list(offsets.values())],
    )
    connection.execute("COMMIT")
