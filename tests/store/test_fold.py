import json

import duckdb
import pytest

from handoff_trace.spans.rows import to_lines
from handoff_trace.store import fold, locks, staging
from handoff_trace.store.journal import Journal
from handoff_trace.store.reader import Store
from tests.store.samples import in_database, names, noise, seen, segments, span, write

ROW_GROUPS = "SELECT count(DISTINCT row_group_id) FROM pragma_storage_info('stored_rows')"
GARBAGE = {
    "text": b"Traceback (most recent call last):\n",
    "half a line": to_lines([span(9)], "0")[:90] + b"\n",
    "not UTF-8": b"\xff\xfe\x80\n",
    "a long half line": to_lines([span(9, text="x" * 2**21)], "0")[:-9] + b"\n",
    "zeros": b"\0" * 4096 + b"\n",
    "other JSON": b'[1, 2]\n{"name": "no ids"}\nnull\n',
    "a lone surrogate": to_lines([span(9)], "0").replace(b"payload", b"\\ud800"),
    "a time that is no number": json.dumps(json.loads(to_lines([span(9)], "0")) | {"start_ns": "x"}).encode() + b"\n",
    "attributes that are no map": json.dumps(json.loads(to_lines([span(9)], "0")) | {"attributes": 3}).encode() + b"\n",
}


def test_folding_moves_spans_into_the_database_and_deletes_finished_journals(store):
    write(store, [span(0), span(1)], fold=True)
    assert in_database(store) == names(range(2))
    assert list((store.folder / "journal").iterdir()) == []


def test_a_live_journal_is_folded_as_far_as_it_goes_and_stays(store):
    journal = Journal(store.folder)
    for number in range(3):
        journal.append([span(number)])
        assert store.fold()
        assert in_database(store) == seen(store) == names(range(number + 1))
    assert len(segments(store)) == 1
    journal.close()


@pytest.mark.parametrize("folds", [(), (0,), (1,), (0, 1, 2, 3)])
def test_a_span_is_stored_once_and_as_it_ended_whenever_folds_come(store, folds):
    versions = [span(0, end_ns=None, text="started"), span(0, text="ended"), span(0, end_ns=None), span(0, text="late")]
    for place, version in enumerate(versions):
        write(store, [version], fold=place in folds)
        assert list(store.traces("r")) == [[versions[min(place, 1)]]]
    assert store.fold()
    assert in_database(store, "SELECT attributes->>'handoff.output' FROM spans") == ["ended"]


def test_a_start_in_an_older_row_group_gives_way_to_its_end(store, monkeypatch):
    monkeypatch.setattr(fold, "_TAIL_BYTES", 0)
    write(store, [span(0, end_ns=None), span(1)], fold=True)
    write(store, [span(0)], fold=True)
    assert in_database(store, "SELECT end_ns FROM spans ORDER BY 1") == [span(0).end_ns, span(1).end_ns]


def test_a_journal_that_outlives_its_fold_adds_nothing(store):
    segment = write(store, [span(0)])
    lines = segment.read_bytes()
    assert store.fold()
    write(store, [span(1)], fold=True)
    segment.write_bytes(lines)
    assert seen(store) == names(range(2))
    assert store.fold()
    assert in_database(store) == names(range(2))


def test_batches_are_bounded_by_bytes(store, monkeypatch):
    monkeypatch.setattr(fold, "BATCH_BYTES", 50_000)
    monkeypatch.setattr(fold, "_TAIL_BYTES", 0)
    monkeypatch.setattr(staging, "_READ_BYTES", 1)
    write(store, [span(number, text=noise(30_000)) for number in range(10)], fold=True)
    assert in_database(store) == names(range(10))
    assert in_database(store, ROW_GROUPS) == [5]


def test_many_small_folds_leave_a_small_file(store):
    sizes = []
    for number in range(15):
        write(store, [span(number, run=f"r{number}")], fold=True)
        sizes.append((store.folder / "traces.duckdb").stat().st_size)
    assert in_database(store) == names(range(15))
    assert in_database(store, ROW_GROUPS) == [1]
    assert max(sizes) == max(sizes[:3]) < 300_000


@pytest.mark.parametrize("garbage", GARBAGE.values(), ids=GARBAGE)
def test_garbage_is_set_aside_and_said_once_and_blocks_nothing(store, garbage):
    segment = write(store, [span(0)])
    segment.write_bytes(segment.read_bytes() + garbage + to_lines([span(1)], "0"))
    assert seen(store) == names(range(2))
    assert store.fold()
    assert in_database(store) == names(range(2))
    (notice,) = store.notices()
    (kept,) = (store.folder / "set-aside").iterdir()
    assert str(kept) in notice
    assert kept.read_bytes() == garbage
    assert store.notices() == Store(store.folder).notices() == []


def test_garbage_without_a_newline_does_not_take_the_next_span(store):
    segment = write(store, [span(0)])
    segment.write_bytes(segment.read_bytes() + b"\0" * 100 + to_lines([span(1)], "0"))
    assert store.fold()
    assert in_database(store) == names(range(2))


def test_a_torn_last_line_is_awaited_while_its_writer_lives_and_set_aside_after(store):
    journal = Journal(store.folder)
    journal.append([span(0)])
    line = to_lines([span(1)], journal.recording_id)
    with segments(store)[0].open("ab", buffering=0) as file:
        file.write(line[:50])
        assert store.fold()
        assert (seen(store), store.notices()) == (["step-0"], [])
        file.write(line[50:] + line[:50])
    assert (seen(store), store.notices()) == (names(range(2)), [])
    journal.close()
    assert store.fold()
    assert "1 line that is torn" in store.notices()[0]
    assert (in_database(store), segments(store)) == (names(range(2)), [])


def test_a_last_line_that_lacks_only_its_newline_is_a_span(store):
    segment = write(store, [span(0)])
    segment.write_bytes(segment.read_bytes().rstrip())
    assert store.fold()
    assert (in_database(store), store.notices()) == (["step-0"], [])


def test_a_fold_that_gets_no_turn_says_nothing_and_loses_nothing(store):
    write(store, [span(0)])
    with locks.turn(store.folder, write=False, wait=0):
        assert not store.fold()
    assert (seen(store), store.notices()) == (["step-0"], [])


def test_a_database_that_a_shell_made_first_becomes_the_store_and_keeps_its_tables(store):
    write(store, [span(0)])
    with duckdb.connect(store.folder / "traces.duckdb") as connection:
        connection.execute("CREATE TABLE notes AS SELECT 'mine' AS note")
    assert seen(store) == ["step-0"]
    assert store.fold()
    assert in_database(store) == seen(store) == ["step-0"]
    assert in_database(store, "FROM notes") == ["mine"]
