import handoff_trace as ht
from tests.reports.recorded import HOSTILE, PLAN, record


def test_it_shows_the_findings_grades_prompts_and_replies_of_a_task(cli):
    record("run", {"a": [1], "b": [0]}, keep=31)
    text = cli("show", "--task", "a").stdout
    for part in (
        "task a",
        "✓ right: cause",
        "expected: flag",
        "plan cut to 31 characters",
        "user: Answer.",
        "reply: answer",
    ):
        assert part in text
    assert text.count(PLAN) == 1


def test_without_a_task_it_shows_one_that_went_wrong(cli):
    record("run", {"a": [1], "b": [0], "c": [1]}, keep=31)
    assert "task b" in cli("show").stdout.splitlines()[0]


def test_an_unknown_task_names_those_that_there_are(cli):
    record("run", {"first": [1], "second": [0]})
    result = cli("show", "--task", "third")
    assert (result.exit_code, "It has first, second." in result.stderr) == (2, True)


def chat(prompts):
    with ht.run("run"), ht.task("t"), ht.step("agent"):
        for messages, reply in prompts:
            with ht.llm_call({"model": "m", "messages": messages}) as call:
                call.reply(reply)


def test_repeated_history_is_shown_once_and_what_left_it_as_a_gap(cli):
    history, prompts = [{"role": "system", "content": "Be brief."}], []
    for turn in range(4):
        history.append({"role": "user", "content": f"question {turn}"})
        prompts.append(([history[0], *history[1:][-5:]], f"answer {turn}"))
        history.append({"role": "assistant", "content": f"answer {turn}"})
    chat(prompts)
    steps = cli("show").stdout.partition("step agent")[2]
    assert [steps.count(text) for text in ("Be brief.", "question 1", "answer 1")] == [1, 1, 1]
    assert "⟨m1–m5 again⟩" in steps
    assert "⟨m1, m4–m7 again⟩" in steps


def test_a_shortened_text_says_so_and_all_prints_it_whole(cli):
    long = " ".join(f"word{n}" for n in range(1000))
    chat([([{"role": "user", "content": long}], "ok")])
    assert f"{len(long) - 1200:,} characters left out" in cli("show").stdout
    assert long in cli("show", "--all").stdout


def test_payloads_cannot_drive_the_terminal_or_pass_for_a_step(cli):
    chat([([{"role": "user", "content": f"{HOSTILE}\nstep forged (1 ms)"}], "ok")])
    text = cli("show").stdout
    assert "\x1b" not in text
    assert not [line for line in text.splitlines() if line.strip().startswith("step forged")]
