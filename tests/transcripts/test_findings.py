"""What the ordinary analysis makes of a transcript's spans."""

import json
from itertools import product

import pytest

from handoff_trace.transcripts import building
from tests.transcripts.writing import SAMPLES, Claude, imported, write

RULE = "Never edit the files under db/migrations."
REPORT = " ".join(f"Module {name} opens the ledger twice and leaks handle {n}." for n, name in enumerate("abcdefgh"))
WORDS = ["".join(letters) for letters in product("bdfgklmnpr", "aeiou", "stvwxz")]
LOG = "\n".join(f"{WORDS[n]} is owed {n * 7} pence since day {n * 13}" for n in range(300))
PREVIEW = f"<persisted-output>\nFull output saved to: /gone/1.txt\n\nPreview:\n{LOG[:500]}\n...\n</persisted-output>"


def findings(store, *paths):
    return [finding for analysis in imported(store, *paths) for finding in analysis.findings]


def verdicts(store, *paths):
    return [(finding.severity, finding.kind, finding.producer) for finding in findings(store, *paths)]


def test_a_compaction_quotes_the_instruction_that_it_lost_and_no_chatter(store):
    (finding,) = findings(store, SAMPLES / "claude_compaction.jsonl")
    assert finding.instructions == (finding.lost,)
    assert finding.lost.startswith("Never edit the existing files")


def test_the_commands_tell_a_lost_instruction_once_and_cached_tokens_apart(cli):
    cli("import", str(SAMPLES / "claude_compaction.jsonl"))
    (note,) = (line for line in cli("check").stdout.splitlines() if "(omitted)" in line)
    assert "Never edit the existing files" in note
    assert "claude_compaction.jsonl:" in note
    assert " cached)" in cli("summary").stdout


@pytest.mark.parametrize("trace_chars", [building.TRACE_CHARS, 1], ids=["in one trace", "in a trace each"])
def test_an_instruction_that_one_summary_kept_is_reported_at_the_one_that_drops_it(
    store, tmp_path, monkeypatch, trace_chars
):
    monkeypatch.setattr(building, "TRACE_CHARS", trace_chars)
    main = Claude().user(f"Add a column. {RULE}").reply("I have added the column.")
    main.compact("The user wants a column. The files in db/migrations must not be edited.").reply("What is next?")
    main.user("Now add an index.").reply("I have added the index.")
    line = len(main.compact("A column and an index were added to the table.").rows)
    path = write(tmp_path / "s.jsonl", main.reply("All is done.").rows)
    assert [(f.instructions, f.source) for f in findings(store, path)] == [((RULE,), f"{path}:{line}")]


def test_an_instruction_is_reported_once_however_many_compactions_follow(store, tmp_path):
    main = Claude().user(f"Add a column. {RULE}").reply("I have added the column.")
    main.compact("The user wanted a column, which was added.").reply("What is next?")
    main.compact("A column was added to the table, and nothing is left.").reply("All is done.")
    assert [f.instructions for f in findings(store, write(tmp_path / "s.jsonl", main.rows))] == [(RULE,)]


def test_what_the_user_pasted_is_no_instruction(store, tmp_path):
    main = Claude().user(f"Why this?\n```\n{RULE}\n```\n> Always run the installer first.").reply("It is a warning.")
    main.compact("The user asked about a warning, which was explained.").reply("Is there more to do?")
    assert verdicts(store, write(tmp_path / "s.jsonl", main.rows)) == []


def test_of_a_very_long_message_only_the_lines_at_its_ends_are_the_users(store, tmp_path):
    main = Claude().user(f"{RULE}\n{LOG}\nAlways run the installer first.\n{LOG}").reply("It is a list.")
    main.compact("The user showed a list, which was explained.").reply("Is there more to do?")
    assert [f.instructions for f in findings(store, write(tmp_path / "s.jsonl", main.rows))] == [(RULE,)]


def test_results_that_quote_the_same_file_are_no_cuts_of_each_other(store, tmp_path):
    main = Claude().user("Run the tests.").call("1", command="cat log").result("1", LOG).call("2", command="head log")
    main.result("2", LOG[:507]).reply("They all pass.").user(LOG[:300]).reply("Those pass as well.")
    assert verdicts(store, write(tmp_path / "s.jsonl", main.rows)) == []


def test_an_unread_preview_is_a_loss_at_the_line_of_its_result(store, tmp_path):
    main = Claude().user("Run the tests.").call("0", command="ls").result("0", "a.py").call("1", command="make")
    path = write(tmp_path / "s.jsonl", main.result("1", PREVIEW, stdout=LOG).reply("They all pass.").rows)
    (finding,) = findings(store, path)
    assert (finding.severity, finding.source, finding.lost[-200:]) == ("loss", f"{path}:5", LOG[-200:])


