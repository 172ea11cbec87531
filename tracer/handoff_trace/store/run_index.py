"""A row per run, with its counts and a copy of its head span, so that listing runs reads no traces.

It is derived from `stored_rows`, and is built anew whenever its counts do not add up to that table's.
"""

import duckdb

from handoff_trace.store.database import Connection
from handoff_trace.store.schema import IS_SPAN, ROW_COLUMNS, RUN_INDEX_DEFINITION

# A run's own span belongs to none of its traces.
IN_TRACE = f"(kind IS DISTINCT FROM 'run' AND {IS_SPAN})"
# The head is the run's own span; for other people's spans, which have none, the earliest root.
_HEAD_FIRST = f"{IN_TRACE}, parent_id IS NOT NULL, start_ns"


def is_current(connection: Connection, rows: str) -> bool:
    try:
        return connection.execute(
            f"SELECT coalesce(sum(spans), 0) = (SELECT count(*) FROM {rows} WHERE {IS_SPAN}) FROM store.run_index"
        ).fetchall() == [(True,)]
    except duckdb.CatalogException:
        return False


def rebuild(connection: Connection, index: str, rows: str) -> None:
    connection.execute(f"CREATE OR REPLACE TABLE {index} ({RUN_INDEX_DEFINITION})")
    add(connection, index, rows, known=None)


def add(connection: Connection, index: str, rows: str, known: str | None) -> None:
    """Count in the rows. `known` has the spans of their traces that are counted already.

    The table is small, and is written anew because each append would take a block of the file.
    """
    # As constants, these spare DuckDB from decompressing every payload.
    places = connection.execute(
        f"SELECT arg_min(rowid, ({_HEAD_FIRST})) FROM {rows} WHERE {IS_SPAN} GROUP BY run_id"
    ).fetchall()
    heads = ", ".join(str(place) for (place,) in places) or "NULL"
    is_new_trace = f"(run_id, trace_id) NOT IN (SELECT (run_id, trace_id) FROM {known} WHERE {IN_TRACE})"
    is_new_span = f"(trace_id, span_id) NOT IN (SELECT (trace_id, span_id) FROM {known})"
    connection.execute(
        f"""
        CREATE OR REPLACE TABLE {index} AS
        WITH added AS (
            SELECT run_id,
                   count(DISTINCT trace_id) FILTER ({IN_TRACE} AND {is_new_trace if known else "true"}) AS traces,
                   count(*) FILTER ({is_new_span if known else "true"}) AS spans,
                   min(start_ns) AS first_ns, max(coalesce(end_ns, start_ns)) AS last_ns
            FROM {rows} WHERE {IS_SPAN} GROUP BY run_id),
        totals AS (
            SELECT run_id, sum(traces)::BIGINT AS traces, sum(spans)::BIGINT AS spans,
                   min(first_ns) AS first_ns, max(last_ns) AS last_ns
            FROM (FROM added UNION ALL BY NAME SELECT run_id, traces, spans, first_ns, last_ns FROM {index})
            GROUP BY run_id),
        candidates AS (
            SELECT {ROW_COLUMNS}, false AS is_new FROM {index}
            UNION ALL SELECT * REPLACE (if({IN_TRACE}, '{{}}', attributes) AS attributes)
            FROM (SELECT {ROW_COLUMNS}, true FROM {rows} WHERE rowid IN ({heads})))
        SELECT {ROW_COLUMNS}, traces, spans, first_ns, last_ns FROM candidates JOIN totals USING (run_id)
        QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY {_HEAD_FIRST}, is_new DESC) = 1
        """
    )
