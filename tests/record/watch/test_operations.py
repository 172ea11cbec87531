"""Each way to cut, from the line that runs it to the finding."""

import inspect
from pathlib import Path

import pytest

from tests.record.watch import plain_programs, spellings
from tests.record.watch.watching import Project, short

SOURCE, CASES = spellings.program()


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("spellings")).write(SOURCE, prelude=False)
    project.exec()
    losses = {}
    for finding in project.check()["findings"]:
        losses.setdefault(finding["task"], []).extend([finding] * (finding["severity"] == "loss"))
    return losses


@pytest.mark.parametrize("spelling", spellings.LOSSY)
def test_a_cut_is_one_loss_at_its_line(swept, spelling):
    for origin in spellings.SOURCES:
        task, line = CASES[spelling, origin]
        found = [(each["kind"], short(each["source"]), each["basis"]) for each in swept.get(task, [])]
        assert set(found) == {("truncated", f"app.py:{line}", "observed")}, origin
        assert len(found) == 1 or "for line in lines)" in spelling, origin


@pytest.mark.parametrize("spelling", spellings.HEALTHY)
def test_what_only_looks_like_a_cut_is_no_loss(swept, spelling):
    for origin in spellings.SOURCES:
        assert [each["message"] for each in swept.get(CASES[spelling, origin][0], [])] == [], origin


PLAIN = Path(plain_programs.__file__)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("plain"))
    project.exec(str(PLAIN))
    return project.check()["findings"]


@pytest.mark.parametrize("program", plain_programs.PROGRAMS, ids=lambda program: program.__name__)
def test_a_plain_program_has_its_losses_at_their_lines_and_no_other(plain, program):
    lines, first = inspect.getsourcelines(program)
    marked = {f"{PLAIN.name}:{number}" for number, line in enumerate(lines, first) if line.endswith("# lost\n")}
    found = [finding for finding in plain if (finding["task"], finding["severity"]) == (program.__name__, "loss")]
    assert {short(finding["source"]) for finding in found} == marked, [finding["message"] for finding in found]


def test_words_that_the_program_put_around_a_variable_are_not_even_a_note(plain):
    own = [finding for finding in plain if finding["task"].startswith("one_step_gets_a_topic")]
    assert [finding["message"] for finding in own if finding["kind"] == "truncated"] == []


def test_a_reply_is_not_the_answer_just_because_the_same_function_asks_last(plain):
    [note] = [finding for finding in plain if finding["task"].startswith("one_function_forgets")]
    assert "is in no later prompt" in note["message"]


@pytest.mark.parametrize(
    ("program", "said"),
    [
        ("a_pattern_takes_the_first_line_of_a_plan", "The rest is in no prompt"),
        ("a_filter_drops_the_line_without_a_number", "The rest is in no prompt"),
        ("a_replys_last_field_is_never_read", "`warnings` is in no later prompt"),
        ("a_document_is_asked_for_by_a_key_that_messages_have", "asked for `role`"),
        ("a_window_slides_over_the_system_message", "without the system message"),
        ("a_system_message_is_the_text_none", "system message that is empty or just says None"),
        ("a_key_is_mistaken_whose_words_the_prompt_has", "The mapping has `complaint`."),
        ("a_replys_list_of_actions_is_never_passed_on", "The rest is in no prompt"),
        ("a_coroutine_is_put_into_a_prompt", "in place of that object's content"),
        ("a_prompt_has_what_javascript_prints_for_no_value", 'has "undefined" in place of a value'),
        ("the_best_of_hits_that_another_function_ranked_are_kept", "had ranked"),
        ("a_traceback_quotes_an_object", None),
        ("a_table_is_printed_with_rows_left_out", "[100 rows x 2 columns]"),
        ("the_best_of_scored_hits_are_kept", "had ranked"),
        ("pages_stop_short_of_the_end", "on no page"),
        ("pages_are_narrower_than_their_step", "on no page"),
        ("pages_overlap_and_cover_the_text", None),
        ("a_pattern_takes_the_code_and_leaves_its_explanation", None),
        ("a_plans_items_are_taken_and_its_farewell_left", None),
        ("a_replys_reasoning_is_never_read", None),
        ("a_routers_reasoning_is_never_read", None),
    ],
)
def test_what_code_leaves_of_a_value_is_a_note_unless_it_is_reasoning_or_comment(plain, program, said):
    messages = {each["message"] for each in plain if each["task"] == program and each["kind"] != "omitted"}
    assert [said in message for message in messages] == ([True] if said else []), messages


def test_what_a_pattern_leaves_of_a_reply_has_its_own_fate(project):
    project.write("""
        steps = ["Ring the supplier about the late pallets of roof tiles.", "Move the scaffolders to next Thursday."]
        plan = ask("Make a plan.", "PLAN: " + "\\n".join([*steps, "Tell the client that the loft must be cleared."]))
        ask(f"Carry out: {re.search('PLAN: (.*)', plan)[1]}")
    """).exec()
    assert "in parts: some reached a prompt; some is unaccounted for" in project.tool("check", "--explain").stdout


def test_what_pages_leave_out_is_measured_against_all_the_pages(plain):
    [loss] = [
        each for each in plain if each["task"] == "pages_are_narrower_than_their_step" and each["severity"] == "loss"
    ]
    assert loss["seen_chars"] > loss["produced_chars"] / 2


def test_a_chat_that_keeps_only_its_users_messages_is_one_note(plain):
    [note] = [finding for finding in plain if finding["task"].startswith("a_chat_never_adds")]
    assert (note["severity"], "without the model's reply" in note["message"]) == ("note", True)


def test_a_lost_text_of_several_producers_names_the_latest_however_long_their_parts(plain):
    [loss] = [finding for finding in plain if finding["task"].startswith("an_unused_transcript")]
    assert loss["producer"] == "expert"


def test_a_key_that_no_other_line_names_is_a_note_where_nothing_is_known_to_be_lost(plain):
    [note] = [finding for finding in plain if finding["task"] == "a_rows_solution_is_kept_from_the_model"]
    assert (note["severity"], "asked for `clue`" in note["message"]) == ("note", True)


@pytest.mark.parametrize("name", ["one_function_asks_for_a_title", "one_function_asks_twice"])
def test_a_cut_whose_rest_goes_only_to_another_kind_of_prompt_is_a_note(plain, name):
    [note] = [finding for finding in plain if finding["task"].startswith(name)]
    assert "Only a different prompt" in note["message"]
