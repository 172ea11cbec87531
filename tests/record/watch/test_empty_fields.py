"""Many slips end alike: a reply goes nowhere, and the next prompt has nothing where it belongs."""

import pytest

pytestmark = pytest.mark.slow

NOTES = "The harbour office wants the cranes inspected before the spring tides, and will not pay for night work."
SET_UP = f"""
TEMPLATE = '''Answer as {{{{"report": "..."}}}}. <notes>
{{notes}}
</notes> Be brief.'''
def research():
    return ask("Find out what the client wants.", {NOTES!r})
def write(notes):
    return ask(PROMPT)
"""
LABELLED = 'f"Write a report from these notes:\\n{notes}\\nBe brief."'


def found(project, prompt, program):
    project.write(SET_UP.replace("PROMPT", prompt) + program).exec()
    return [(each["severity"], each["message"]) for each in project.check()["findings"]]


@pytest.mark.parametrize("nothing", ["None", "''", "[]", "{}"])
def test_whatever_stands_for_nothing_is_a_loss_at_the_fields_line(project, nothing):
    [(severity, message)] = found(project, LABELLED, f"research()\nwrite({nothing})")
    assert (severity, message) == (
        "loss",
        "write's prompt has nothing for `notes`, and research's output reached no prompt.",
    )
    assert project.losses() == [("dropped", project.line("from these notes"))]


@pytest.mark.parametrize(
    ("prompt", "line"),
    [
        ('"Write a report from these notes: " + "".join(notes)', "from these notes"),
        ('textwrap.dedent(f"""\n    ## Notes on the client\n    {notes}\n    """)', "    {notes}"),
        ("TEMPLATE.format(notes=notes)", "</notes>"),
    ],
)
def test_a_field_may_be_added_on_stand_under_a_heading_or_lie_in_a_template(project, prompt, line):
    found(project, prompt, "research()\nwrite('')")
    file, _, number = project.line(line).partition(":")
    assert project.losses() == [("dropped", f"{file}:{int(number) - (line == '</notes>')}")]


@pytest.mark.parametrize(
    "prompt", ['f"Write a report for the client. {notes} Be brief."', "f'Write from these notes: {notes or None}'"]
)
def test_an_optional_sentence_and_a_field_with_a_default_are_not_blamed(project, prompt):
    [(severity, message)] = found(project, prompt, "research()\nwrite('')")
    assert (severity, "in no later prompt" in message) == ("note", True)


def test_a_field_that_another_prompt_has_filled_is_a_note(project):
    [(severity, message)] = found(project, LABELLED, "research()\nwrite('')\nwrite('Mind the tides at the quay.')")
    assert (severity, "nothing for `notes`" in message) == ("note", True)


def test_a_field_that_is_always_empty_is_a_note_where_every_reply_is_passed_on(project):
    program = "notes = research()\nwrite('')\nask(f'Check this: {notes}')"
    assert found(project, LABELLED, program) == [("note", "write's prompt has nothing for `notes`.")]


def test_a_history_may_be_empty_in_its_first_round(project):
    assert found(project, LABELLED, "notes = research()\nwrite('')\nwrite(notes)") == []


def test_a_field_of_a_template_from_a_file_is_known_by_the_line_that_fills_it(project):
    project.write("Write a report from these notes: {notes}\nBe brief.", "report.txt", prelude=False)
    found(project, "open('report.txt').read().format(notes=notes)", "research()\nwrite(None)")
    assert project.losses() == [("dropped", project.line("report.txt"))]


def test_a_field_that_another_step_had_empty_before_the_reply_was_made_is_not_where_that_belongs(project):
    program = f"def plan(notes):\n    return ask(brief(notes))\nbrief = lambda notes: {LABELLED}\n"
    program += "ask('Say hello.')\nplan('')\nresearch()\nwrite('')"
    assert {severity for severity, _ in found(project, "brief(notes)", program)} == {"note"}


def test_a_prompt_may_end_in_the_label_that_its_examples_have_filled(project):
    examples = "''.join(f'Text: {text}\\nClassification: {label}' for text, label in [('Buy now', 'spam')])"
    prompt = examples + " + f' Text: {notes}\\nClassification:'"
    assert found(project, prompt, "write(research())") == []


def test_each_task_is_told_of_an_empty_field_in_a_system_message_that_they_share(project):
    prompt = "[{'role': 'system', 'content': TEMPLATE.format(notes=None)}, {'role': 'user', 'content': notes}]"
    program = "research()\nfor task in 'ab':\n    with ht.task(task):\n        write(task)"
    assert found(project, prompt, program) == [("note", "write's prompt has nothing for `notes`.")] * 2


@pytest.mark.parametrize("form", ["action: answer\nreason: {}", '{{"action": "answer", "reason": "{}"}}'])
def test_a_field_may_be_empty_because_the_reply_chose_to_do_without(project, form):
    program = f"def decide():\n    ask('Search or answer?', {form.format(NOTES + ' ' + NOTES)!r})\ndecide()\nwrite('')"
    assert [severity for severity, _ in found(project, LABELLED, program)] == ["note"]
