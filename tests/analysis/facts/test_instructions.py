import pytest

from handoff_trace.analysis.facts import Retelling, is_instruction
from handoff_trace.analysis.facts.instructions import typed_sentences


@pytest.mark.parametrize(
    "sentence",
    [
        "Never edit the existing migrations.",
        "oh, please don’t amend commits - it breaks the workflow",
        "It reads better that way, please use the British spelling",
        "Prices must be in pence.",
        "no emojis in commit titles",
        "I don't want any new global variables.",
        "from now on ask me before deleting a fixture",
        "No MVP wording in our app.",
        "reply to each review comment please",
        "Run the linter before committing.",
        "the importer shouldn't write to the cache",
        "Bitte nicht die Migrationen ändern.",
        "Do not push.",
        "Only modify files under src/billing.",
        "Pushing to main is not permitted.",
        "Don't work on the payments module.",
        "Do not use this library for parsing dates.",
        "Refactor the parser, but leave the tests directory alone.",
        "Make sure the public API stays backwards compatible.",
        "Ne touche pas au dossier vendor.",
        "Не трогай папку migrations.",
        "Benutze immer pnpm für dieses Projekt.",
        "Respect the dirty checkout and never revert my changes.",
        "commit the first fix (do not commit any report please)",
        "We should avoid breaking changes.",
        "Make sure you use pnpm.",
        "Don't forget to keep the changelog in German.",
        "make sure timestamps are stored as UTC",
        "Remember to tell Priya before any schema change.",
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
        "必須ではありませんが、あると良いです。",
        "The parser must accept:",
        "The total is computed but never used.",
        "Always deletes the branch after a merge.",
        "Make sure the extension runs.",
        "update the readme, and ensure all the flags are in it",
        "let's go, use the plan runner",
        "use the search skill",
        "Use the attached image to redesign the page.",
        "Keep in mind that a person may have edited the file.",
        "Don't forget we have a preferences file.",
        "I think we should only have one list view.",
        "If a second run made files that overlap with ours then we still should not continue.",
        "I don't want to reset the cursor in that case.",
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


@pytest.mark.parametrize(
    ("rule", "summary", "is_kept"),
    [
        ("Bitte nicht die Tabellen löschen.", "Do not delete the tables.", True),
        ("Bitte nicht die Tabellen löschen.", "The user asked not to drop any table.", True),
        ("Bitte nicht die Tabellen löschen.", "A column was added, and the tests pass.", False),
        ("Bitte nicht die Tabellen löschen.", "Bitte nicht auf den Hauptzweig pushen.", False),
        ("Nunca modifiques db/schema.sql a mano.", "Never edit db/schema.sql by hand.", True),
        ("Nunca modifiques db/schema.sql a mano.", "We read db/schema.sql. Never push to main.", False),
        ("vendor フォルダは編集しないでください。", "The vendor folder must not be edited.", True),
        ("vendor フォルダは編集しないでください。", "Prices must be in pence.", False),
    ],
)
def test_a_rule_in_another_language_is_kept_by_an_english_rule_that_has_its_names(rule, summary, is_kept):
    assert Retelling([summary]).keeps(rule) is is_kept


def test_in_the_middle_of_a_long_message_only_a_firm_rule_is_the_users():
    filler = "This is a line of a page that was pasted.\n" * 12
    message = f"Use tabs here.\n{filler}Use the proxy as a valve.\nNever log tokens.\n{filler}"
    wrapped = f"<system_note>Do not check the branch.</system_note>\n{message}"
    assert list(filter(is_instruction, typed_sentences(wrapped))) == ["Use tabs here.", "Never log tokens."]
