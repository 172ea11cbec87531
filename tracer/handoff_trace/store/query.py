"""A user's SQL: one query that can read the store and reach nothing else."""

import contextlib
import json
import re
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Literal

import duckdb

from handoff_trace.errors import InputError, ServiceError
from handoff_trace.spans.json_text import encodable
from handoff_trace.store import locks
from handoff_trace.store.database import Connection
from handoff_trace.store.engine import ReadEngine, Repaired
from handoff_trace.store.failures import is_damage
from handoff_trace.store.reader import Store
from handoff_trace.store.whole import largest_pieced, whole_rows

# After this many seconds, a query that keeps a fold waiting starts again on a copy of the database.
PATIENCE = 2.0
# A query that needs more than this to put payloads together starts again, on rows that are written out first.
JOINING_MEMORY = "512MiB"

# Even with external access off, DuckDB lets COPY write to an attached file, so the file system goes too.
_CONFINE = """
SET temp_directory = ''; SET python_enable_replacements = false; SET enable_external_access = false;
SET disabled_filesystems = 'LocalFileSystem'; SET lock_configuration = true
"""
_READ_ONLY = (
    "`sql` only reads the store: it cannot change it, reach other files or load extensions. "
    "`handoff-trace rm` deletes runs, and `handoff-trace export` writes them to a file."
)
_NUMERIC = re.compile(r"U?[A-Z]*INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\)")
_NOT_FINITE = re.compile("-?(?:NaN|Infinity)")
_STRING_OR_NOT_FINITE = re.compile(rf'"(?:[^"\\]++|\\.)*+"|({_NOT_FINITE.pattern})')
_HINTS: dict[type[duckdb.Error], str] = {
    duckdb.CatalogException: "The tables are `spans`, `span_rows`, `stored_rows` and `recordings`.",
    duckdb.BinderException: (
        "`DESCRIBE spans` lists the columns. Text goes in single quotes, and an attribute is read as "
        "attributes->>'handoff.input', in brackets inside a condition."
    ),
    duckdb.ConversionException: "In a condition, put brackets around an attribute: (attributes->>'handoff.key') = 'x'.",
    duckdb.OutOfMemoryException: "Select fewer columns, or narrow it to one run_id.",
}


@dataclass(frozen=True, slots=True)
class QueryResult:
    # A name that the query doubles gets _1, _2 and so on.
    columns: tuple[str, ...]
    numeric: tuple[bool, ...]
    # Each cell as text or as JSON; None for NULL.
    rows: Iterator[list[str | None]]


class _GaveWay(Exception):
    pass


class _TooMuchToJoin(Exception):
    pass


@contextlib.contextmanager
def run_query(store: Store, sql: str, spelling: Literal["text", "json"]) -> Iterator[QueryResult]:
    """The rows wait in a temporary file, so the store is free however slowly they are taken."""
    with tempfile.SpooledTemporaryFile(2**23, "w+", encoding="utf-8") as spool:
        from_copy = written_out = False
        for tries_left in (3, 2, 1, 0):
            try:
                columns, numeric = _attempt(store, encodable(sql), spelling, spool, from_copy, written_out)
                break
            except _GaveWay:
                from_copy = True
            except _TooMuchToJoin:
                # Writing them out takes long, and must not keep a fold waiting.
                from_copy = written_out = True
            except Repaired:
                if not tries_left:
                    raise
        spool.seek(0)
        yield QueryResult(columns, numeric, map(json.loads, spool))


def _attempt(
    store: Store, sql: str, spelling: str, spool: IO[str], from_copy: bool, written_out: bool
) -> tuple[tuple[str, ...], tuple[bool, ...]]:
    spool.seek(0)
    spool.truncate()
    engine = store.engine
    engine.from_copy = from_copy
    with engine.hold() as connection, contextlib.ExitStack() as stack:
        is_limited = not written_out and largest_pieced(connection) > 0
        try:
            if written_out:
                rows = stack.enter_context(whole_rows(connection))
                connection.execute(f"CREATE OR REPLACE VIEW span_rows AS FROM {rows}")
            connection.execute(f"SET memory_limit = '{JOINING_MEMORY}'" if is_limited else "RESET memory_limit")
            connection.execute(_CONFINE)
            with _giving_way(connection, engine):
                return _spool(connection, sql, spelling, spool)
        except duckdb.Error as error:
            if is_damage(error):
                raise
            if is_limited and isinstance(error, duckdb.OutOfMemoryException):
                raise _TooMuchToJoin from None
            raise _as_input_error(error) from None
        except OSError as error:
            raise ServiceError(
                f"The rows do not fit in {tempfile.gettempdir()} ({error.strerror}). Add a LIMIT."
            ) from None
        finally:
            # A confined engine is of no further use.
            engine.close()


