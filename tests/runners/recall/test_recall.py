import json
from pathlib import Path

import pytest

import handoff_trace as ht
from handoff_runners.recall import plan_recall, send_recall
from handoff_runners.recall.choosing import first_recall
from handoff_runners.recall.restore import restore
from handoff_trace.errors import InputError, ServiceError
from handoff_trace.model.findings import Handoff, Write
from handoff_trace.model.trace import Message
from handoff_trace.results.summary import analyses
from handoff_trace.spans.payload import UNRECORDED
from tests.runners.mock_server import MockServer, Raw

PLAN = 'First look at the "edge" proxy\nand at its pool of connections. Then restart the cache.'
CUT = PLAN[:45]


def restored(prompt, produced=PLAN, seen=CUT, source="", writes=None):
    handoff = Handoff(
        id="h", writes=writes or (Write("planner", produced),), consumer="executor", key="plan", seen=seen
    )
    return restore([Message("user", prompt)], handoff, source).messages[0].text


def test_the_whole_text_takes_the_place_of_its_remnant():
    assert restored(f"Plan: {CUT}\nGo.") == f"Plan: {PLAN}\nGo."


def test_it_is_escaped_as_the_remnant_was():
    assert json.loads(restored(json.dumps({"plan": CUT}))) == {"plan": PLAN}


def test_an_indented_remnant_is_found():
    assert restored("Plan:\n  " + CUT.replace("\n", "\n  ") + "\nGo.") == f"Plan:\n  {PLAN}\nGo."


def test_the_sources_own_copy_of_the_remnant_is_left_alone():
    source = f"{CUT} and so on, at length."
    assert restored(f"Plan: {CUT}\nReport: {source}", source=source) == f"Plan: {PLAN}\nReport: {source}"


def test_a_short_remnant_is_not_found_inside_a_word():
    assert restored("Plan: No\nNothing else.", "No. Yes.", "No") == "Plan: No. Yes.\nNothing else."


def test_what_never_arrived_is_added_at_the_end():
    assert restored("Go.", seen=UNRECORDED) == f"Go.\n\nplan:\n{PLAN}"


def test_a_structure_is_put_back_whole_or_part_by_part():
    produced, seen = {"steps": PLAN, "risk": "high tide"}, {"steps": CUT}
    assert restored(json.dumps(seen), produced, seen) == json.dumps(produced)
    assert restored(f"Steps: {CUT}", produced, seen) == f"Steps: {PLAN}\n\nplan.risk:\nhigh tide"


def test_a_field_that_the_consumer_had_and_did_not_quote_stays_out(store):
    with ht.run("run"), ht.task("a"):
        with ht.step("planner") as step:
            plan = step.output({"steps": PLAN, "owner": "the night shift"})
        with ht.step("executor", input={"plan": plan}), ht.llm_call({"prompt": f"Steps: {PLAN[:60]}"}) as call:
            call.reply("Done.")
    _, recall = first_recall(store, store.runs())
    assert recall.messages[0].text == f"Steps: {PLAN}"


def test_a_filtered_conversation_keeps_its_prompt_and_regains_its_messages():
    prompt = f"Report.\nPlan: {CUT}\nGo."
    said = [("user", "Report."), ("tool", "Never restart."), ("assistant", PLAN)]
    produced = [{"role": role, "content": content} for role, content in said]
    assert restored(prompt, produced, [{"role": "user", "content": prompt}]) == (
        f"Report.\nPlan: {PLAN}\nGo.\n\nAn earlier tool message:\nNever restart."
    )


@pytest.mark.parametrize("name", ["graphs-openinference", "graphs-openllmetry"])
def test_an_imported_traces_call_is_sent_with_more_than_it_had(cli, store, server, name):
    cli("import", Path(__file__).parents[2] / "dialects" / "fixtures" / f"{name}.pb.gz")
    finding, recall = first_recall(store, store.runs())
    assert cli("ablate", "--call", "--model", "tiny").exit_code == 0
    restored_size, recorded_size = (sum(len(m["content"]) for m in chat["messages"]) for chat in server.chats)
    assert recorded_size == sum(len(message.text) for message in recall.call.messages)
    assert restored_size - recorded_size == finding.produced_chars - finding.seen_chars


