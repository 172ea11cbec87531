import json

import pytest

from handoff_trace.results.usage import Usage
from tests.transcripts.writing import SAMPLES, imported, prompt, unseen, usage, write

PARENT, CHILD = "019d7d08-46c9-7f73-affe-4e6ca9852d56", "019d7e2f-0041-7310-951c-94020254dfc9"


def row(kind, /, **payload):
    return {"timestamp": "2026-03-02T09:00:00Z", "type": kind, "payload": payload}


def message(role, text):
    return row("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}])


def call(name):
    return row("response_item", type="function_call", name=name, arguments="{}", call_id=name)


def output(name, text):
    return row("response_item", type="function_call_output", call_id=name, output=text)


def tokens(total):
    last = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 10}
    return row("event_msg", type="token_count", info={"total_token_usage": {"n": total}, "last_token_usage": last})


def test_a_repeated_count_is_no_call_and_an_encrypted_summary_is_not_seen(store):
    (analysis,) = imported(store, SAMPLES / "codex_opaque_compaction.jsonl")
    assert usage([analysis]) == Usage(3, 2700, 100, 1350)
    assert "encrypted" in unseen(analysis)
    assert [(finding.kind, finding.severity) for finding in analysis.findings] == [("truncated", "note")]
    assert [role for role, _ in prompt(analysis.trace.calls[-1])] == ["system", "user", "user"]


def test_a_readable_summary_is_a_compactions_reply(store, tmp_path):
    rows = [message("user", "Speed it up."), message("assistant", "It is the cache."), tokens(1)]
    rows += [row("compacted", message="The cache is cold."), message("assistant", "Warming it."), tokens(2)]
    (analysis,) = imported(store, write(tmp_path / "r.jsonl", rows))
    _, compaction, after = analysis.trace.calls
    assert (analysis.trace.step_of(compaction).name, compaction.reply) == ("compaction", "The cache is cold.")
    assert prompt(after) == [("user", "Speed it up."), ("context", "The cache is cold.")]


def test_of_two_messages_in_one_response_the_last_is_the_answer(store, tmp_path):
    rows = [message("user", "Review."), message("assistant", "One finding so far."), message("assistant", "Two.")]
    (analysis,) = imported(store, write(tmp_path / "r.jsonl", [*rows, tokens(1)]))
    (call,) = analysis.trace.calls
    assert (call.reply, call.replies[0].reasoning) == ("Two.", "One finding so far.")


def test_cut_output_is_whole_where_an_event_has_it(store, tmp_path):
    lines = [f"step {n} of the build took {n * 7} seconds" for n in range(40)]
    ended = row("event_msg", type="exec_command_end", call_id="build", aggregated_output="\n".join(lines))
    cut = output("build", "\n".join(["Output:", *lines[:5], "…400 tokens truncated…", *lines[-5:]]))
    rows = [message("user", "Why so slow?"), call("build"), ended, cut, tokens(1), message("assistant", "No idea.")]
    (analysis,) = imported(store, write(tmp_path / "r.jsonl", [*rows, tokens(2)]))
    (finding,) = analysis.findings
    assert lines[20] in finding.lost


@pytest.mark.parametrize("named", ["folder", "child first"])
@pytest.mark.parametrize("ids", ["time-ordered", "random"])
def test_a_childs_copy_of_its_parents_turns_is_counted_once(store, tmp_path, named, ids):
    child_id = CHILD if ids == "time-ordered" else "child"
    shared = [row("turn_context", turn_id="019d7d09-0000-7000"), message("user", "Review."), call("spawn"), tokens(1)]
    parent = [row("session_meta", id=PARENT), *shared, output("spawn", json.dumps({"agent_id": child_id}))]
    parent += [message("user", "<subagent_notification>Sound.</subagent_notification>"), message("assistant", "Fine.")]
    source = {"subagent": {"thread_spawn": {"parent_thread_id": PARENT, "agent_role": "explorer"}}}
    child = [row("session_meta", id=child_id, forked_from_id=PARENT, source=source), parent[0], *shared]
    child += [output("spawn", "You are the new agent."), row("turn_context", turn_id="019d7e30-0000-7000")]
    child += [message("user", "Read the parser."), message("assistant", "Sound."), tokens(2)]
    write(tmp_path / "p" / "b.jsonl", [*parent, tokens(2)])
    file = write(tmp_path / "p" / "a.jsonl", child)
    if named == "child first":
        imported(store, file)
    analyses = imported(store, tmp_path / "p")
    assert usage(analyses) == Usage(3, 300, 30, 180)
    (trace,) = (each.trace for each in analyses if each.trace.steps[0].name == "main")
    assert {step.name: step.input for step in trace.steps} == {"main": "Review.", "explorer": "Read the parser."}


