"""The database's tables and their version. docs/store.md describes them."""

from handoff_trace.spans.pieces import ADDRESS, MISSING, PIECE, PIECED, REFERENCE_START

# The columns of `stored_rows`. All but the last are fields of a journal line; `size` is that line's length in bytes.
ROW_TYPES = {
    "run_id": "VARCHAR",
    "trace_id": "VARCHAR",
    "span_id": "VARCHAR",
    "parent_id": "VARCHAR",
    "name": "VARCHAR",
    "kind": "VARCHAR",
    "otel_kind": "INTEGER",
    "start_ns": "UBIGINT",
    "end_ns": "UBIGINT",
    "status": "VARCHAR",
    "status_message": "VARCHAR",
    "attributes": "VARCHAR",
    "events": "VARCHAR",
    "links": "VARCHAR",
    "resource": "VARCHAR",
    "scope": "VARCHAR",
    "extra": "VARCHAR",
    "size": "BIGINT",
}
ROW_COLUMNS = ", ".join(ROW_TYPES)
ROW_DEFINITION = ", ".join(f"{name} {kind}" for name, kind in ROW_TYPES.items())
RUN_INDEX_DEFINITION = f"{ROW_DEFINITION}, traces BIGINT, spans BIGINT, first_ns UBIGINT, last_ns UBIGINT"

SPANS_VIEW = """
SELECT run_id, trace_id, span_id, parent_id, name, kind,
       make_timestamp((start_ns // 1000)::BIGINT) AS started_at,
       (end_ns::HUGEINT - start_ns) / 1e6 AS duration_ms,
       status, status_message, attributes::JSON AS attributes, events::JSON AS events, links::JSON AS links,
       resource::JSON AS resource, scope::JSON AS scope, otel_kind, start_ns, end_ns
FROM span_rows
"""

IS_SPAN = f"kind IS DISTINCT FROM '{PIECE}'"
IS_PIECED = f"""starts_with(extra, '{{"{PIECED}":')"""
# The bytes of a row once its references are resolved.
WHOLE_SIZE = f"size + if({IS_PIECED}, try_cast(extra[{len(PIECED) + 5}:-2] AS BIGINT), 0)"
STORED_SPANS_VIEW = f"FROM stored_rows WHERE {IS_SPAN}"

# A JSON attribute is a string within the column's JSON, so there its quotes are escaped.
_START, _MISSING = (text.replace('"', r"\"") for text in (REFERENCE_START, MISSING))
_REFERENCE_END = rf'^{ADDRESS}\\"\}}'
_KEYS = ", ".join(name for name in ROW_TYPES if name not in ("attributes", "events", "extra", "size"))
# The rows that have references, with their items in place of those. Each column is split at its references. Each part
# gives a row for each item, and the last of these has the text up to the next reference too. It is one pipeline, so
# that DuckDB pushes a query's conditions down to the rows, and joins no text for a query that reads none.
_JOINED = f"""
    SELECT run_id, trace_id, span_id, parent_id, name, kind, otel_kind, start_ns, end_ns, status, status_message,
           string_agg(text, '' ORDER BY part, number) FILTER (field = 1) AS attributes,
           string_agg(text, '' ORDER BY part, number) FILTER (field = 2) AS events,
           links, resource, scope, '{{}}' AS extra, size
    FROM (
        SELECT used.*, CASE WHEN sequence = '' THEN rest
                       ELSE concat(coalesce(item, '{_MISSING}'), if(number = last, rest, ',')) END AS text
        FROM (
            SELECT {_KEYS}, size, field, part, found.sequence, try_cast(found.last AS BIGINT) AS last,
                   unnest(coalesce(generate_series(try_cast(found.first AS BIGINT), last), [0])) AS number,
                   CASE WHEN part = 1 THEN rest WHEN found.sequence = '' THEN '{_START}' || rest
                   ELSE regexp_replace(rest, '{_REFERENCE_END}', '') END AS rest
            FROM (
                SELECT *, regexp_extract(rest, '{_REFERENCE_END}', ['sequence', 'first', 'last']) AS found FROM (
                    SELECT {_KEYS}, size, field, unnest(parts) AS rest, generate_subscripts(parts, 1) AS part FROM (
                        SELECT {_KEYS}, {WHOLE_SIZE} AS size, unnest([1, 2]) AS field,
                               unnest([string_split(attributes, '{_START}'), string_split(events, '{_START}')]) AS parts
                        FROM stored_rows WHERE {IS_PIECED})))) AS used
        LEFT JOIN (
            SELECT run_id, sequence, number, (item::VARCHAR)[2:-2] AS item FROM (
                SELECT run_id, trace_id AS sequence, unnest(items) AS item,
                       try_cast(span_id AS BIGINT) + generate_subscripts(items, 1) - 1 AS number
                FROM (SELECT *, json_extract(attributes, '$.items[*]') AS items
                      FROM stored_rows WHERE kind = '{PIECE}'))
        ) USING (run_id, sequence, number))
    GROUP BY {_KEYS}, size
"""
SPAN_ROWS_VIEW = f"SELECT {ROW_COLUMNS} FROM stored_rows WHERE {IS_SPAN} AND NOT {IS_PIECED} UNION ALL {_JOINED}"

# There is no primary key: its index would treble the file, and folding removes doubles with a join.
_FORMAT_1 = f"""
CREATE TABLE meta (key VARCHAR, value VARCHAR);
INSERT INTO meta VALUES ('format', '0'), ('folds', '0'), ('tail_rows', '0'), ('largest_span', '0');
CREATE TABLE span_rows (
    run_id VARCHAR NOT NULL, trace_id VARCHAR NOT NULL, span_id VARCHAR NOT NULL, parent_id VARCHAR,
    name VARCHAR, kind VARCHAR, otel_kind INTEGER, start_ns UBIGINT NOT NULL, end_ns UBIGINT,
    status VARCHAR, status_message VARCHAR USING COMPRESSION zstd,
    attributes VARCHAR USING COMPRESSION zstd, events VARCHAR USING COMPRESSION zstd, links VARCHAR,
    resource VARCHAR, scope VARCHAR, extra VARCHAR, size BIGINT
);
CREATE TABLE recordings (recording_id VARCHAR, run_id VARCHAR);
CREATE TABLE journal_offsets (segment VARCHAR, folded_bytes UBIGINT);
CREATE VIEW spans AS {SPANS_VIEW};
"""

# The rows stay as they are: those of format 1 are spans without references.
_FORMAT_2 = f"""
DROP VIEW IF EXISTS spans;
ALTER TABLE span_rows RENAME TO stored_rows;
CREATE VIEW span_rows AS {SPAN_ROWS_VIEW};
CREATE VIEW spans AS {SPANS_VIEW};
"""

# Migration N turns format N - 1 into format N, and format 0 is a database without our tables. To change the schema,
# append one, and add a store of the new format to the tests' fixtures. Never edit one that has been released.
MIGRATIONS = (_FORMAT_1, _FORMAT_2)
FORMAT = len(MIGRATIONS)
TABLES = frozenset({"meta", "span_rows", "stored_rows", "recordings", "journal_offsets", "run_index"})


def rows_table(format: int) -> str:
    """Format 1 differs only in this name, so it is read as it is until a fold migrates it."""
    return "span_rows" if format == 1 else "stored_rows"
