"""`parquet`: one row per span, for a warehouse. docs/opentelemetry.md describes the columns."""

from pathlib import Path

import duckdb

from handoff_trace.errors import ServiceError
from handoff_trace.results.export.selection import Selection
from handoff_trace.store.database import literal
from handoff_trace.store.whole import whole_rows

_MEMORY = 192 * 2**20
# Signed integers and plain text, which every warehouse loads.
COLUMNS = {
    "run_id": "run_id",
    "trace_id": "trace_id",
    "span_id": "span_id",
    "parent_id": "parent_id",
    "name": "name",
    "kind": "kind",
    "otel_kind": "otel_kind::INTEGER",
    "started_at": "make_timestamp((start_ns // 1000)::BIGINT)",
    "duration_ms": "((end_ns::HUGEINT - start_ns) / 1e6)::DOUBLE",
    "start_ns": "start_ns::BIGINT",
    "end_ns": "end_ns::BIGINT",
    "status": "status",
    "status_message": "status_message",
    **{name: f"{name}::VARCHAR" for name in ("attributes", "events", "links", "resource", "scope", "extra")},
}


def write_parquet(selection: Selection, path: Path) -> int:
    columns = ", ".join(f"{expression} AS {name}" for name, expression in COLUMNS.items())
    with selection.store.connect() as connection:
        try:
            with whole_rows(connection, [run.id for run in selection.runs]) as rows:
                # A row group is built in memory, and each thread builds its own.
                connection.execute("SET preserve_insertion_order = false; SET threads = 1")
                # A scan of the whole store fills DuckDB's cache to its limit, and nothing in it is read twice.
                ((largest,),) = connection.execute(f"SELECT coalesce(max(size), 0) FROM {rows}").fetchall()
                connection.execute(f"SET memory_limit = '{_MEMORY + 24 * largest}B'")
                written: int = connection.execute(
                    f"COPY (SELECT {columns} FROM {rows}) TO {literal(path)}"
                    " (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE_BYTES '16MB',"
                    " KV_METADATA {handoff_trace_schema: '1'})"
                ).fetchall()[0][0]
        except duckdb.Error as error:
            raise ServiceError(f"The Parquet file was not written: {error}") from None
    # Later reads get an engine with the usual settings.
    selection.store.close()
    selection.check_whole(written, sum(run.spans for run in selection.runs))
    return written
