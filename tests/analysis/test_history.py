from handoff_trace.results.history import Tracked, history_of, tracked_values
from handoff_trace.results.reader import Results
from handoff_trace.spans import keys
from handoff_trace.spans.score import Score
from tests.viewer.samples import Script, payload


def only_analysis(store):
    results = Results(store)
    return next(results.analyses(results.runs()[0]))


def changes(store, name, kind="key"):
    moments = history_of(only_analysis(store), Tracked(name, kind))
    return [(moment.step, moment.action, moment.value) for moment in moments if moment.changed]


def test_a_change_is_laid_to_the_step_that_wrote_it_or_to_the_way_between(store):
    with Script(store, "run") as run, run.task("ticket", {"plan": "none"}):
        run.step("planner", {"plan": "none"}, {"plan": "go north, then east"})
        run.step("logger", {"plan": "go north, then east"}, {"log": "seen"})
        run.step("executor", {"plan": "go north"}, "done")
    assert tracked_values(only_analysis(store)) == [Tracked("plan", "key"), Tracked("log", "key")]
    assert changes(store, "plan") == [
        (None, "given", "none"),
        ("planner", "wrote", "go north, then east"),
        ("executor", "received", "go north"),
    ]


def test_a_parallel_step_that_gets_the_earlier_state_changes_nothing(store):
    with Script(store, "run") as run, run.task("ticket", {"verdict": "open"}):
        run.step("doors", {"verdict": "open"}, {"verdict": "unsafe"})
        run.step("roof", {"verdict": "open"}, {"verdict": "safe"})
    assert [step for step, _, _ in changes(store, "verdict")] == [None, "doors", "roof"]


def test_a_graph_at_the_root_gives_the_first_and_last_value_and_is_no_writer(store):
    ends = payload(keys.INPUT, {"log": []}) | payload(keys.OUTPUT, {"log": ["a", "b"]})
    with Script(store, "run") as run, run.span("step", "graph", ends):
        run.step("first", {"log": []}, {"log": ["a"]})
    assert changes(store, "log") == [(None, "given", []), ("first", "wrote", ["a"]), (None, "returned", ["a", "b"])]


def test_an_answer_is_followed_through_the_steps_that_gave_one(store):
    with Script(store, "run") as run, run.task("ticket"):
        for name, answer in (("first", "rain"), ("second", "rain"), ("third", "winch")):
            run.step(name, scores=[Score("cause", float(answer == "winch"), answer)])
    assert changes(store, "cause", "answer") == [("first", "answered", "rain"), ("third", "answered", "winch")]
