"""The spans that are not folded yet, kept in a reader's memory so that each poll reads only what is new."""

from pathlib import Path

from handoff_trace.store import run_index, schema
from handoff_trace.store.database import BATCH_BYTES, Connection, make_room
from handoff_trace.store.fold import unreadable_journal
from handoff_trace.store.journal import Segment
from handoff_trace.store.notices import lines_are
from handoff_trace.store.recalling import Recalled
from handoff_trace.store.staging import STAGE_DEFINITION, Stage, folded_offsets, read_lines

# `place` is the order of arrival.
_FOLDED = "SELECT *, rowid AS place FROM {table}"
_FOLDED_AND_PENDING = f"""
FROM ({_FOLDED}) ANTI JOIN internal.pending USING (trace_id, span_id)
UNION ALL SELECT {schema.ROW_COLUMNS}, rowid + {2**60} FROM internal.pending
"""


class Pending:
    """Keeps the views `stored_rows`, `stored_spans`, `span_rows`, `spans` and `recordings` current.

    It is good until the database changes.
    """

    def __init__(self, connection: Connection, folder: Path, meta: dict[str, int]) -> None:
        self._table, largest_span = f"store.{schema.rows_table(meta['format'])}", meta["largest_span"]
        self._connection, self._stage = connection, Stage(connection, "internal.pending", largest_span)
        self._offsets = folded_offsets(connection)
        self._is_empty = True
        self._recalled = Recalled(folder)
        self._lists: dict[str, int] = {}
        self._sources: set[str] = set()
        # By topic.
        self.notices: dict[str, str] = {}
        # Whether a journal could not be read.
        self.partial = False
        connection.execute(
            f"""
            CREATE SCHEMA IF NOT EXISTS internal;
            CREATE OR REPLACE TABLE internal.pending ({STAGE_DEFINITION});
            CREATE OR REPLACE TABLE internal.recordings AS FROM store.recordings LIMIT 0;
            CREATE OR REPLACE VIEW recordings AS FROM store.recordings UNION FROM internal.recordings
            """
        )
        make_room(connection, largest_span)
        if run_index.is_current(connection, self._table):
            connection.execute("CREATE OR REPLACE TABLE internal.run_index AS FROM store.run_index")
        else:
            run_index.rebuild(connection, "internal.run_index", self._table)
        self._define(_FOLDED)
        connection.execute(
            f"CREATE OR REPLACE VIEW stored_spans AS {schema.STORED_SPANS_VIEW};"
            f"CREATE OR REPLACE VIEW span_rows AS {schema.SPAN_ROWS_VIEW};"
            f"CREATE OR REPLACE VIEW spans AS {schema.SPANS_VIEW}"
        )

    def rests_on(self, segments: list[Segment]) -> bool:
        """False once a journal that was read has been deleted by hand."""
        return self._sources <= {segment.path.name for segment in segments}

    def catch_up(self, segments: list[Segment]) -> None:
        make_room(self._connection, self._stage.largest_span)
        self.partial = False
        if not (grown := [s for s in segments if s.size > self._offsets.get(s.path.name, 0)]):
            return
        for segment in grown:
            try:
                self._read(segment)
            except OSError:
                self.notices[unreadable_journal(segment)] = unreadable_journal(segment)
                self.partial = True
        self._keep()
        if (lists := self._recalled.read()) != self._lists:
            # What is folded already is masked by the next fold.
            self._recalled.search(self._connection, "internal.pending", "recordings", skip=self._lists)
            self._recalled.mask(self._connection, "internal.pending", "recordings")
            self._recalled.mask(self._connection, "internal.run_index", "recordings")
            self._lists = lists
        for segment in grown:
            if bad := self._stage.bad.pop(segment.path.name, None):
                self.notices[segment.path.name] = (
                    f"{segment.path} holds {lines_are(len(bad))} torn or unreadable, as a killed process can leave. "
                    "The rest is read."
                )

    def _read(self, segment: Segment) -> None:
        name = segment.path.name
        self._sources.add(name)
        for read in read_lines(segment, self._offsets.get(name, 0)):
            self._stage.add(read.lines, name)
            self._offsets[name] = read.end
            if self._stage.size >= BATCH_BYTES:
                self._keep()

    def _keep(self) -> None:
        if not (stage := self._stage).size:
            return
        stage.flush()
        self._recalled.search(self._connection, stage.rows, stage.rows)
        self._recalled.mask(self._connection, stage.table, stage.rows, among=stage.rows)
        earlier = f"SELECT {schema.ROW_COLUMNS} FROM {stage.table} WHERE batch < {stage.batch}"
        stored = f"(FROM {self._table} UNION ALL {earlier})"
        known_from = stage.admit(stored, recordings="internal.recordings", index="internal.run_index")
        if known_from is not None:
            stage.supersede(stage.table, known_from)
        stage.start_batch()
        if self._is_empty:
            self._is_empty = False
            self._define(_FOLDED_AND_PENDING)

    def _define(self, rows: str) -> None:
        self._connection.execute(
            f"CREATE OR REPLACE VIEW internal.placed_rows AS {rows.format(table=self._table)};"
            f"CREATE OR REPLACE VIEW stored_rows AS SELECT {schema.ROW_COLUMNS} FROM internal.placed_rows"
        )