def test_short_messages_in_a_row_and_whole_json_before_other_text_are_no_findings(store, tmp_path):
    main = Claude().user("can you fix it?").user("this one :)").call("1", command="gh api pulls")
    main.result("1", '{"hunk": "func main() {"}\nThe shell was reset.').reply("It is mended now.")
    assert verdicts(store, write(tmp_path / "s.jsonl", main.rows)) == []


PASSES = "\n".join(f"tests/test_{word}.py::test_total PASSED" for word in WORDS)
HITS = "\n".join(f"src/{word}.py:{n}: ERROR = refund({n})" for n, word in enumerate(WORDS))
RECORDS = json.dumps([{"name": word, "state": "open since March"} for word in WORDS], indent=1)
FAILED, OTHER = "FAILED tests/test_refund.py::test_rounding", "FAILED tests/test_tax.py::test_rate"
DIFF = "\n".join(
    f"diff --git a/src/{name} b/src/{name}\n{LOG[4000 * n : 4000 * (n + 1)]}"
    for n, name in enumerate(("orders.py", "tax.py", "refund.py"))
)
COMMENT = "We have moved the rounding into the ledger module so that every caller gets the same total. " * 2


def previewed(whole):
    return PREVIEW.replace(LOG[:500], whole[:500]), whole


def marked(marker, end="and so it ends"):
    return f"{LOG[:2000]}\n{marker}\n{end}", ""


# The call, what was shown and what was printed, the next call if there is one, and the rule that decides.
CUTS = [
    ("cat debts", previewed(LOG), "ls", "cut"),
    ("cat debts", previewed(LOG), "tail -1 /gone/1.txt", "opened"),
    ("cat debts", previewed(LOG), "cat debts | grep bas", "asked_again"),
    ("cat debts | head -300", previewed(LOG), None, "sample"),
    ("find src", previewed("\n".join(f"src/{word}.py" for word in WORDS)), None, "listing"),
    (f"post '{COMMENT}'", previewed(f"{LOG}\n{COMMENT}"), None, "own_work"),
    ("pytest", previewed(PASSES), None, "only_passes"),
    ("pytest", previewed(f"{PASSES}\n{FAILED}"), "ls", "failure_cut"),
    ("pytest", previewed(f"{PASSES}\n{FAILED}"), "head -1 /gone/1.txt", "failure_cut"),
    ("pytest", previewed(f"{OTHER}\n{PASSES}\n{FAILED}"), "ls", "failure_cut"),
    ("pytest", previewed(f"{OTHER}\n{PASSES}\n{FAILED}"), "pytest -x", "asked_again"),
    ("grep refund", previewed(HITS), "ls", "listing"),
    ("grep refund", previewed(HITS), None, "cut"),
    ("issues", previewed(RECORDS), "ls", "listing"),
    ("issues", previewed(RECORDS), None, "cut"),
    ("comments", previewed(json.dumps([{"body": LOG}, {"body": PASSES}])), "ls", "cut"),
    ("make", marked("... [9000 characters truncated] ...", FAILED), "ls", "seen_failing"),
    ("make", marked("... [9000 characters truncated] ...", FAILED), None, "marker"),
    ("make", marked("... [90 characters truncated] ..."), None, "slight"),
    ("make", marked("... [9000 characters truncated] ..."), "ls", "marker"),
    ("cat debts", marked("…9000 tokens truncated…", LOG[-500:]), "ls", "browsed"),
    ("cat debts", marked("…9000 tokens truncated…", LOG[-500:]), None, "marker"),
    ("run(max_tokens=500)", marked("…9000 tokens truncated…"), None, "sample"),
    ("run(max_tokens=9000)", marked("…9000 tokens truncated…"), None, "marker"),
    ("make", marked("... (truncated)"), None, "own_marker"),
    ("git diff", previewed(DIFF), "ls", "cut"),
    ("git diff", previewed(DIFF), "cat src/tax.py", "cut"),
    ("git diff", previewed(DIFF), "cat src/tax.py src/refund.py", "asked_again"),
    ("git diff", (f"{DIFF[:2000]}…9000 tokens truncated…{LOG[-500:]}", ""), "cat src/refund.py", "marker"),
    ("git diff", (f"{DIFF[:2000]}…9000 tokens truncated…{LOG[-500:]}", ""), "cat src/orders.py", "asked_again"),
]