@contextlib.contextmanager
def _giving_way(connection: Connection, engine: ReadEngine) -> Iterator[None]:
    done, gave_way = threading.Event(), threading.Event()

    def watch() -> None:
        done.wait(PATIENCE)
        while not done.wait(0.02):
            if gave_way.is_set() or locks.someone_waits(engine.folder):
                gave_way.set()
                connection.interrupt()

    watcher = threading.Thread(target=watch, daemon=True)
    if engine.blocks_folding and not engine.from_copy:
        watcher.start()
    try:
        yield
    except duckdb.Error:
        if gave_way.is_set():
            raise _GaveWay from None
        raise
    except RuntimeError as error:
        # This is how DuckDB reports Ctrl-C.
        if "interrupted" in str(error):
            raise KeyboardInterrupt from None
        raise
    finally:
        done.set()
        if watcher.ident:
            watcher.join()


def _spool(connection: Connection, sql: str, spelling: str, spool: IO[str]) -> tuple[tuple[str, ...], tuple[bool, ...]]:
    statements = connection.extract_statements(sql)
    if not statements:
        raise InputError('The query is empty. Try "SELECT name, count(*) FROM spans GROUP BY name".')
    if not all(map(_only_reads, statements)):
        raise InputError(_READ_ONLY)
    if len(statements) > 1:
        raise InputError(f"Give one query at a time; this is {len(statements)}.")
    if statements[0].type.name == "EXPLAIN":
        # A plan cannot be a subquery, and is text already.
        names = [column[0] for column in connection.execute(sql).description]
        spool.writelines(
            json.dumps([json.dumps(cell) if spelling == "json" else cell for cell in row]) + "\n"
            for row in connection.fetchall()
        )
        return tuple(names), (False,) * len(names)
    subquery = f"(\n{_without_semicolons(sql)}\n)"
    described = connection.execute(f"FROM {subquery} LIMIT 0").description
    names, kinds = [column[0] for column in described], [str(column[1]) for column in described]
    cell = _as_json if spelling == "json" else lambda column, _: f"{column}::VARCHAR"
    # DuckDB spells every type; Python's client needs further packages for some, and rounds others.
    cells = ", ".join(cell(f"#{place}", kind) for place, kind in enumerate(kinds, 1))
    connection.execute(f"SELECT {cells} FROM {subquery}")
    while rows := connection.fetchmany(256):
        if spelling == "json":
            rows = [tuple(text and _strict(text) for text in row) for row in rows]
        spool.writelines(json.dumps(row) + "\n" for row in rows)
    return tuple(names), tuple(bool(_NUMERIC.fullmatch(kind)) for kind in kinds)


def _only_reads(statement: duckdb.Statement) -> bool:
    """For a clear refusal; it is the confinement that makes sure. PIVOT is several statements to DuckDB."""
    is_pivot = statement.type.name == "MULTI" and not re.match(r"\s*(CREATE|ALTER|COPY|INSERT)", statement.query, re.I)
    return is_pivot or statement.type.name in ("SELECT", "EXPLAIN")


def _without_semicolons(sql: str) -> str:
    data = bytearray(sql.encode())
    for offset, _ in duckdb.tokenize(sql):
        if data[offset : offset + 1] == b";":
            data[offset : offset + 1] = b" "
    return data.decode()


def _as_json(column: str, kind: str) -> str:
    if kind == "BLOB":
        return f"to_json(to_base64({column}))"
    if kind.startswith("TIMESTAMP"):
        return rf"to_json(regexp_replace(replace({column}::VARCHAR, ' ', 'T'), '([+-]\d\d)$', '\1:00'))"
    # A FLOAT would show digits that it does not have.
    return f"to_json({column}::VARCHAR::DOUBLE)" if kind == "FLOAT" else f"to_json({column})"


def _strict(text: str) -> str:
    """JSON has no NaN or Infinity, so they become strings."""
    if not _NOT_FINITE.search(text):
        return text
    return _STRING_OR_NOT_FINITE.sub(lambda match: f'"{match[1]}"' if match[1] else match[0], text)


def _as_input_error(error: duckdb.Error) -> InputError:
    if isinstance(error, duckdb.PermissionException) or re.search(
        "read-only mode|extension|at the top level", str(error)
    ):
        return InputError(_READ_ONLY)
    # The query is run as a subquery, a line further down.
    text = str(error).strip()
    if not isinstance(error, duckdb.ParserException):
        text = re.sub(r"(?m)^LINE (\d+):", lambda match: f"LINE {max(int(match[1]) - 1, 1)}:", text)
    return InputError(f"The query failed. {text}\n{_HINTS.get(type(error), '')}".strip())