@pytest.mark.parametrize(("is_delivered", "losses"), [(True, 0), (False, 1)])
def test_a_sub_agent_that_reports_by_a_message_is_followed(store, tmp_path, is_delivered, losses):
    report = "The parser drops the last field of every quoted row."

    def sent(text):
        return row("response_item", type="agent_message", content=[{"type": "input_text", "text": f"Payload:\n{text}"}])

    started = row("event_msg", type="sub_agent_activity", kind="started", event_id="spawn", agent_thread_id=CHILD)
    parent = [row("session_meta", id=PARENT), row("world_state", full=True), message("user", "Review."), call("spawn")]
    parent += [started, output("spawn", '{"task_name": "/root/parser"}'), tokens(1)]
    late = [sent(report if is_delivered else "Done."), message("assistant", "Reviewed."), tokens(2)]
    write(tmp_path / "p" / "b.jsonl", [*parent, *(each | {"timestamp": "2026-03-02T09:05:00Z"} for each in late)])
    source = {"subagent": {"thread_spawn": {"parent_thread_id": PARENT, "agent_role": "explorer"}}}
    child = [row("session_meta", id=CHILD, source=source), sent("Read the parser.")]
    child += [message("assistant", f"{report}\n\n<oai-mem-citation>MEMORY.md:1-28, on parsers</oai-mem-citation>")]
    write(tmp_path / "p" / "a.jsonl", [*child, tokens(1)])
    (analysis,) = imported(store, tmp_path / "p")
    assert [step.name for step in analysis.trace.steps] == ["main", "explorer"]
    assert [finding.lost for finding in analysis.findings] == [report] * losses


def test_a_search_for_tools_is_a_tool_call_and_does_not_end_the_turn(store, tmp_path):
    search = row("response_item", type="tool_search_call", call_id="s", arguments={"query": "issues"})
    rows = [message("user", "List the issues."), message("assistant", "I will look for a tool."), search]
    rows += [row("response_item", type="tool_search_output", call_id="s", tools=[]), tokens(1)]
    (analysis,) = imported(store, write(tmp_path / "r.jsonl", [*rows, message("assistant", "None."), tokens(2)]))
    assert [each.name for each in analysis.trace.calls[0].replies[0].tool_calls] == ["tool_search"]
    assert (len(analysis.trace.steps), analysis.findings) == (1, [])


def test_a_cut_result_that_a_fork_inherits_is_not_reported_again(store, tmp_path):
    cut = output("build", "step 1 of the build is done\n…4000 tokens truncated…\nstep 9 of the build is done")
    rows = [row("session_meta", id=CHILD, forked_from_id=PARENT), row("turn_context", turn_id="019d7d09-0000-7000")]
    rows += [message("user", "Build it."), call("build"), cut, tokens(1), message("assistant", "Built."), tokens(2)]
    rows += [row("turn_context", turn_id="019d7e30-0000-7000"), message("user", "Now tidy up.")]
    (analysis,) = imported(store, write(tmp_path / "r.jsonl", [*rows, message("assistant", "It is tidy."), tokens(3)]))
    assert (analysis.findings, "inherited" in [ruling.rule for ruling in analysis.rulings]) == ([], True)
