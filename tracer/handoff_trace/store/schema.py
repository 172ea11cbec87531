"""The database's tables and their version. docs/store.md describes them."""

FORMAT = 1

# The fields of a journal line.
LINE_TYPES = {
    "recording_id": "VARCHAR",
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
    "attributes": "JSON",
    "events": "JSON",
    "links": "JSON",
    "resource": "JSON",
    "scope": "JSON",
    "extra": "JSON",
}
ROW_COLUMNS = ", ".join(name for name in LINE_TYPES if name != "recording_id")

# There is no primary key: its index would treble the file, and folding removes doubles with an anti-join.
TABLES = f"""
CREATE TABLE meta (key VARCHAR, value VARCHAR);
INSERT INTO meta VALUES ('format', '{FORMAT}');
CREATE TABLE span_rows (
    run_id VARCHAR NOT NULL, trace_id VARCHAR NOT NULL, span_id VARCHAR NOT NULL, parent_id VARCHAR,
    name VARCHAR, kind VARCHAR, otel_kind INTEGER, start_ns UBIGINT NOT NULL, end_ns UBIGINT,
    status VARCHAR, status_message VARCHAR,
    attributes VARCHAR USING COMPRESSION zstd, events VARCHAR USING COMPRESSION zstd, links VARCHAR,
    resource VARCHAR, scope VARCHAR, extra VARCHAR
);
CREATE TABLE recordings (recording_id VARCHAR, run_id VARCHAR);
CREATE TABLE journal_offsets (segment VARCHAR, folded_bytes UBIGINT);
"""

SPANS_VIEW = """
SELECT run_id, trace_id, span_id, parent_id, name, kind,
       make_timestamp((start_ns // 1000)::BIGINT) AS started_at,
       (end_ns::HUGEINT - start_ns) / 1e6 AS duration_ms,
       status, status_message, attributes::JSON AS attributes, events::JSON AS events, links::JSON AS links,
       resource::JSON AS resource, scope::JSON AS scope, otel_kind, start_ns, end_ns
FROM span_rows
"""
