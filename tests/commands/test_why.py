import json

from tests.viewer import samples
from tests.viewer.samples import BAN, Script


def paths(cli, *arguments):
    result = cli("why", *arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return {path["task"]: path for path in json.loads(result.stdout)["paths"]}


def test_it_names_the_origin_and_the_last_step_that_had_the_fact(cli, store):
    samples.support(store)
    found = paths(cli, "Do NOT refund")
    assert {task: (path["origin"], path["vanished_at"]) for task, path in found.items()} == {
        "omits": ("gather", "summarise"),
        "rewords": ("gather", None),
    }


def test_state_that_a_step_neither_read_nor_changed_is_not_had(cli, store):
    samples.support(store)
    steps = [(step["step"], step["did"]) for step in paths(cli, "do not refund")["omits"]["steps"]]
    assert steps == [("gather", "wrote"), ("summarise", "read"), ("summarise", "prompted")]


def test_it_finds_the_fact_reworded(cli, store):
    samples.support(store)
    last = paths(cli, "do not refund", "--task", "rewords")["rewords"]["steps"][-1]
    assert last == {"step": "writer", "did": "prompted", "text": "Refunds are forbidden.", "reworded": True}


def test_the_text_says_where_it_vanished_and_how_to_mend_it(cli, store):
    samples.support(store)
    text = cli("why", "do not refund").stdout
    assert text.startswith('✗ "do not refund" vanished at summarise on omits')
    assert BAN in text
    assert "Fix: Give writer" in text
    assert '✓ "do not refund" reached the step that wrote the answer on rewords' in text


def test_a_task_alone_follows_its_expected_values_and_says_which_no_step_had(cli, store):
    samples.support(store)
    text = cli("why", "--task", "omits").stdout
    assert '"chargeback" vanished at summarise' in text
    assert 'No step ever had "escalate"' in text
    assert json.loads(cli("why", "", "support", "--task", "omits", "--json").stdout)["never_had"] == ["escalate"]


def test_a_fact_of_the_input_that_no_step_took_vanishes_there(cli, store):
    with Script(store, "deaf") as run, run.task("only", "Paint it green."):
        run.step("painter", "Paint it.", "red", call=("Paint it.", "red"))
    assert [(p["origin"], p["vanished_at"]) for p in paths(cli, "green").values()] == [(None, "input")]


def test_a_number_is_not_found_inside_another(cli, store):
    samples.support(store)
    assert not paths(cli, "441")
    assert "No step had" in cli("why", "441").stdout


def test_it_refuses_no_text_an_unknown_task_and_a_task_without_expected_values(cli, store):
    with Script(store, "plain") as run, run.task("only", "Hello."):
        pass
    for arguments, reason in (([], "Give the text"), (["--task", "T9"], "T9"), (["--task", "only"], "no expected")):
        result = cli("why", *arguments)
        assert (result.exit_code, reason in result.stderr) == (2, True)
