import json
import subprocess
import sys
from pathlib import Path

import pytest

import handoff_trace as ht
from handoff_trace.spans import keys
from tests.reports.recorded import PLAN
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
    assert last == {"step": "writer", "did": "prompted", "text": "Refunds are forbidden.", "reworded": True, "turn": 1}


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


def test_a_number_that_a_tool_returned_and_no_prompt_got_vanishes_at_the_tool(cli):
    @ht.tool
    def lookup():
        return {"order": 4417, "state": "Shipped from the northern depot."}

    with ht.run("shop"), ht.task("only", input="Where is it?"), ht.step("clerk"):
        state = lookup()["state"]
        with ht.llm_call({"model": "scripted", "prompt": state}) as call:
            call.reply("It is on its way.")
    assert [(p["origin"], p["vanished_at"]) for p in paths(cli, "4417").values()] == [("lookup", "lookup")]


def test_a_declared_handoff_shows_a_consumer_that_has_no_span(cli):
    with ht.run("plan"), ht.task("only"):
        ht.handoff(PLAN, lambda text: text[:60], producer="planner", consumer="executor")
    assert paths(cli, "connection pool")["only"]["steps"][-1]["step"] == "executor"
    assert paths(cli, "feature flag")["only"]["vanished_at"] == "planner"


def test_it_names_the_conversation_and_the_turn_at_which_a_fact_left_the_window(cli, store):
    samples.chats(store)
    assert cli("why", "peanuts").stdout.startswith('✗ "peanuts" vanished at bot, at turn 3 of 3, in conversation ann')
    assert cli("why", "noodles").stdout.startswith('✓ "noodles" reached the step that wrote the answer, at turn 3 of 3')


CHAT = """
import httpx

def model(request):
    text = f"A reply of some length to a request of {len(request.content)} bytes, which says little."
    return httpx.Response(200, json={"model": "m", "choices": [{"message": {"role": "assistant", "content": text}}]})

client, history = httpx.Client(transport=httpx.MockTransport(model)), []

def turn(text):
    history.append({"role": "user", "content": text})
    recent = history[-3:]
    reply = client.post("http://127.0.0.1/v1/chat/completions", json={"model": "m", "messages": recent})
    history.append(reply.json()["choices"][0]["message"])

for text in ("I have a severe peanut allergy.", "What could I cook on Monday?", "And for my guests on Friday?"):
    turn(text)
"""


def test_it_names_the_line_of_a_window_in_an_unmarked_program(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chat.py").write_text(CHAT)
    subprocess.run(["handoff-trace", "exec", "--", sys.executable, "chat.py"], check=True, capture_output=True)
    text = cli("why", "peanut allergy").stdout
    assert "vanished at turn, at turn 3 of 3" in text
    assert "At: chat.py:12\n    recent = history[-3:]" in text


SIBLINGS = (
    CHAT.partition("def turn")[0]
    + """
def ask(prompt):
    reply = client.post("http://127.0.0.1/v1/chat/completions", json={"model": "m", "messages": prompt})
    return reply.json()["choices"][0]["message"]["content"]

def answer(ticket):
    return ask([{"role": "user", "content": f"Answer this: {ticket[:80]}"}])

def route(ticket, draft):
    return ask([{"role": "user", "content": f"Who should send this answer? {draft} The ticket: {ticket}"}])

ticket = "My kettle came with a cracked lid, and the box had been opened and taped up. Please do not refund the card."
route(ticket, answer(ticket))
"""
)


def test_a_fact_that_reached_the_answer_gets_no_tick_if_another_step_lost_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "desk.py").write_text(SIBLINGS)
    subprocess.run(["handoff-trace", "exec", "--", sys.executable, "desk.py"], check=True, capture_output=True)
    text = cli("why", "do not refund").stdout
    assert text.startswith('! "do not refund" was lost on its way to answer, but reached the step that wrote'), text
    assert "At: desk.py:16" in text
    assert [(p["vanished_at"], p["missed_step"]) for p in paths(cli, "do not refund").values()] == [(None, "answer")]
    assert cli("why", "cracked lid").stdout.startswith("✓")


def test_a_prompt_that_the_server_may_cut_gets_no_tick(cli, store):
    with Script(store, "long") as run, run.task("only", "Paint the fence green, please."):
        run.call("Paint the fence green, please.", "Done.", attributes={keys.LLM_OVERFLOW: True})
    assert cli("why", "fence green").stdout.startswith('? "fence green" reached')


def test_a_cut_that_falls_inside_the_fact_is_named_with_its_finding(cli, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1] / "released" / "baseline")
    subprocess.run(["handoff-trace", "exec", "--", sys.executable, "app.py", "75"], check=True, capture_output=True)
    text = cli("why", "feature flag").stdout
    assert ("Only the first 75 of 107" in text, "At: app.py:31" in text) == (True, True), text


MOTION = "Our company should move to a four-day working week from September."
TRIALS = "Trials in Iceland kept output level while sick days fell."
ROTAS = "Staggered rotas keep every weekday staffed from morning to night."


def say(run, step, heard, reply, motion=MOTION):
    run.step(step, {"motion": motion}, reply, call=(f"{motion} {heard}", reply))


@pytest.mark.parametrize(("motion", "vanished_at"), [(MOTION, "speak"), ("Cats make better pets than dogs do.", None)])
def test_a_trace_has_no_answer_if_the_next_one_goes_on_with_its_request(cli, store, motion, vanished_at):
    with Script(store, "debate") as run:
        with run.span("step", "debate"):
            say(run, "speak", "", TRIALS)
            say(run, "speak", TRIALS, "Our contracts promise weekday cover with penalties attached.")
        with run.span("step", "debate"):
            say(run, "speak", "", ROTAS, motion)
            say(run, "judge", ROTAS, "The case for the motion was the stronger.", motion)
    assert [path["vanished_at"] for path in paths(cli, "Trials in Iceland").values()] == [vanished_at]


@pytest.mark.parametrize(
    ("reply", "vanished_at"),
    [("Rotas leave only three shared days.", "oppose"), ("Rotas that are staggered leave three shared days.", None)],
)
def test_a_sentence_that_shares_one_word_with_the_fact_does_not_retell_it(cli, store, reply, vanished_at):
    with Script(store, "debate") as run, run.task("only", MOTION):
        say(run, "speak", "", ROTAS)
        say(run, "oppose", ROTAS, reply)
        say(run, "judge", reply, "The case against the motion was the stronger.")
    assert paths(cli, "Staggered rotas")["only"]["vanished_at"] == vanished_at
