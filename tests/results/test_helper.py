import os
import pickle

import pytest

import handoff_trace as ht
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
