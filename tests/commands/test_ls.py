import contextlib
import json

import pytest

import handoff_trace as ht
from handoff_trace.record import recorder
from tests.store.samples import span, write


def test_an_empty_store_says_what_to_try_and_is_not_created(store, cli):
    result = cli("ls")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "handoff-trace demo" in result.stderr
    assert json.loads(cli("ls", "--json").stdout) == {"runs": []}
    assert not store.folder.exists()


def test_runs_are_listed_oldest_first_with_arms_under_their_run(cli):
    with ht.run("relay", model="small", replayed=True) as relay, ht.task("a"):
        pass
    with ht.run("single"):
        pass
    with ht.run("whole plan", parent=relay.id):
        pass
    header, *rows = (line.split() for line in cli("ls").stdout.splitlines())
    assert header == ["id", "name", "model", "started", "status", "traces", "spans"]
    assert rows[0][:3] + rows[0][5:] == [relay.id, "relay", "small", "replayed", "1", "2"]
    assert [row[1] for row in rows] == ["relay", "└", "single"]


def test_a_killed_run_shows_its_step(store, cli):
    with ht.run("nightly") as run, ht.task("a"), ht.step("executor"):
        recorder._recorders.pop(store.folder).journal.close()
        assert "interrupted in executor" in cli("ls").stdout
        (listed,) = json.loads(cli("ls", "--json").stdout)["runs"]
    assert listed.pop("started_at").endswith("+00:00")
    assert listed == {
        "traces_failed": 0,
        "id": run.id,
        "name": "nightly",
        "pipeline": "nightly",
        "model": None,
        "status": "interrupted",
        "open_step": "executor",
        "replayed": False,
        "parent": None,
        "traces": 1,
        "spans": 3,
    }


def test_a_name_stays_text(store, cli):
    write(store, [span(0, name="[red]\x1b[2J\n", start=2**64 - 10**6)])
    assert "[red]␛[2J␊" in cli("ls").stdout


@pytest.mark.parametrize(("tasks", "said", "status"), [(1, "failed", "failed"), (3, "1 of 3 failed", "ok")])
def test_a_run_with_failed_tasks_is_not_listed_as_ok(cli, tasks, said, status):
    with ht.run("run"):
        for number in range(tasks):
            with contextlib.suppress(ZeroDivisionError), ht.task(str(number)) as task:
                task.output(1 / number)
    assert f"  {said}  " in cli("ls").stdout
    assert json.loads(cli("ls", "--json").stdout)["runs"][0]["status"] == status
