import pytest

import handoff_trace as ht
from handoff_trace.results.ablation import Arm, verdicts_for
from handoff_trace.results.reader import Results

WHOLE = Arm("whole:planner-executor", "whole", "planner", "executor")
SKIP = Arm("skip:planner", "skip", step="planner")


@pytest.fixture
def record(store):
    def make(*repeats, arm=None, tokens=100, margin=0.1, label="x", interrupted=False):
        """Each repeat is a string with a 1 or a 0 for each task's one field."""
        with ht.run("run", settings=arm and arm.settings(margin)) as run:
            for repeat, grades in enumerate(repeats):
                for task, grade in enumerate(grades):
                    with ht.task(f"t{task}", expected={"field": [label]}, repeat=repeat):
                        with ht.llm_call({"model": "m"}) as call:
                            call.reply("x", input_tokens=tokens, output_tokens=0)
                        ht.score("field", int(grade))
            if interrupted:
                run.__exit__(KeyboardInterrupt, KeyboardInterrupt(), None)
        return Results(store).summary(Results(store).select([run.id])[0])

    return make


def test_a_step_whose_removal_hurts_earns_its_points(record):
    [verdict] = verdicts_for(record("1" * 10), [record("0" * 8 + "11", arm=SKIP, tokens=69)])
    assert (verdict.kind, verdict.gain, verdict.step) == ("matters", -0.8, "planner")
    assert verdict.sentence == "The planner earns 80 points, for 31% of the tokens."


def test_a_step_whose_removal_helps_is_said_to_cost(record):
    [verdict] = verdicts_for(record("0" * 8), [record("1" * 8, arm=SKIP, tokens=None)])
    assert (verdict.sentence, verdict.tokens) == ("The planner costs 100 points.", None)


def test_no_change_is_harmless_only_within_the_stated_margin(record):
    parent, arm = record("1" * 20), record("1" * 20, arm=WHOLE, margin=0.2)
    [harmless], [open_] = verdicts_for(parent, [arm]), verdicts_for(parent, [arm], 0.1)
    assert (harmless.kind, harmless.margin) == ("harmless", 0.2)
    assert (open_.kind, open_.tasks_needed) == ("inconclusive", 35)


def test_identical_repeats_add_no_confidence(record):
    [once] = verdicts_for(record("0001"), [record("1111", arm=WHOLE)])
    [often] = verdicts_for(record(*["0001"] * 5), [record(*["1111"] * 5, arm=WHOLE)])
    assert (often.p_value, often.interval, often.kind) == (once.p_value, once.interval, "inconclusive")


def test_many_arms_raise_the_bar(record):
    parent, whole = record("0" * 6), record("1" * 6, arm=WHOLE)
    assert verdicts_for(parent, [whole])[0].kind == "matters"
    assert verdicts_for(parent, [whole, record("0" * 6, arm=SKIP)])[0].kind == "inconclusive"


def test_flaky_tasks_are_named(record):
    [verdict] = verdicts_for(record("10", "11"), [record("11", "11", arm=WHOLE)])
    assert (verdict.flaky, verdict.gain) == (("t1",), 0.25)


def test_only_shared_tasks_are_compared_with_a_warning(record):
    [verdict] = verdicts_for(record("1100"), [record("11", arm=WHOLE)])
    assert (verdict.tasks, verdict.gain, verdict.tokens) == (2, 0, 1)
    assert "2 of 4 tasks" in verdict.warnings[0]


def test_other_labels_leave_nothing_to_compare(record):
    [verdict] = verdicts_for(record("00"), [record("11", arm=WHOLE, label="y")])
    assert (verdict.kind, verdict.gain, verdict.p_value) == ("inconclusive", None, None)


def test_an_unfinished_arm_settles_nothing_until_it_is_finished(record):
    parent, partial = record("0" * 9), record("1" * 8, arm=WHOLE, interrupted=True)
    assert [verdict.kind for verdict in verdicts_for(parent, [partial])] == ["inconclusive"]
    assert [verdict.tasks for verdict in verdicts_for(parent, [partial, record("1" * 9, arm=WHOLE)])] == [9]


def test_a_users_own_variant_gets_a_verdict_too(record):
    [verdict] = verdicts_for(record("0" * 8), [record("1" * 8)])
    assert (verdict.change, verdict.sentence) == ("other", "The variant run gains 100 points, for the same tokens.")
