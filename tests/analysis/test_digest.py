from handoff_trace.model.faults import faults_of
from handoff_trace.results.digest import digest_of
from handoff_trace.results.summary import summarise
from tests.viewer import samples


def test_a_digest_says_of_the_findings_what_their_whole_groups_do(store):
    plan = samples.plan_for("bakery")
    with samples.Script(store, "run") as run:
        for number, kept in enumerate([50, len(plan), 50, 70]):
            with run.task(f"task-{number}"):
                run.handoff("planner", "executor", plan, plan[:kept])
    summary = summarise(store, store.runs()[0])
    digest = digest_of(summary.outcomes)
    assert [g.sentence(4) for g in digest.groups] == [g.sentence(4) for g in faults_of(summary.findings)]
    assert (len(digest.groups[0].findings), digest.groups[0].traces) == (2, 3)
    assert list(digest.lossy) == [0, 2, 3]
    assert (digest.place_of(summary.outcomes[2].trace_id), digest.place_of("absent")) == (2, None)
