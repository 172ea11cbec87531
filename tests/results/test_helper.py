import os
import pickle
import time

import pytest

import handoff_trace as ht
from handoff_trace.results.analysing import Analyser
from handoff_trace.results.cache import helper, sharing
from handoff_trace.results.reader import Results
from handoff_trace.store import traces
from tests.results.recorded import task


def test_a_helper_leaves_its_pages_in_the_cache(store, monkeypatch, tmp_path):
    with ht.run("r") as run:
        for number in range(4):
            task(str(number))
    monkeypatch.setattr(traces, "PAGE_SPANS", 10)
    index = store.index(run.id)
    (tmp_path / sharing.JOB).write_bytes(pickle.dumps(((store.folder, run.id, (), (), None), list(range(len(index))))))
    for number, page in enumerate(index):
        (tmp_path / str(number)).write_text(page.text)
    helper.main(tmp_path, 1, os.getppid())
    results = Results(store)
    assert results.summary(results.runs()[0], pytest.fail).losses == 4


def test_a_caller_that_rests_leaves_all_analysis_to_helpers(store, monkeypatch):
    with ht.run("r"):
        for number in range(4):
            task(str(number))
    monkeypatch.setattr(traces, "PAGE_SPANS", 10)
    monkeypatch.setattr(Analyser, "analyse", pytest.fail)
    results, done = Results(store), []
    summary = results.summary(results.runs()[0], lambda: done.append(1), rest=lambda: time.sleep(0.02))
    assert (summary.losses, len(done)) == (4, 4)


def test_helpers_are_stopped_when_the_resting_caller_gives_up(store, monkeypatch):
    with ht.run("r"):
        for number in range(4):
            task(str(number))
    monkeypatch.setattr(traces, "PAGE_SPANS", 10)
    started, start = [], sharing._helper
    monkeypatch.setattr(sharing, "_helper", lambda *job: started.append(start(*job)) or started[-1])
    results = Results(store)
    with pytest.raises(ZeroDivisionError):
        results.summary(results.runs()[0], rest=lambda: 1 / 0)
    assert started and all(each.returncode for each in started)
