import re

import pytest

from handoff_tasks import bundled_sets, check_tasks, grade, load_tasks


@pytest.mark.parametrize("name", bundled_sets())
def test_every_bundled_set_loads_with_usable_labels(name):
    tasks = load_tasks(name)
    check_tasks(tasks)
    assert len({task.input for task in tasks}) == len(tasks)


@pytest.mark.parametrize(("name", "count", "words"), [("incidents", 24, (50, 80)), ("long-incidents", 60, (140, 190))])
def test_every_field_can_be_answered_from_its_source(name, count, words):
    tasks = load_tasks(name)
    assert len(tasks) == count
    for task in tasks:
        assert words[0] <= len(task.input.split()) <= words[1], task.id
        assert [g.correct for g in grade(task, dict.fromkeys(task.expected, task.input))] == [True] * 3, task.id


def test_every_long_label_is_in_its_source_and_in_no_distractor():
    for task in load_tasks("long-incidents"):
        words = re.findall(r"\w+(?:\.\w+)*", task.input)
        for labels in task.expected.values():
            for label in labels:
                assert {word for word in words if label in word} == {label}, task.id
