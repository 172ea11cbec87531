"""Four writers, a live reader and a folder on one store, each killed with SIGKILL at a random moment.

python -m tests.store.killing ROUNDS [SEED]
"""

import functools
import itertools
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import handoff_trace as ht
import handoff_trace.record.sdk
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import describe
from handoff_trace.store import fold, journal
from handoff_trace.store.location import database_state
from handoff_trace.store.reader import Store
from tests.store.samples import in_database, noise, segments

WRITERS = 4


def write(work, name):
    """Says "in N" from inside each step, and "ended N" once it has ended."""
    say = functools.partial(os.write, os.open(work / f"{name}.said", os.O_WRONLY | os.O_CREAT | os.O_APPEND))
    chance = random.Random(name)
    with ht.run(name, store=work / "store"):
        for number in itertools.count():
            with ht.task(str(number)), ht.step(f"{name}/{number}") as step:
                say(f"in {number}\n".encode())
                # Some lines are long enough for a kill to tear them.
                step.output(noise(chance.choices([40, 2000, 200_000], [70, 29.5, 0.5])[0], number))
                time.sleep(chance.random() * 0.002 * number)
            say(f"ended {number}\n".encode())


def keep_folding(work, _):
    while True:
        fold.fold(work / "store", wait=1.0)


def keep_reading(work, names):
    """Does what the viewer does, and checks each time that every span which has ended is there once."""
    results = Results(store := Store(work / "store"))
    while True:
        check_spans(store, names, ended(work, names))
        for run in results.runs()[-WRITERS:]:
            results.summary(run)
        assert not store.partial, store.notices()


def said(work, name):
    path = work / f"{name}.said"
    return [line.split() for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def ended(work, names):
    return {f"{name}/{number}" for name in names for word, number in said(work, name) if word == "ended"}


def check_spans(store, names, expected):
    """Returns the steps that are stored as ended."""
    with store.connect() as connection:
        doubles = connection.execute("SELECT span_id FROM spans GROUP BY trace_id, span_id HAVING count(*) > 1")
        assert not doubles.fetchall(), "a span is stored twice"
        steps = connection.execute(
            "SELECT name FROM spans WHERE kind = 'step' AND end_ns IS NOT NULL"
            " AND list_contains(?, split_part(name, '/', 1))",
            [names],
        ).fetchall()
    stored = {name for (name,) in steps}
    assert len(stored) == len(steps), "a step is stored twice"
    assert expected <= stored, f"lost: {sorted(expected - stored)}"
    return stored


def check_round(work, names):
    """Returns how many runs were killed inside a step."""
    store, expected = Store(work / "store"), ended(work, names)
    stored = check_spans(store, names, expected)
    # A writer can be killed between ending a step and saying so.
    assert len(stored - expected) <= len(names)
    runs = {run.name: describe(run) for run in store.runs()}
    inside = 0
    for name in names:
        if lines := said(work, name):
            step = f"{name}/{lines[-1][1]}"
            assert runs[name].status == "interrupted", runs[name]
            if lines[-1][0] == "in" and step not in stored:
                assert runs[name].open_step == step, (runs[name], step)
                inside += 1
    return inside


def forked(job, *arguments):
    if pid := os.fork():
        return pid
    try:
        job(*arguments)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def succeeds(job, *arguments):
    """This process forks, so it must never start DuckDB's threads itself."""
    return os.waitpid(forked(lambda: (job(*arguments), sys.stdout.flush(), os._exit(0))), 0)[1] == 0


def play_round(work, names, chance):
    before = database_state(work / "store")
    pids = [forked(write, work, name) for name in names]
    pids += [forked(keep_folding, work, names), forked(keep_reading, work, names)]
    chance.shuffle(pids)
    # Most rounds wait until a fold writes. On a slow machine every kill would otherwise come before that.
    deadline = time.monotonic() + chance.choice([0.1, 30, 30])
    while database_state(work / "store") == before and time.monotonic() < deadline:
        time.sleep(0.01)
    statuses = []
    for pid in pids:
        time.sleep(chance.uniform(0, 0.15))
        os.kill(pid, signal.SIGKILL)
        statuses.append(os.waitpid(pid, 0)[1])
    assert all(map(os.WIFSIGNALED, statuses)), "a process failed before it was killed"
    assert succeeds(check_round, work, names)
    if len(segments(Store(work / "store"))) > 30:
        # Killed folds fall behind. Catching up keeps the rounds short.
        assert succeeds(lambda: fold.fold(work / "store"))


def finish(work, names):
    store = Store(work / "store")
    assert store.fold()
    assert not segments(store)
    (folds,) = in_database(store, "SELECT value::INTEGER FROM meta WHERE key = 'folds'")
    inside, expected = check_round(work, names), ended(work, names)
    folded = in_database(store, "SELECT name FROM spans WHERE kind = 'step' AND end_ns IS NOT NULL")
    assert expected
    assert len(folded) == len(set(folded))
    assert expected <= set(folded)
    notices = store.notices()
    assert all("torn" in notice for notice in notices), notices
    print(f"{len(expected):,} ended steps, each stored once, in {folds} folds.")
    print(f"{inside} runs were killed inside a step, and {len(notices)} lines were torn.")


def main(rounds, seed=0):
    # Small enough for every round to rotate segments and to fold in several batches.
    journal.SEGMENT_BYTES, fold.BATCH_BYTES = 2**16, 2**20
    chance = random.Random(seed)
    names = [[f"run-{number}-{writer}" for writer in range(WRITERS)] for number in range(rounds)]
    with tempfile.TemporaryDirectory() as scratch:
        for of_round in names:
            play_round(Path(scratch), of_round, chance)
        assert succeeds(finish, Path(scratch), [name for of_round in names for name in of_round])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
