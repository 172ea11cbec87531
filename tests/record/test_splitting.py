"""What later prompts and states repeat is stored once, and read back whole."""

import hashlib
import json
import random
import shutil

import pytest

import handoff_trace as ht
from handoff_trace.record import scope, splitting
from handoff_trace.record.following import Follower
from handoff_trace.record.recorder import Recorder
from handoff_trace.record.snapshot import json_text
from handoff_trace.spans import keys
from handoff_trace.spans.payload import is_unknown, read_payload
from handoff_trace.store import journal, query
from handoff_trace.store.removal import remove_runs
from handoff_trace.store.search import search
from handoff_trace.store.whole import whole_rows
from tests.record.reading import given, journal_text, spans
from tests.store.samples import in_database, noise, segments


def message(number, size=1000):
    return {"role": "user", "content": f'{number} "é\\\n🙂 ' + noise(size, number)}


def record(values, store=None):
    with ht.run("r", store=store) as run, ht.task("t"):
        for value in values:
            with ht.step("s", input=value):
                pass
    return run.id


def steps(store, run_id):
    return [span for trace in store.traces(run_id) for span in trace if span.name == "s"]


def turns(count):
    history = [message(number) for number in range(count)]
    return [{"messages": history[: length + 1]} for length in range(count)]


HISTORY = [message(number) for number in range(100)]
SHAPES = {
    "a list that grows": lambda n: HISTORY[:n],
    "equal objects, not the same": lambda n: json.loads(json.dumps({"messages": HISTORY[:n]})),
    "a window that slides": lambda n: {"messages": [HISTORY[0], *HISTORY[max(n - 40, 1) : n]]},
    "a last item that changes": lambda n: [*HISTORY[:n], f"{n} turns are left"],
    "a dict that grows": lambda n: {"files": {str(k): HISTORY[k]["content"] for k in range(n)}},
    "one long text beside a counter": lambda n: {"turn": n, "document": noise(100_000)},
    "a list within a list": lambda n: {"args": [[each["content"] for each in HISTORY[:n]]]},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_journal_grows_with_the_conversation_and_not_its_square(store, shape):
    values = [SHAPES[shape](length) for length in range(1, 101)]
    run_id = record(values)
    assert len(journal_text(store)) < len(json.dumps(values)) / 4
    assert journal_text(store).count(HISTORY[30]["content"][-40:]) <= 2
    assert [given(span) for span in steps(store, run_id)] == values


def random_values(rng):
    pool = [*HISTORY[:12], 1, True, 1.0, None, "", noise(700), [1.5] * 300, {"$omitted": "piece of cake"}, "\0\u2028"]
    items = []
    for _ in range(25):
        place = rng.randint(0, len(items))
        items[place : place + rng.choice([0, 0, 1, 4])] = rng.choices(pool, k=rng.randint(0, 6))
        yield rng.choice([list(items), {"a": {"b": list(items)}, "c": items[::-1], "d": rng.choice(pool)}])


@pytest.mark.parametrize("seed", range(4))
def test_every_reader_gives_the_text_that_was_recorded(store, seed):
    values = list(random_values(random.Random(seed)))
    run_id, texts = record(values), list(map(json_text, values))
    assert "$pieced" in journal_text(store)
    for _ in ("in the journal", "folded"):
        assert [span.attributes[keys.INPUT] for span in steps(store, run_id)] == texts
        assert [json_text(given(span)) for span in steps(store, run_id)] == texts
        assert [span.attributes[keys.INPUT] for span in spans(store, "step")] == texts
        store.fold()
    sql = "SELECT attributes->>'handoff.input' FROM spans WHERE name = 's' ORDER BY start_ns"
    assert in_database(store, sql) == texts


def test_what_is_repeated_is_read_back_as_the_same_objects_across_traces(store):
    with ht.run("r") as run:
        for number, value in enumerate(turns(30)):
            with ht.task(str(number)), ht.step("s", input=value):
                pass
    *_, earlier, later = (
        given(store.trace(run.id, trace[0].trace_id)[1])["messages"] for trace in list(store.traces(run.id))
    )
    assert (len(earlier), len(later)) == (29, 30)
    assert all(a is b for a, b in zip(earlier, later, strict=False))


def test_a_long_list_that_is_new_takes_several_rows_and_reads_back_whole(store):
    history = [message(turn) for turn in range(900)]
    (span,) = steps(store, record([history]))
    assert read_payload(span.attributes, keys.INPUT) == history
    sizes = store.read(lambda connection: connection.execute("SELECT size FROM stored_rows").fetchall())
    assert max(sizes) < (2**19,)


def test_events_are_stored_in_pieces_too(store):
    with ht.run("r") as run, ht.step("s"):
        for value in turns(40):
            scope.current().add_event(keys.WRITE_EVENT, scope.payload_attributes(keys.PRODUCED, value))
    assert journal_text(store).count(HISTORY[20]["content"][-40:]) == 1
    for span in (steps(store, run.id)[0], spans(store, "step")[0]):
        assert [read_payload(event.attributes, keys.PRODUCED) for event in span.events] == turns(40)


def test_listeners_get_whole_payloads_from_this_process_and_from_others(store):
    own, followed = [], []
    with ht.run("r"):
        recorder = scope.current().recording.recorder
        ht.step("before")(len)(turns(20)[-1])
        recorder.listeners.append(own.append)
        parent = Recorder(store.folder, recorder.journal.recording_id)
        parent.listeners.append(followed.append)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("os.getpid", lambda: 0)
            Follower(parent)
        for value in turns(20):
            with ht.step("s", input=value):
                pass
    parent.seal()
    for heard in (own, followed):
        assert [json.loads(span.attributes[keys.INPUT]) for span in heard if span.name == "s"] == turns(20)
        assert not any(span.extra for span in heard)


def test_search_finds_a_text_in_each_span_that_repeats_it(store):
    run_id = record(turns(30))
    assert len(search(store, run_id, HISTORY[25]["content"][:30], 100)) == 5
    assert search(store, run_id, "omitted", 100) == []


def test_a_secret_in_a_piece_is_masked_and_counted_in_each_span(store):
    secret = "q7" + noise(30, 999).replace("/", "").replace("+", "")
    lines = [each["content"] for each in HISTORY[:20]]
    values = [
        [*HISTORY[:20], {"content": f"password={secret}"}],
        [*HISTORY[:20], {"content": f"password={secret}"}, HISTORY[21]],
        [*lines, "--password"],
        [*lines, "--password", "hunter-2x"],
        {"private_key": noise(9000, 777)},
    ]
    run_id = record(values)
    assert not any(
        text in journal_text(store) for text in (secret, "hunter-2x", noise(40, 777), noise(9000, 777)[-40:])
    )
    assert [span.attributes.get(keys.MASKED) for span in steps(store, run_id)] == [1, 1, None, 1, 1]


def test_new_secrets_are_masked_in_a_piece_that_repeats_a_masked_text(store):
    result = f"password=hunter-1x, or else hunter-2x {noise(9000, 5)}"
    later = [*HISTORY[:20], {"content": result, "client_secret": "hunter-2x"}, "--password", "hunter-3x"]
    first, second = steps(store, record([result, later]))
    stored = given(second)
    assert "hunter" not in json_text(stored)
    assert (stored[:20], len(json_text(stored))) == (HISTORY[:20], len(json_text(later)))
    assert stored[20]["content"][:18] == given(first)[:18]
    assert second.attributes[keys.MASKED] == 4


def test_deleting_one_run_leaves_the_pieces_of_another(store):
    first, second = record(turns(20)), record(turns(20))
    remove_runs(store.folder, [first])
    assert in_database(store, "SELECT DISTINCT run_id FROM stored_rows") == [second]
    assert [given(span) for span in steps(store, second)] == turns(20)


@pytest.mark.parametrize("event", ["the store is deleted", "a write fails", "the memory of pieces fills"])
def test_no_span_refers_to_a_piece_that_is_lost(store, monkeypatch, event):
    monkeypatch.setattr(journal, "CHECK_SECONDS", 0)
    with ht.run("r") as run:
        ht.step("before")(len)(turns(20)[-1])
        if event == "the store is deleted":
            shutil.rmtree(store.folder)
        elif event == "a write fails":
            with monkeypatch.context() as patch:
                patch.setattr(journal.Journal, "_write", lambda self, data: open(store.folder))  # noqa: PTH123, SIM115
                ht.step("lost")(len)(turns(25)[-1])
        else:
            monkeypatch.setattr(splitting.Splitter, "is_full", True)
        with ht.step("s", input=turns(30)[-1]):
            pass
    assert given(steps(store, run.id)[0]) == turns(30)[-1]


def test_a_piece_that_is_damaged_reads_as_unknown(store):
    run_id = record(turns(20))
    (segment,) = segments(store)
    lines = segment.read_text(encoding="utf-8").splitlines(keepends=True)
    segment.write_text("".join(line for line in lines if HISTORY[15]["content"][-40:] not in line), encoding="utf-8")
    for span in (steps(store, run_id)[-1], spans(store, "step")[-1]):
        assert [is_unknown(item) for item in given(span)["messages"]] == [number == 15 for number in range(20)]


def test_sql_gives_whole_payloads_where_joining_them_at_once_would_take_too_much_memory(store, cli, monkeypatch):
    values = [{"turn": turn, "document": noise(10**6)} for turn in range(40)]
    record(values)
    asked = []
    monkeypatch.setattr(query, "JOINING_MEMORY", "32MiB")
    monkeypatch.setattr(query, "whole_rows", lambda connection: asked.append(1) or whole_rows(connection))
    sql = "SELECT md5(attributes->>'handoff.input') AS sum FROM spans WHERE kind = 'step' ORDER BY start_ns"
    rows = json.loads(cli("sql", "--json", sql).stdout)["rows"]
    assert [row["sum"] for row in rows] == [hashlib.md5(json_text(value).encode()).hexdigest() for value in values]
    assert asked
