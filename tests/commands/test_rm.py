import subprocess
import sys
import time

import duckdb
import pytest

import handoff_trace as ht
from handoff_trace.store.journal import Journal
from tests.store.samples import in_database, noise, seen, span, write

DAY = 86_400 * 10**9


def head(number, run, days_ago, parent=None, **fields):
    attributes = {"handoff.kind": "run"} | ({"handoff.run.parent": parent} if parent else {})
    return span(number, run, name=run, start=time.time_ns() - int(days_ago * DAY), attributes=attributes, **fields)


def ids(store):
    return [run.id for run in store.runs()]


@pytest.mark.parametrize(("answer", "status", "left"), [("y\n", 0, ["b"]), ("\n", 0, ["a", "b"]), ("", 2, ["a", "b"])])
def test_it_lists_the_runs_and_asks_first(store, cli, answer, status, left):
    write(store, [head(0, "a", 2), head(1, "b", 1)])
    result = cli("rm", "a", input=answer)
    assert "Delete 1 run from" in result.stderr
    assert (result.exit_code, ids(store)) == (status, left)


def test_the_space_comes_back_and_no_trace_of_the_run_stays(store, cli):
    write(store, [span(0, "kept"), span(1, "secret-run", name="secret", text=noise(2_000_000))], fold=True)
    write(store, [span(2, "secret-run")])
    assert cli("summary", "secret-run").exit_code == 0
    assert "with 2 spans, and freed" in cli("rm", "secret-run", "--yes").stderr
    files = [path for path in store.folder.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 200_000
    assert not any(b"secret" in path.read_bytes() or "cache" in path.parts for path in files)
    assert [run.id for run in store.select()] == ["kept"]
    write(store, [span(3, "kept")], fold=True)
    assert in_database(store) == ["step-0", "step-3"]


def test_arms_go_with_their_run_but_not_the_other_way(store, cli):
    write(store, [head(0, "run", 3), head(1, "arm1", 2, "run"), head(2, "arm2", 1, "run"), head(3, "other", 0)])
    cli("rm", "arm2", "--yes")
    assert ids(store) == ["run", "arm1", "other"]
    assert "Deleted 1 run and 1 ablation arm" in cli("rm", "run", "--yes").stderr
    assert ids(store) == ["other"]


def test_by_age_it_spares_live_runs_and_runs_with_newer_arms(store, cli):
    write(store, [head(0, "old", 40), head(1, "parent", 39), head(2, "arm", 2, "parent"), head(3, "new", 1)])
    live = Journal(store.folder)
    live.append([head(4, "live", 50, end_ns=None)])
    said = cli("rm", "--older-than", "30d", "--yes").stderr
    assert ids(store) == ["live", "parent", "arm", "new"]
    assert "live (live) stays: it is still being recorded" in said
    assert "parent (parent) stays: it has newer ablation arms" in said
    assert "Nothing was deleted" in cli("rm", "--older-than", "30 days", "--yes").stderr
    live.close()


def test_a_live_run_is_refused(store, cli):
    live = Journal(store.folder)
    live.append([head(0, "done", 1), head(1, "live", 0, end_ns=None)])
    result = cli("rm", "done", "live", "--yes")
    assert (result.exit_code, ids(store)) == (2, ["done", "live"])
    assert "still being recorded" in result.stderr
    assert cli("rm", "done", "--yes").exit_code == 0
    live.append([span(2, "live")])
    live.close()
    assert store.fold()
    assert (ids(store), seen(store)) == (["live"], ["step-2"])


@pytest.mark.parametrize("arguments", [[], ["a", "--older-than", "1d"], ["--older-than", "30"], ["a", "missing"]])
def test_bad_usage_deletes_nothing(store, cli, arguments):
    write(store, [head(0, "a", 90)])
    assert (cli("rm", "--yes", *arguments).exit_code, ids(store)) == (2, ["a"])


def test_the_users_own_tables_and_views_stay(store, cli):
    with ht.run("a"):
        pass
    write(store, [span(0, "b")], fold=True)
    with duckdb.connect(store.folder / "traces.duckdb") as connection:
        connection.execute("""CREATE TABLE "my ""notes" AS SELECT 1 AS n; CREATE VIEW mine AS SELECT name FROM spans""")
    assert cli("rm", "a", "--yes").exit_code == 0
    assert (in_database(store, 'FROM "my ""notes"'), in_database(store, "FROM mine")) == ([1], ["step-0"])


@pytest.mark.skipif(sys.platform == "win32", reason="kills with SIGKILL")
@pytest.mark.parametrize(
    ("moment", "left"), [("copying.row_ranges", ["a", "b"]), ("database.publish", ["a", "b"]), ("nothing", ["b"])]
)
def test_a_kill_leaves_all_of_a_run_or_none(store, cli, moment, left):
    write(store, [span(0, "a"), span(1, "b")], fold=True)
    write(store, [span(2, "a")])
    program = f"""
import os
from handoff_trace.store import copying, database, removal
from handoff_trace.store.location import store_folder
kill = lambda *_: os.kill(os.getpid(), 9)
{moment} = kill
removal._remove(store_folder(), ["a"])
kill()
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert (ids(store), len(seen(store))) == (left, 2 * len(left) - 1)
    assert cli("rm", "b", "--yes").exit_code == 0
    assert not list(store.folder.glob("*draft*"))
