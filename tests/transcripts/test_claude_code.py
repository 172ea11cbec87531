import json

import pytest

from handoff_trace.results.usage import Usage
from tests.transcripts.writing import SAMPLES, Claude, imported, prompt, unseen, usage, write

BRIEF = "List everything that uses the old tax module, including dynamic imports."
REPORT = (
    "The web shop and the admin pages no longer use the module. The nightly invoice job still loads it by name from "
    "a settings file, so deleting it would stop invoicing. Two tests import it as well, and both can go with it."
)
LOG = "\n".join(f"tests/test_orders.py::test_case_{n} PASSED" for n in range(80)) + "\ntest_refund_rounding FAILED"


def test_a_reply_of_several_rows_is_one_call_with_its_greatest_output(store):
    assert usage(imported(store, SAMPLES / "claude_compaction.jsonl")) == Usage(5, 5 * 2305, 733, 5 * 2000)


def test_a_compaction_names_the_instruction_that_its_summary_lacks(store, cli):
    (analysis,) = imported(store, SAMPLES / "claude_compaction.jsonl")
    (finding,) = (finding for finding in analysis.findings if finding.kind == "omitted")
    assert finding.step == "compaction"
    assert "Never edit the existing files" in finding.lost
    assert "go on" not in finding.lost
    assert all(call.rebuilt for call in analysis.trace.calls)
    (path,) = json.loads(cli("why", "never edit migrations", "--json").stdout)["paths"]
    assert path["vanished_at"] == "compaction"


def test_turns_that_a_compaction_preserves_follow_its_summary(store, tmp_path):
    rows = Claude().user("First.").reply("One.").user("Second.").reply("Two.")
    rows.compact("In short.", preservedSegment={"headUuid": "s-2", "tailUuid": "s-3"}).user("Third.").reply("Three.")
    (analysis,) = imported(store, write(tmp_path / "s.jsonl", rows.rows))
    assert [text for _, text in prompt(analysis.trace.calls[-1])] == ["In short.", "Second.", "Two.", "Third."]


def test_output_that_was_cut_is_a_finding_unless_it_was_read_again(store):
    unread, read = (
        next(each for each in imported(store, SAMPLES / name) if each.trace.root.source.endswith(name))
        for name in ("claude_preview_unread.jsonl", "healthy_claude_preview_read.jsonl")
    )
    (finding,) = unread.findings
    assert finding.kind == "truncated"
    assert "test_refund_rounding FAILED" in finding.lost
    assert read.findings == []


@pytest.mark.parametrize("place", ["inside", "outside", "linked", "file named"])
def test_a_saved_output_is_read_only_from_a_folder_that_was_named(store, tmp_path, place):
    folder, elsewhere = tmp_path / "project", tmp_path / "b1.txt"
    saved = folder / "s" / "tool-results" / "b1.txt"
    saved.parent.mkdir(parents=True)
    elsewhere.write_text(LOG)
    if place == "linked":
        saved.symlink_to(elsewhere)
    elif place != "outside":
        saved.write_text(LOG)
    shown = f"<persisted-output>\nOutput too large. Full output saved to: {elsewhere}\n\nPreview:\n{LOG[:300]}"
    file = write(folder / "s.jsonl", Claude().user("Test.").call("t").result("t", shown).reply("Fine.").rows)
    (analysis,) = imported(store, file if place == "file named" else folder)
    (tool,) = (node for node in analysis.trace.nodes if node.name == "Bash")
    assert tool.output == (LOG if place == "inside" else shown)


def test_a_sub_agents_brief_and_report_are_handoffs(store):
    (analysis,) = imported(store, SAMPLES / "claude_report_cut")
    assert {(h.key, h.writes[0].producer, h.consumer) for h in analysis.handoffs if not h.inferred} == {
        ("brief", "main", "Explore"),
        ("report", "Explore", "main"),
    }
    (finding,) = (finding for finding in analysis.findings if finding.is_loss)
    assert (finding.kind, finding.producer) == ("truncated", "Explore")
    assert "would stop invoicing" in finding.lost


def delegating():
    return Claude().user("What uses the tax module?").call("t", "Task", prompt=BRIEF, subagent_type="Explore")


def explorer(**fields):
    return Claude("a", 2, isSidechain=True, **fields).user(BRIEF).call("g").result("g", "jobs/settings.ini")