def test_only_the_discarded_writes_of_a_merge_are_added():
    writes = (Write("security", "Block it."), Write("tests", "Ship it."))
    assert restored("Ship it.", seen="Ship it.", writes=writes) == "Ship it.\n\nplan from security:\nBlock it."


@pytest.fixture
def traced(store):
    def make(provider="openai", prompt=CUT, calls=True, **settings):
        with ht.run("app"), ht.task("t"):
            with ht.step("planner") as step:
                step.output(PLAN)
            hint = ht.handoff(PLAN, lambda plan: CUT, producer="planner", consumer="executor")
            with ht.step("executor", input=hint):
                request = {"model": "tiny", "messages": [{"role": "user", "content": prompt}], **settings}
                for _ in range(calls):
                    with ht.llm_call(request, provider=provider) as call:
                        call.reply("old")
        analysis = next(analyses(store, store.runs()[-1]))
        return analysis, next(handoff for handoff in analysis.handoffs if handoff.findings)

    return make


def test_a_call_goes_to_the_configured_openai_server_with_its_settings(traced, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1/")
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-test")
    recall = plan_recall(*traced(temperature=0, max_tokens=9, stream=True))
    recalled = send_recall(recall)
    assert (recall.server, recalled.before, recalled.after, recalled.caveats) == (f"{server.url}/v1", "old", "ok", ())
    assert server.chats == [
        {"model": "tiny", "messages": [{"role": "user", "content": PLAN}], "temperature": 0, "max_tokens": 9}
    ]
    assert server.headers[0]["Authorization"] == "Bearer key-of-the-test"


def test_an_address_in_the_trace_is_never_used_and_only_function_tools_are_offered(traced, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    with MockServer() as named_in_trace:
        tools = [{"type": "mcp", "server_url": named_in_trace.url}, {"type": "function", "function": {"name": "rm"}}]
        server.in_turn({"tool_calls": [{"function": {"name": "rm", "arguments": '{"path": "x"}'}}]})
        recalled = send_recall(plan_recall(*traced(base_url=named_in_trace.url, tools=tools)))
    assert named_in_trace.url not in str(server.chats)
    assert (recalled.after, server.chats[0]["tools"]) == ('rm({"path": "x"})', tools[1:])
    assert "by chance" in recalled.caveats[0]


def test_without_an_openai_server_it_goes_to_ollama_with_its_settings_translated(traced, server):
    wanted = {"type": "json_schema", "json_schema": {"schema": {"type": "object"}}}
    send_recall(plan_recall(*traced(temperature=0, max_tokens=9, response_format=wanted)))
    assert (server.chats[0]["options"], server.chats[0]["format"]) == (
        {"temperature": 0, "num_predict": 9},
        {"type": "object"},
    )


def test_another_model_answers_both_prompts(traced, server):
    server.reply = lambda body: body["messages"][0]["content"]
    recalled = send_recall(plan_recall(*traced("ollama")), "llama3.2:3b")
    assert (recalled.before, recalled.after) == (CUT, PLAN)


@pytest.mark.parametrize(
    ("reply", "message"),
    [(Raw(401, {"error": {"message": "Bad key."}}), "Bad key. Check OPENAI_API_KEY"), (Raw(200, "<p>"), "not answer")],
)
def test_an_openai_servers_failure_is_explained(traced, server, monkeypatch, reply, message):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.in_turn(reply)
    with pytest.raises(ServiceError, match=message):
        send_recall(plan_recall(*traced()))


def test_it_says_why_there_is_nothing_to_send(traced, server):
    with pytest.raises(InputError, match="no LLM call"):
        plan_recall(*traced(calls=False))
    with pytest.raises(InputError, match="already holds"):
        plan_recall(*traced(prompt=PLAN))
