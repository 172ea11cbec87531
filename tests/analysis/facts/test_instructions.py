import pytest

from handoff_trace.analysis.facts import Retelling, is_instruction
from handoff_trace.analysis.facts.instructions import typed_sentences


@pytest.mark.parametrize(
    "sentence",
    [
        "Never edit the existing migrations.",
        "oh, please don’t amend commits - it breaks the workflow",
        "I think B is best - use the British spelling",
        "Prices must be in pence.",
        "no emojis in commit titles",
        "I don't want any new global variables.",
        "from now on ask me before deleting a fixture",
        "No MVP wording in our app.",
        "reply to each review comment please",
        "Run the linter before committing.",
        "the importer shouldn't write to the cache",
        "Bitte nicht die Migrationen ändern.",
        "Ne touche pas au dossier vendor.",
        "Don't push anything to the remote.",
        "Always set DEBUG=0 when you run the server.",
        "Could you always run ruff before you commit?",
        "All responses should be in camel case.",
    ],
)
def test_a_standing_instruction_is_told_by_its_grammar(sentence):
    assert is_instruction(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "No, go on.",
        "The hook does not fire, and I don't know why.",
        "should we always run the linter",
        "Must the tests run first?",
        "don't push the branch yet",
        "no don't set it, let's see what happens",
        "that shouldn't have failed the build",
        "run the tests again",
        "それは本質ではないです。",
        'Use the proxy as a valve."',
        "use two agents to fix all three",
        "Only the index was included.",
        "main.go:12: the field must be exported",
        "TypeError: the argument must be a string",
        "That must be the cause of the crash.",
        "Keep up the good work!",
        "Use the second option.",
        "No errors in the console now.",
    ],
)
def test_remarks_questions_logs_and_wishes_for_the_moment_are_none(sentence):
    assert not is_instruction(sentence)


def test_an_instruction_is_kept_by_one_sentence_and_not_by_scattered_words():
    rule = "Never edit the vendor files by hand."
    assert Retelling(["Vendor files are not to be edited."]).keeps(rule)
    assert not Retelling(["We edited the parser. The vendor replied. Two files failed. It is in hand."]).keeps(rule)
    assert not Retelling(["The code is in one file."]).keeps("Avoid code duplication.")


@pytest.mark.parametrize(
    ("rule", "summary", "is_kept"),
    [
        ("Never push to main.", "The work so far was pushed to main.", False),
        ("Never push to main.", "The user forbade pushes to the main branch.", True),
        ("Never edit the existing migrations.", "The existing migrations are under db.", False),
        ("Never edit the existing migrations.", "The existing migrations stay untouched.", True),
        ("Keep functions under 40 lines.", "Keep functions under 80 lines.", False),
        ("Use British spelling in the changelog.", "The changelog uses British spelling.", True),
    ],
)
def test_a_summary_keeps_an_instruction_only_as_a_rule_and_not_by_naming_its_subject(rule, summary, is_kept):
    assert Retelling([summary]).keeps(rule) is is_kept


def test_in_the_middle_of_a_long_message_only_a_firm_rule_is_the_users():
    filler = "This is a line of a page that was pasted.\n" * 12
    message = f"Use tabs here.\n{filler}Use the proxy as a valve.\nNever log tokens.\n{filler}"
    wrapped = f"<system_note>Do not check the branch.</system_note>\n{message}"
    assert list(filter(is_instruction, typed_sentences(wrapped))) == ["Use tabs here.", "Never log tokens."]
