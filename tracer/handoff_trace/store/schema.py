"""The database's tables and their version. docs/store.md describes them."""

# The columns of `span_rows`. All but the last are fields of a journal line; `size` is that line's length in bytes.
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

# Migration N turns format N - 1 into format N, and format 0 is a database without our tables. To change the schema,
# append one, and add a store of the new format to the tests' fixtures. Never edit one that has been released.
MIGRATIONS = (_FORMAT_1,)
FORMAT = len(MIGRATIONS)
TABLES = frozenset({"meta", "span_rows", "recordings", "journal_offsets", "run_index"})