@pytest.mark.parametrize("place", ["subagents", "beside", "inline", "progress"])
def test_a_sub_agent_is_found_wherever_a_version_keeps_its_rows(store, tmp_path, place):
    main, child = delegating(), explorer(**({} if place == "inline" else {"agentId": "a1"})).reply(REPORT)
    if place == "inline":
        main.rows += child.rows
    elif place == "progress":
        for row in child.rows[:-1]:
            main.row("progress", parentToolUseID="t", data={"type": "agent_progress", "message": row})
    else:
        write(tmp_path / "p" / ("s/subagents" if place == "subagents" else "") / "agent-a1.jsonl", child.rows)
    main.result("t", f"{REPORT}\nagentId: a1 (for resuming)", **({} if place == "inline" else {"agentId": "a1"}))
    write(tmp_path / "p" / "s.jsonl", main.reply("Keep it.").rows)
    (analysis,) = imported(store, tmp_path / "p")
    (step,) = (step for step in analysis.trace.steps if step.name == "Explore")
    assert (step.input, step.output, analysis.trace.by_id[step.parent_id].name) == (BRIEF, REPORT, "Task")
    assert usage([analysis]).llm_calls == (3 if place == "progress" else 4)
    assert analysis.findings == []


@pytest.mark.parametrize("delivered", [True, False])
def test_the_report_of_a_sub_agent_in_the_background_must_arrive(store, tmp_path, delivered):
    main = delegating().result("t", "Async agent launched successfully.", agentId="a1", isAsync=True).reply("Waiting.")
    for _ in range(5):
        main.row("progress", data={"type": "hook_progress"})
    if delivered:
        main.user(f"<task-notification>\n<result>{REPORT}</result>\n</task-notification>").reply("Keep it.")
    write(tmp_path / "p" / "s.jsonl", main.user("Delete it now.").reply("It is deleted.").rows)
    write(tmp_path / "p" / "agent-a1.jsonl", explorer(agentId="a1").reply(REPORT).rows)
    (analysis,) = imported(store, tmp_path / "p")
    assert [(f.kind, f.producer) for f in analysis.findings] == ([] if delivered else [("dropped", "Explore")])


def test_sub_agents_are_not_read_unless_named_and_join_when_they_are(store):
    (file,) = (SAMPLES / "claude_report_cut").glob("*.jsonl")
    (alone,) = imported(store, file)
    assert usage([alone]).llm_calls == 2
    assert "name the folder" in unseen(alone)
    (whole,) = imported(store, file.parent)
    assert usage([whole]).llm_calls == 4
    assert "name the folder" not in unseen(whole)


def test_only_what_the_person_typed_has_the_users_role(store, tmp_path):
    rows = Claude().user("Base directory for this skill: always plan first.", isMeta=True)
    rows.user([{"type": "text", "text": text} for text in ("<ide_selection>x</ide_selection>", "Fix this.")])
    rows.user("<command-name>/review</command-name>\n<command-args>only the parser</command-args>").call("t")
    rows.rows += [
        {"type": "queue-operation", "operation": name, "content": "Use tabs."} for name in ("enqueue", "remove")
    ]
    rows.row("attachment", attachment={"type": "queued_command", "prompt": "Use tabs."})
    rows.result("t", "The user doesn't want to proceed with this tool use. To go on, the user said:\nNever push.")
    (analysis,) = imported(store, write(tmp_path / "s.jsonl", rows.reply("Understood.").rows))
    typed = [text for role, text in prompt(analysis.trace.calls[-1]) if role == "user"]
    assert typed == ["Fix this.", "/review only the parser", "Use tabs.", "Never push."]


def test_after_a_rewind_prompts_lack_what_was_undone(store, tmp_path):
    rows = Claude().user("First.").reply("One.").user("Second.").reply("Two.").user("Other.", parentUuid="s-1")
    (analysis,) = imported(store, write(tmp_path / "s.jsonl", rows.reply("Three.").rows))
    assert [text for _, text in prompt(analysis.trace.calls[-1])] == ["First.", "One.", "Other."]


def test_cleared_results_leave_the_prompt(store, tmp_path):
    rows = Claude().user("Test.").call("t").result("t", LOG).reply("One fails.")
    rows.row("system", subtype="microcompact_boundary", microcompactMetadata={"compactedToolIds": ["t"]})
    (analysis,) = imported(store, write(tmp_path / "s.jsonl", rows.user("Which?").reply("Unknown.").rows))
    _, before, after = analysis.trace.calls
    assert (prompt(before)[2], prompt(after)[2]) == (("tool", LOG), ("tool", "[Old tool result content cleared]"))


RESAVED = {
    "pretty-printed": lambda rows: "\n".join(json.dumps(row, indent=2) for row in rows),
    "in one list": lambda rows: json.dumps(rows, indent=2),
    "with CR line ends": lambda rows: "\r".join(map(json.dumps, rows)),
    "with counts as floats": lambda rows: "\n".join(map(json.dumps, rows)).replace('s": 10', 's": 10.0'),
}


@pytest.mark.parametrize("how", RESAVED)
def test_a_transcript_that_another_tool_saved_again_reads_the_same(store, tmp_path, how):
    rows = Claude().user("List the files.").call("1", command="ls").result("1", "a.py").reply("There is one.").rows
    (path := tmp_path / "s.json").write_text(RESAVED[how](rows), newline="")
    (analysis,) = imported(store, path)
    assert [call.output_tokens for call in analysis.trace.calls] == [10, 10]
