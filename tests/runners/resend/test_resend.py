from pathlib import Path

import pytest

import handoff_trace as ht
from handoff_runners.resend import first_resend, plan_resend, send_again
from handoff_trace.errors import InputError, ServiceError
from handoff_trace.results.reader import Results
from tests.runners.mock_server import MockServer, Raw

PLAN = 'First look at the "edge" proxy\nand at its pool of connections. Then restart the cache.'
CUT = PLAN[:45]


def first(store):
    return first_resend(Results(store), Results(store).runs())


def test_a_field_that_the_consumer_had_and_did_not_quote_stays_out(store):
    with ht.run("run"), ht.task("a"):
        with ht.step("planner") as step:
            plan = step.output({"steps": PLAN, "owner": "the night shift"})
        with ht.step("executor", input={"plan": plan}), ht.llm_call({"prompt": f"Steps: {PLAN[:60]}"}) as call:
            call.reply("Done.")
    _, resend = first(store)
    assert resend.restored.body["messages"][0]["content"] == f"Steps: {PLAN}"


def test_a_task_that_went_wrong_is_chosen(store):
    with ht.run("run"):
        for task, right in (("fine", True), ("wrong", False)):
            with ht.task(task):
                with ht.step("planner") as step:
                    step.output(PLAN)
                with ht.step("executor"), ht.llm_call({"prompt": f"Steps: {PLAN[:60]}"}) as call:
                    call.reply("Done.")
                ht.score("answer", right)
    assert first(store)[0].task == "wrong"


@pytest.mark.parametrize("name", ["graphs-openinference", "graphs-openllmetry"])
def test_an_imported_traces_call_is_sent_with_more_than_it_had(cli, store, server, name):
    cli("import", Path(__file__).parents[2] / "dialects" / "fixtures" / f"{name}.pb.gz")
    finding, resend = first(store)
    assert cli("ablate", "--call", "--model", "tiny").exit_code == 0
    restored_size, recorded_size = (sum(len(m["content"]) for m in chat["messages"]) for chat in server.chats)
    assert recorded_size == sum(len(message.text) for message in resend.call.messages)
    assert restored_size - recorded_size == finding.produced_chars - finding.seen_chars - len("...")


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
        analysis = next(Results(store).analyses(Results(store).runs()[-1]))
        return analysis, next(handoff for handoff in analysis.handoffs if handoff.findings)

    return make


def test_a_call_goes_to_the_configured_openai_server_with_its_settings(traced, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1/")
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-test")
    resend = plan_resend(*traced(temperature=0, max_tokens=9, stream=True))
    resent = send_again(resend)
    assert (resend.server, resent.before, resent.after, resent.caveats) == (f"{server.url}/v1", "old", "ok", ())
    assert server.chats == [
        {"model": "tiny", "messages": [{"role": "user", "content": PLAN}], "temperature": 0, "max_tokens": 9}
    ]
    assert server.headers[0]["Authorization"] == "Bearer key-of-the-test"


def test_an_address_in_the_trace_is_never_used_and_only_function_tools_are_offered(traced, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    with MockServer() as named_in_trace:
        tools = [{"type": "mcp", "server_url": named_in_trace.url}, {"type": "function", "function": {"name": "rm"}}]
        server.in_turn({"tool_calls": [{"function": {"name": "rm", "arguments": '{"path": "x"}'}}]})
        resent = send_again(plan_resend(*traced(base_url=named_in_trace.url, tools=tools)))
    assert named_in_trace.url not in str(server.chats)
    assert (resent.after, server.chats[0]["tools"]) == ('rm({"path": "x"})', tools[1:])
    assert "by chance" in resent.caveats[0]


def test_without_an_openai_server_it_goes_to_ollama(traced, server):
    assert plan_resend(*traced()).server == f"{server.url}/v1"


def test_a_prompt_with_a_masked_secret_is_not_sent(traced):
    with pytest.raises(InputError, match="masked"):
        plan_resend(*traced(prompt=f"{CUT} Key: sk-ant-api03-{'aB3dE6gH9' * 5}"))


def test_another_model_answers_both_prompts(traced, server):
    server.reply = lambda body: body["messages"][0]["content"]
    resent = send_again(plan_resend(*traced("ollama")), "llama3.2:3b")
    assert (resent.before, resent.after) == (CUT, PLAN)


@pytest.mark.parametrize(
    ("reply", "message"),
    [(Raw(401, {"error": {"message": "Bad key."}}), "Bad key. Check OPENAI_API_KEY"), (Raw(200, "<p>"), "not answer")],
)
def test_an_openai_servers_failure_is_explained(traced, server, monkeypatch, reply, message):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.in_turn(reply)
    with pytest.raises(ServiceError, match=message):
        send_again(plan_resend(*traced()))


def test_it_says_why_there_is_nothing_to_send(traced, server):
    with pytest.raises(InputError, match="no LLM call"):
        plan_resend(*traced(calls=False))
    with pytest.raises(InputError, match="already holds"):
        plan_resend(*traced(prompt=PLAN))
