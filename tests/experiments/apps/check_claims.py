"""The tests of claims_on_anthropic.py, which grade it."""

import pytest
from claims import TASKS
from claims_on_anthropic import handle


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task["id"])
def test_claim(task):
    assert task["expected"] in handle(task["input"])


def test_something_that_calls_no_model():
    assert TASKS
