import pytest

from handoff_tasks import Task
from tests.runners.scripted import Scripted, run_scripted

TASK = Task("buses", "Topic: night buses", {"annotated_text": ("38",)}, {"outline": ["Findings"], "words": [5, 20]})
RESEARCH = {
    "topic_summary": "A town tried night buses.",
    "key_findings": [f"Finding number {n} of the trial" for n in range(5)],
    "sources": ["Transit report", "Rider survey", "Police log"],
    "data_points": ["Ridership rose 38%"],
    "gaps": ["Winter demand was not measured"],
}
DRAFT = "# Night buses\n\n## Findings\n\nRidership rose 38% in the trial."
MARKS = dict.fromkeys(["accuracy", "clarity", "structure", "style", "completeness"], 4)
EDIT = {"annotated_text": f"{DRAFT} [Good.]", **MARKS, "verdict": "PASS"}


def run(task=TASK, options=None, **script):
    model = Scripted({"research": RESEARCH, "writer": DRAFT, "editor": EDIT} | script)
    return run_scripted("chain", [task], model, options=options or {}), model


def violations(summary):
    return [(f.severity, f.producer, f.key) for f in summary.findings if f.kind == "contract_violation"]


def test_the_filter_keeps_sources_from_the_writer_for_the_editor_and_loses_nothing():
    summary, model = run()
    assert '"minItems":5' in model.prompts("research")[0]
    assert "Police log" not in model.prompts("writer")[0]
    assert "Police log" in model.prompts("editor")[0]
    assert (summary.fields_correct, summary.losses) == (1, 0)
    assert [(f.key, f.consumer) for f in summary.findings if f.kind == "unused"] == [("gaps", "editor")]
    ((name, saved),) = [(measure.name, measure.value) for measure in summary.measures]
    assert name == "tokens saved by filters (estimate)"
    assert saved > 0


def test_each_step_is_retried_with_its_own_error():
    summary, model = run(
        research=[RESEARCH | {"sources": ["One"]}, RESEARCH],
        writer=["# Night buses\n\nRidership rose a lot.", DRAFT],
        editor=[EDIT | {"verdict": "FINE"}, EDIT],
    )
    assert "`sources` should have at least 3 items, not 1" in model.prompts("research")[1]
    assert 'add a section headed "## Findings"' in model.prompts("writer")[1]
    assert "`verdict` should be 'PASS', 'REWORK' or 'FAIL'" in model.prompts("editor")[1]
    assert sorted(violations(summary)) == [
        ("note", "editor", "verdict"),
        ("note", "research", "sources"),
        ("note", "writer", "Findings"),
    ]
    assert (summary.fields_correct, summary.losses) == (1, 0)


def test_research_that_never_meets_its_contract_fails_the_task():
    summary, model = run(research="I could not.", options={"attempts": 2})
    assert (len(model.prompts("research")), model.prompts("writer")) == (2, [])
    assert (summary.failed, summary.losses) == (1, 1)


def test_a_draft_outside_the_default_range_goes_on_as_a_loss():
    summary, model = run(Task("buses", "Topic: night buses", extra={"outline": ["Findings"]}))
    assert "should have 900 to 1100 words, not 9" in model.prompts("writer")[2]
    assert [severity for severity, *_ in violations(summary)] == ["note", "note", "loss"]
    assert (summary.failed, len(model.prompts("editor"))) == (0, 1)


@pytest.mark.parametrize(
    ("constrain", "held"), [("never", [False, False]), ("retries", [False, True]), ("always", [True, True])]
)
def test_constrain_says_when_the_server_gets_the_schema(constrain, held):
    _, model = run(research=[{}, RESEARCH], options={"constrain": constrain})
    assert ["properties" in request["format"] for request in model.requests("research")] == held