@pytest.mark.parametrize(("command", "result", "then", "rule"), CUTS, ids=[f"{n} {c[3]}" for n, c in enumerate(CUTS)])
def test_what_was_cut_and_what_the_model_did_next_decide(store, tmp_path, command, result, then, rule):
    main = Claude().user("Look into it.").call("0", command="pwd").result("0", "a long folder " * 300)
    main.call("1", command=command).result("1", result[0], stdout=result[1])
    if then:
        main.call("2", command=then).result("2", "ok")
    (analysis,) = imported(store, write(tmp_path / "s.jsonl", main.reply("All is in order.").rows))
    assert rule in [ruling.rule for ruling in analysis.rulings]
    assert [f.evidence for f in analysis.findings] == [rule] * (rule in ("cut", "failure_cut", "marker"))
    assert all(FAILED in f.message for f in analysis.findings if f.evidence == "failure_cut")


def test_a_command_that_is_run_again_with_a_filter_was_asked_again_whatever_its_description(store, tmp_path):
    main = Claude().user("Look into it.").call("0", command="debts list --help").result("0", "It lists debts.")
    main.call("1", command="debts list", description="See every open item").result("1", PREVIEW, stdout=LOG)
    main.call("2", command="debts list | jq .name", description="Names only").result("2", "bas")
    assert findings(store, write(tmp_path / "s.jsonl", main.reply("All is in order.").rows)) == []


def test_saved_json_that_was_opened_lost_no_fields(store, tmp_path):
    shown, whole = previewed(json.dumps({"threads": [{"body": line} for line in LOG.splitlines()]}))
    main = Claude().user("Read the comments.").call("1", command="comments").result("1", shown, stdout=whole)
    main.call("2", command="jq length /gone/1.txt").result("2", "300").reply("There are three hundred.")
    assert findings(store, write(tmp_path / "s.jsonl", main.rows)) == []


@pytest.mark.parametrize(("marker", "notes"), [("... (truncated)", 0), ("[900 lines truncated]", 1)])
def test_a_marker_in_what_the_agent_adds_counts_if_it_gives_an_amount(store, tmp_path, marker, notes):
    main = Claude().user("Hello there.").user(marked(marker)[0], isMeta=True).reply("It is a list of debts.")
    assert len(verdicts(store, write(tmp_path / "s.jsonl", main.rows))) == notes


@pytest.mark.parametrize(
    ("block", "count"), [({"type": "thinking", "thinking": LOG}, 0), (LOG, 1)], ids=["thought", "said"]
)
def test_a_reply_that_ran_out_while_thinking_lost_nothing(store, tmp_path, block, count):
    main = Claude().user("List the debts.").reply(block if count else [block])
    main.rows[-1]["message"]["stop_reason"] = "max_tokens"
    assert len(verdicts(store, write(tmp_path / "s.jsonl", main.reply("There are many.").rows))) == count


def test_code_that_names_a_trimmed_text_is_no_marker(store, tmp_path):
    main = Claude().user("Read it.").call("1", "Read").result("1", "while (at < trimmed.length - 1) { at++ }")
    assert verdicts(store, write(tmp_path / "s.jsonl", main.reply("It is a loop.").rows)) == []


def test_a_marker_in_what_the_user_pasted_is_no_cut(store, tmp_path):
    main = Claude().user("Hello there.").reply("Hello.").user(f"Why this?\n{marked('[40 lines truncated]')[0]}")
    assert verdicts(store, write(tmp_path / "s.jsonl", main.reply("It is a list of debts.").rows)) == []


