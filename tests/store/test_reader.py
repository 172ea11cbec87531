import random
import shutil

import duckdb
import pytest

import handoff_trace as ht
from handoff_trace.errors import InputError
from handoff_trace.store import pending, traces
from handoff_trace.store.journal import Journal
from tests.store.samples import START, in_database, names, noise, seen, span, write


def test_folded_and_unfolded_spans_are_counted_as_one(store):
    write(store, [span(0, trace=0), span(1, trace=1, end_ns=None)], fold=True)
    write(store, [span(1, trace=1), span(2, trace=1), span(3, "other")])
    assert [(run.id, run.traces, run.spans) for run in store.runs()] == [("r", 2, 3), ("other", 1, 1)]
    assert store.trace("r", span(1).trace_id) == [span(1, trace=1), span(2, trace=1)]


@pytest.mark.parametrize("seed", range(3))
def test_the_counts_of_runs_are_right_however_spans_arrive(store, seed):
    chance = random.Random(seed)
    for _ in range(6):
        numbers = chance.choices(range(40), k=12)
        spans = [
            span(n, f"r{n % 3}", trace=n % 9, **({"end_ns": None} if chance.random() < 0.4 else {})) for n in numbers
        ]
        write(store, spans, fold=chance.random() < 0.5)
        with store.connect() as connection:
            counted = connection.execute(
                "SELECT run_id, count(DISTINCT trace_id), count(*), min(start_ns), max(coalesce(end_ns, start_ns)),"
                " list(end_ns ORDER BY start_ns)[1] FROM spans GROUP BY run_id ORDER BY 4"
            ).fetchall()
        assert [(r.id, r.traces, r.spans, r.start_ns, r.last_ns, r.head.end_ns) for r in store.runs()] == counted


def test_the_list_of_runs_follows_rows_that_were_deleted_by_hand(store):
    write(store, [span(0, "a"), span(1, "b"), span(2, "b")], fold=True)
    with duckdb.connect(store.folder / "traces.duckdb") as connection:
        connection.execute("DELETE FROM stored_rows WHERE name <> 'step-2'")
    assert [(run.id, run.spans, run.name) for run in store.runs()] == [("b", 1, "step-2")]
    write(store, [span(3, "b")], fold=True)
    assert in_database(store, "SELECT spans FROM run_index") == [2]


def test_runs_are_selected_by_id_name_prefix_or_latest_recording(store):
    write(store, [span(0, "abc1", name="twice"), span(1, "abc2", name="twice")], fold=True)
    write(store, [span(2, "def3"), span(3, "def4")])

    def ids(*words):
        return [run.id for run in store.select(words)]

    assert ids() == ["def3", "def4"]
    assert ids("abc1", "twice", "abc2") == ["abc1", "abc2"]
    with pytest.raises(InputError, match=r"starts several run ids \(abc1, abc2\)"):
        ids("abc")
    for word in ("xyz", ""):
        with pytest.raises(InputError, match="No run has the id or name"):
            ids(word)


def test_a_live_run_shows_the_innermost_step_that_it_is_in(store):
    with ht.run("live"):
        with ht.task("one"), ht.step("done"):
            pass
        with ht.task("two"), ht.step("outer"), ht.step("inner"):
            (run,) = store.runs()
            assert (run.live, run.open_step, run.open_task) == (True, "inner", "two")
    assert store.runs()[0].open_step is None


def test_a_poll_reads_only_the_journal_bytes_that_are_new(store, monkeypatch):
    read, real = [], pending.read_lines
    monkeypatch.setattr(
        pending, "read_lines", lambda each, offset: read.append(each.size - offset) or real(each, offset)
    )
    journal = Journal(store.folder)
    journal.append([span(number) for number in range(100)])
    assert store.runs()[0].spans == 100
    revision = store.revision()
    assert store.runs()[0].spans == 100
    assert store.revision() == revision
    journal.append([span(100)])
    assert store.revision() != revision
    assert store.runs()[0].spans == 101
    journal.close()
    assert len(read) == 2
    assert read[1] < read[0] / 50


def test_a_reader_forgets_a_store_that_was_deleted(store):
    write(store, [span(0)])
    assert store.runs()
    shutil.rmtree(store.folder)
    assert store.runs() == []


def test_traces_come_oldest_first_in_batches_bounded_by_count_and_bytes(store, monkeypatch):
    monkeypatch.setattr(traces, "PAGE_SPANS", 50)
    monkeypatch.setattr(traces, "BATCH_BYTES", 10_000)
    write(store, [span(number, text="x" * 2800) for number in reversed(range(30))], fold=True)
    pages = [page.entries() for page in store.index("r")]
    assert [len(page) for page in pages] == [10, 10, 10]
    assert [len(batch) for batch in traces.batches(pages[0])] == [3, 3, 3, 1]
    assert seen(store) == names(range(30))


def test_a_very_large_run_comes_in_order_of_arrival(store, monkeypatch):
    monkeypatch.setattr(traces, "SORTED_BYTES", 0)
    monkeypatch.setattr(traces, "_LARGE_RUN", 0)
    write(store, [span(2), span(0)], fold=True)
    write(store, [span(1)])
    assert seen(store) == names([2, 0, 1])


def test_the_database_is_free_while_traces_are_being_worked_on(store):
    write(store, [span(0), span(1)])
    for _ in store.traces("r"):
        assert store.fold()


def test_ids_and_names_are_never_read_as_sql(store):
    odd = span(0, "r'); DROP TABLE spans; --", trace_id="a b'\"", name="'")
    write(store, [odd])
    assert list(store.traces(store.select(["'"])[0].id)) == [[odd]]
    assert store.trace(odd.run_id, odd.trace_id) == [odd]


def test_a_run_of_other_peoples_spans_is_named_by_its_earliest_root(store):
    child = span(0, trace=0, parent_id=span(1).span_id, attributes={}, start=START - 10**6)
    write(store, [child, span(1, trace=0, attributes={}), span(2, attributes={})])
    assert store.runs()[0].name == "step-1"


@pytest.mark.parametrize("megabytes", [20, 64])
def test_a_huge_payload_comes_back_whole(store, megabytes):
    spans = [span(0), span(1, text=noise(2**20) * megabytes), span(2)]
    write(store, spans)
    is_whole = [each for trace in store.traces("r") for each in trace] == spans
    assert is_whole
    assert store.fold()
    is_whole = [each for trace in store.traces("r") for each in trace] == spans
    assert is_whole


def test_a_state_that_grows_over_500_turns_comes_back_whole_and_takes_little_room(store):
    history = noise(500 * 400)
    spans = [span(turn, trace=0, text=history[: turn * 400]) for turn in range(500)]
    write(store, spans, fold=True)
    is_whole = list(store.traces("r")) == [spans]
    assert is_whole
    assert (store.folder / "traces.duckdb").stat().st_size < 0.05 * 500 * len(history) / 2
