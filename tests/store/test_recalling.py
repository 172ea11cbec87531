"""A secret that becomes known after it was stored."""

import json
import os
import stat

import duckdb
import pytest

import handoff_trace as ht
from handoff_trace.record import recorder, scope
from handoff_trace.spans import keys
from handoff_trace.spans.masks import MASK
from handoff_trace.store.reader import Store
from tests.record.reading import by_name, findings, given, journal_text, output, script, spans
from tests.store.samples import shell

PASSWORD = "Zq7-vK2mXw9pLr4T"


@ht.tool
def login(password):
    return "Logged in."


def ask(request):
    return ht.step("asked")(lambda request: request[:25])(request)


def files_with(store, text):
    return [path.name for path in store.folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


@pytest.mark.parametrize("password", [PASSWORD, 'a"b\\ü 9 Kp2x!', "swordfish"])
@pytest.mark.parametrize("folds_between", [False, True])
def test_earlier_copies_get_the_same_mask(store, password, folds_between):
    with ht.run("r"), ht.task("t"):
        ht.step("asked")(lambda request: {"said": [request]})(f"Log in with {password} now.")
        assert not folds_between or store.fold()
        login(password)
    recorder.end_recordings()
    stored = by_name(store)
    mask = given(stored["login"])["password"]
    assert MASK.fullmatch(mask)
    assert output(stored["asked"]) == {"said": [f"Log in with {mask} now."]}
    assert stored["asked"].attributes[keys.MASKED] == 2
    assert not list((store.folder / "journal").iterdir())


def test_nothing_of_it_stays_in_any_file_and_other_runs_are_untouched(store, cli, tmp_path):
    with ht.run("other"):
        ask("Nothing to hide here, and a long way to go.")
    recorder.end_recordings()
    other = spans(store)
    with ht.run(f"run {PASSWORD}"), ht.task(f"task {PASSWORD}"):
        ht.handoff(f"Log in with {PASSWORD} now.", lambda text: text[:20])
        assert cli("sql", "SELECT 1").exit_code == 0
        assert files_with(store, PASSWORD)
        login(PASSWORD)
    assert cli("export", "-o", tmp_path / "out.json").exit_code == 0
    assert PASSWORD[:5] not in (tmp_path / "out.json").read_text()
    assert files_with(store, PASSWORD[:5]) == []
    assert spans(Store(store.folder))[: len(other)] == other
    assert stat.S_IMODE((tmp_path / "out.json").stat().st_mode) == 0o600 or os.name == "nt"


def test_a_reader_of_the_journals_sees_it_masked_and_the_cut_through_it_as_a_cut(store):
    request = f"Log in with {PASSWORD} and fetch my invoice."
    with ht.run("r"), ht.task("t"):
        ht.step("executor")(len)(ht.handoff(ht.step("planner")(lambda: request)(), lambda text: text[:20]))
        assert PASSWORD in repr(spans(store))
        login(PASSWORD)
    assert PASSWORD[:5] not in repr(spans(store))
    assert [(f.kind, f.produced_chars, f.seen_chars) for f in findings(store)] == [("truncated", len(request), 20)]


def test_the_list_of_secrets_does_not_hold_them(store):
    with ht.run("r"):
        login(PASSWORD)
    assert list(store.folder.glob("journal/*.recalled"))
    assert files_with(store, PASSWORD[:5]) == []


def test_a_database_that_another_program_holds_is_read_masked(store):
    with ht.run("r"):
        ask(f"Log in with {PASSWORD}")
        assert store.fold()
        with shell(store):
            login(PASSWORD)
            assert PASSWORD[:5] not in repr(spans(Store(store.folder)))


def test_the_pieces_of_a_long_conversation_are_masked_for_the_store_and_for_listeners(store):
    heard, history = [], [{"role": "user", "content": f"Use {PASSWORD}. " + "Then go on. " * 2000}, {"content": "Yes."}]
    with ht.run("r"):
        scope.current().recording.recorder.listeners.append(heard.append)
        ht.step("before")(len)(history)
        login(PASSWORD)
        ht.step("after")(len)(history)
    assert "$piece" in journal_text(store)
    assert PASSWORD not in repr(heard)
    recorder.end_recordings()
    assert given(by_name(store)["before"]) == given(heard[2])


@pytest.mark.parametrize("order", [("stores", "learns"), ("learns", "stores")])
def test_a_secret_that_one_process_learns_is_masked_in_what_another_stores(store, cli, tmp_path, order):
    source = f"""
        import sys, handoff_trace as ht
        ht.step("s")(len)({{"password" if sys.argv[1] == "learns" else "note": {PASSWORD!r}}})
    """
    app = script(tmp_path, source)
    assert cli("exec", "--", "sh", "-c", "; ".join(f"python {app} {role}" for role in order)).exit_code == 0
    with duckdb.connect(store.folder / "traces.duckdb", read_only=True) as connection:
        stored = json.dumps(connection.execute("SELECT attributes FROM spans").fetchall())
    assert "note" in stored
    assert PASSWORD not in stored
