import pytest

from handoff_runners.demo import recorded_job
from handoff_runners.harness import Observer, run_job
from handoff_runners.pipelines import find_pipeline
from handoff_trace.results.reader import Results


@pytest.mark.parametrize(("pipeline", "last_hop_omits"), [("telephone", True), ("telephone-source", False)])
def test_the_recorded_summaries_omit_facts_until_the_report_comes_along(store, pipeline, last_hop_omits):
    job, replay = recorded_job(find_pipeline(pipeline))
    assert not run_job(job, replay, Observer()).failures
    results = Results(store)
    summary = results.summary(results.runs()[0])
    hops = {(fault.first.step, fault.first.consumer) for fault in summary.faults if fault.first.kind == "omitted"}
    assert ("engineer", "lead") in hops
    assert (("manager", "director") in hops) == last_hop_omits
    assert summary.losses == 0
