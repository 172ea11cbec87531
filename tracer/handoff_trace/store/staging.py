"""Loading journal lines into a table, for folding and for reading alike."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass

from handoff_trace.spans.json_text import encodable
from handoff_trace.store import run_index, schema
from handoff_trace.store.database import Connection, literal, make_room
from handoff_trace.store.journal import Segment

_READ_BYTES = 2 * 2**20
# Planning a statement takes milliseconds, so lines are gathered. DuckDB copies its parameters several times, so it gets
# them in slices, and uses the same memory again for each.
_GATHERED_BYTES, _SLICE_BYTES = 8 * 2**20, 2**19
# DuckDB takes forty times a line's size to parse it, so Python parses those longer than this.
_LONG_LINE = 2**20
_LINE_START = b'{"recording_id":'

# What a line may leave out. The fields that begin with a bracket hold JSON.
_DEFAULTS = {"name": "", "otel_kind": "1", "status": "unset", "status_message": ""} | {
    **dict.fromkeys(("attributes", "resource", "scope", "extra"), "{}"),
    **dict.fromkeys(("events", "links"), "[]"),
}
_JSON = {name: default[0] for name, default in _DEFAULTS.items() if default in ("{}", "[]")}
_FIELDS = {name: "JSON" if name in _JSON else kind for name, kind in schema.ROW_TYPES.items() if name != "size"}
_VALUES = {
    name: f"coalesce(f.{name}::{kind}, {literal(_DEFAULTS[name])})" if name in _DEFAULTS else f"f.{name}"
    for name, kind in schema.ROW_TYPES.items()
} | {"size": "strlen(line)", "recording_id": "f.recording_id"}
_IS_SPAN = " AND ".join(
    [f"f.{name} IS NOT NULL" for name in ("recording_id", "run_id", "trace_id", "span_id", "start_ns")]
    + [f"coalesce(starts_with(f.{name}, '{bracket}'), true)" for name, bracket in _JSON.items()]
)
_STRUCTURE = literal(json.dumps({"recording_id": "VARCHAR", **_FIELDS}))
STAGE_DEFINITION = f"{schema.ROW_DEFINITION}, recording_id VARCHAR, bad_line BLOB, batch BIGINT"


@dataclass(frozen=True, slots=True)
class LinesRead:
    """Some lines of a segment, and where they end in it."""

    end: int
    lines: list[bytes]


def folded_offsets(connection: Connection) -> dict[str, int]:
    return dict(connection.execute("SELECT segment, folded_bytes FROM store.journal_offsets").fetchall())


def read_lines(segment: Segment, offset: int) -> Iterator[LinesRead]:
    """The lines from the offset on. A last one without its newline is left while its writer may still finish it."""
    with segment.path.open("rb", buffering=2**18) as file:
        file.seek(offset)
        while offset < segment.size and (lines := file.readlines(_READ_BYTES)):
            # An unfinished line can be in the middle, if its writer finished it while it was being read.
            torn = next((place for place, line in enumerate(lines) if not line.endswith(b"\n")), None)
            if unfinished := torn is not None and not segment.sealed:
                del lines[torn:]
            if lines:
                yield LinesRead(offset := offset + sum(map(len, lines)), lines)
            if unfinished:
                return


class Stage:
    """Adds lines to a table of STAGE_DEFINITION, a batch at a time. The rows of earlier batches may stay in it."""

    def __init__(self, connection: Connection, table: str, largest_span: int) -> None:
        self._connection, self.table, self.largest_span = connection, table, largest_span
        # The number of the batch in hand, and its bytes.
        self.batch = self.size = 0
        # The lines that are no spans, by their source.
        self.bad: dict[str, list[bytes]] = {}
        self._waiting: list[tuple[str, list[bytes]]] = []
        self._waiting_size = 0

    @property
    def rows(self) -> str:
        """A subquery with the batch in hand."""
        return f"(SELECT rowid, * FROM {self.table} WHERE batch = {self.batch})"

    def start_batch(self) -> None:
        self.batch, self.size = self.batch + 1, 0

    def add(self, lines: list[bytes], source: str) -> None:
        """Finish with `flush`."""
        size = sum(map(len, lines))
        self.size += size
        self._waiting_size += size
        self._waiting.append((source, lines))
        if self._waiting_size >= _GATHERED_BYTES:
            self.flush()

    def flush(self) -> None:
        """Stage the lines that are spans, and put the others in `bad`."""
        waiting, self._waiting, self._waiting_size = self._waiting, [], 0
        lines = [line for _, of_source in waiting for line in of_source]
        if (longest := max(map(len, lines), default=0)) > self.largest_span:
            self.largest_span = longest
            if longest > _LONG_LINE:
                make_room(self._connection, longest)
        if bad := dict.fromkeys(self._insert(lines)):
            for source, of_source in waiting:
                if found := [line for line in of_source if line in bad]:
                    self.bad.setdefault(source, []).extend(found)
        # Garbage without a newline, such as the zeros that a power cut leaves, must not take the next span with it.
        self._insert([line[start:] for line in bad if (start := line.rfind(_LINE_START)) > 0])

    def admit(self, stored: str, *, recordings: str, index: str) -> int | None:
        """Keep the copy of each span that ends last, unless `stored` has one that ends as late.

        The tables of recordings and of runs are brought up to date. A double still counts for its recording.
        If `stored` has any of the batch's traces, returns when the first of those began, for `supersede`.
        """
        self._connection.execute(
            f"""
            CREATE OR REPLACE TABLE {recordings} AS
            FROM {recordings} UNION SELECT recording_id, run_id FROM {self.rows};
            DELETE FROM {self.table} WHERE batch = {self.batch} AND rowid NOT IN (
                SELECT coalesce(arg_max(rowid, (end_ns, -rowid)) FILTER (end_ns IS NOT NULL), max(rowid))
                FROM {self.rows} GROUP BY trace_id, span_id)
            """
        )
        # Only two columns are read for every stored span. The rest are read from the first match on.
        same_traces = f"FROM {stored} WHERE trace_id IN (SELECT trace_id FROM {self.rows})"
        ((first,),) = self._connection.execute(f"SELECT min(start_ns) {same_traces}").fetchall()
        if first is not None:
            self._connection.execute(
                f"""
                CREATE OR REPLACE TEMP TABLE known AS SELECT run_id, trace_id, span_id, kind, end_ns
                {same_traces} AND start_ns >= {first};
                DELETE FROM {self.table} AS new USING known
                WHERE batch = {self.batch} AND known.trace_id = new.trace_id AND known.span_id = new.span_id
                  AND known.end_ns >= coalesce(new.end_ns, 0)
                """
            )
        run_index.add(self._connection, index, self.rows, None if first is None else "known")
        return None if first is None else int(first)

    def supersede(self, table: str, first_ns: int) -> None:
        """Delete the table's earlier rows that showed the batch's spans as started or shorter.

        None started before `first_ns`, which spares DuckDB from reading the ids of older row groups.
        """
        self._connection.execute(
            f"DELETE FROM {table} AS old USING {self.rows} AS new"
            f" WHERE old.start_ns >= {first_ns} AND old.trace_id = new.trace_id AND old.span_id = new.span_id"
            + (" AND old.batch < new.batch" if table == self.table else "")
        )

    def _insert(self, lines: list[bytes]) -> list[bytes]:
        bad = []
        for is_long, group in itertools.groupby(lines, lambda line: len(line) > _LONG_LINE):
            alike = list(group)
            if is_long:
                bad += [line for line in alike if not self._insert_long(line)]
            else:
                bad += self._insert_parsed(alike, {})
        return [line for line in bad if not line.isspace()]

    def _insert_long(self, line: bytes) -> bool:
        try:
            fields = json.loads(line.decode())
            given: dict[str, object] = {"size": len(line)}
            for name, bracket in _JSON.items():
                if isinstance(fields.get(name), dict if bracket == "{" else list):
                    given[name] = encodable(json.dumps(fields.pop(name), ensure_ascii=False, separators=(",", ":")))
        except (ValueError, AttributeError, RecursionError):
            return False
        return not self._insert_parsed([json.dumps(fields).encode()], given)

    def _insert_parsed(self, lines: list[bytes], given: dict[str, object]) -> list[bytes]:
        """Returns the lines that are no spans. The `given` columns are not taken from the lines."""
        values = ", ".join(f"${name}" if name in given else value for name, value in _VALUES.items())
        ends = itertools.accumulate(map(len, lines))
        slices = itertools.groupby(lines, lambda _: next(ends) // _SLICE_BYTES)
        # DuckDB takes in bytes three times as fast as text.
        # Bad lines are deleted afterwards: in a WHERE clause here, DuckDB would parse each line once per condition.
        self._connection.executemany(
            f"""
            INSERT INTO {self.table} SELECT {values}, if({_IS_SPAN}, NULL, raw), {self.batch} FROM (
                SELECT try(json_transform(line, {_STRUCTURE})) AS f, line, raw
                FROM (SELECT try(decode(raw)) AS line, raw FROM (SELECT unnest($lines::BLOB[]) AS raw)))
            """,
            [{"lines": list(some), **given} for _, some in slices],
        )
        theirs = f"FROM {self.table} WHERE bad_line IS NOT NULL"
        if bad := self._connection.execute(f"SELECT bad_line {theirs}").fetchall():
            self._connection.execute(f"DELETE {theirs}")
        return [line for (line,) in bad]