def test_the_same_screenshot_twice_is_no_loss(store, tmp_path):
    shot = [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGVsbG8="}}]
    main = Claude().user("Look at it twice.").call("1", "Shot").result("1", shot).call("2", "Shot").result("2", shot)
    assert verdicts(store, write(tmp_path / "s.jsonl", main.reply("Nothing has changed.").rows)) == []


def test_each_marked_result_is_a_note(store, tmp_path):
    main = Claude().user("Run the tests.")
    for n in "12":
        main.call(n, command=f"target{n}").result(n, f"Building target {n}.\n... [{n}0 lines truncated] ...\nFailed.")
    path = write(tmp_path / "s.jsonl", main.reply("Both have failed.").rows)
    assert verdicts(store, path) == [("note", "truncated", "Bash")] * 2


@pytest.mark.parametrize(("command", "notes"), [("gh api pulls", 1), ("gh api pulls | head -c 60", 0)])
def test_json_that_breaks_off_is_a_note_unless_the_model_asked_for_its_head(store, tmp_path, command, notes):
    main = Claude().user("List them.").call("1", command=command).result("1", '{"pulls": [{"title": "Mend the led')
    assert len(verdicts(store, write(tmp_path / "s.jsonl", main.reply("There is one.").rows))) == notes


def test_a_result_whose_row_is_missing_is_unseen_and_no_loss(store, tmp_path):
    main = Claude().user("Run the tests.").call("1", command="make").result("1", "It is built.").call("2", command="ls")
    main.compact("The user asked for the tests, and the build is done.").reply("I will go on.")
    assert verdicts(store, write(tmp_path / "s.jsonl", main.rows)) == []


def test_a_result_that_is_written_before_its_call_answers_it(store, tmp_path):
    main = Claude().user("Run the tests.").call("1", command="ls").result("1", "a.py").call("2", command="make all")
    rows = main.result("2", "It is built, with no warning.").reply("It builds without a warning.").rows
    rows[3], rows[4] = rows[4], rows[3]
    (analysis,) = imported(store, write(tmp_path / "s.jsonl", rows))
    assert (list(analysis.findings), analysis.trace.calls[-1].messages[-1].text) == (
        [],
        "It is built, with no warning.",
    )


def delegated(folder, main, child):
    write(folder / "s" / "subagents" / "agent-a1.jsonl", child.rows)
    return write(folder / "s.jsonl", main.rows).parent


def auditor():
    return Claude("c", 2, isSidechain=True, agentId="a1").user("Audit the modules for leaks.")


def asking(**more):
    return Claude().user("Find the leaks.").call("1", "Agent", prompt="Audit the modules for leaks.", **more)


def test_a_sign_off_in_place_of_a_report_is_told_with_the_report(store, tmp_path):
    tick = {"type": "tool_use", "id": "t", "name": "TodoWrite", "input": {}}
    child = auditor().reply([{"type": "text", "text": REPORT}, tick]).result("t", "Ticked.")
    main = asking().result("1", "The audit is complete, see above.", agentId="a1").reply("The audit has been done.")
    (finding,) = findings(store, delegated(tmp_path / "p", main, child.reply("The audit is complete, see above.")))
    assert (finding.kind, finding.producer, finding.consumer, finding.lost) == ("dropped", "sub-agent", "main", REPORT)


NOTICE = f"<task-notification>\n<task-id>a1</task-id>\n<result>{REPORT}</result>\n</task-notification>"
ENDINGS = {
    "never delivered": (lambda main: main.reply("I found no leak in any module."), ["loss"]),
    "delivered": (lambda main: main.user(NOTICE).reply("Eight modules leak a handle."), []),
    "still working": (lambda main: main.call("3", command="ls"), []),
    "queued": (
        lambda main: main.row("queue-operation", operation="enqueue", content=NOTICE).reply("I wait."),
        ["note"],
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_background_report_is_lost_once_the_agent_has_answered_without_it(store, tmp_path, ending):
    end, severities = ENDINGS[ending]
    main = asking(run_in_background=True).result("1", "Async agent launched.", agentId="a1", isAsync=True)
    end(main.call("2", command="ls").result("2", "a.py b.py").call("4", command="pwd").result("4", "/app"))
    found = findings(store, delegated(tmp_path / "p", main, auditor().reply(REPORT)))
    assert [(finding.severity, finding.lost) for finding in found] == [(each, REPORT) for each in severities]


@pytest.mark.parametrize(("then", "severities"), [("cat /gone/1.txt", []), ("ls", ["loss"])])
def test_a_report_that_was_saved_to_a_file_is_lost_only_if_that_is_not_read(store, tmp_path, then, severities):
    main = (
        asking().result("1", PREVIEW, agentId="a1").call("2", command=then).result("2", LOG if "cat" in then else "a")
    )
    found = findings(store, delegated(tmp_path / "p", main.reply("All is in order."), auditor().reply(LOG)))
    assert [finding.severity for finding in found] == severities


def test_a_finished_report_in_whose_place_an_error_came_is_lost(store, tmp_path):
    error = {"type": "tool_result", "tool_use_id": "1", "content": "The agent could not be reached.", "is_error": True}
    main = (
        asking().call("2", command="ls").result("2", "a.py").call("3", command="ls").result("3", "b.py").user([error])
    )
    found = findings(store, delegated(tmp_path / "p", main.reply("I found no leak."), auditor().reply(REPORT)))
    assert [(finding.severity, finding.lost) for finding in found] == [("loss", REPORT)]


AFTER_A_HIDDEN_FAILURE = {
    "it is about to be read": lambda main: main.call("2", command="cat /gone/1.txt"),
    "a second run names it": lambda main: (
        main.call("2", command="pytest -q").result("2", "FAILED tests/pay.py::test_refund").reply("One test fails.")
    ),
}


@pytest.mark.parametrize("then", AFTER_A_HIDDEN_FAILURE)
def test_a_failure_in_the_part_that_was_cut_is_no_loss_if_the_model_gets_to_it(store, tmp_path, then):
    shown, whole = previewed(f"{PASSES}\ntests/pay.py::test_refund FAILED [100%]")
    main = Claude().user("Look into it.").call("1", command="pytest").result("1", shown, stdout=whole)
    assert findings(store, write(tmp_path / "s.jsonl", AFTER_A_HIDDEN_FAILURE[then](main).rows)) == []
