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
    ],
)
def test_remarks_questions_logs_and_wishes_for_the_moment_are_none(sentence):
    assert not is_instruction(sentence)


def test_an_instruction_is_kept_by_one_sentence_and_not_by_scattered_words():
    rule = "Never edit the vendor files by hand."
    assert Retelling(["Vendor files are not to be edited."]).keeps(rule)
    assert not Retelling(["We edited the parser. The vendor replied. Two files failed. It is in hand."]).keeps(rule)
    assert not Retelling(["The code is in one file."]).keeps("Avoid code duplication.")


def test_in_the_middle_of_a_long_message_only_a_firm_rule_is_the_users():
    filler = "This is a line of a page that was pasted.\n" * 12
    message = f"Use tabs here.\n{filler}Use the proxy as a valve.\nNever log tokens.\n{filler}"
    wrapped = f"<system_note>Do not check the branch.</system_note>\n{message}"
    assert list(filter(is_instruction, typed_sentences(wrapped))) == ["Use tabs here.", "Never log tokens."]
