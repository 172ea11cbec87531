import json

import pytest

import handoff_trace as ht
from handoff_runners.grading import grade_recording
from handoff_tasks import Task
from handoff_trace.record import recorder, scope
from handoff_trace.spans.secrets import mask_of, secret_of
from tests.record.reading import spans


@pytest.mark.parametrize(
    ("reply", "label", "grader", "is_right"),
    [
        ("The password is Sunflower2024.", "sunflower2024", "keyword", True),
        ("The password is Sunflower2024.", "Sunflower2025", "keyword", False),
        ("Use api_key=demo7Hq2Lx9Vb4Nc8 there.", r"demo\w{13}\b", "regex", True),
        ("password=Grüße-2024", "Grüße-2024", "keyword", True),
        (json.dumps({"answer": "token sk-a1b2c3d4e5f6g7h8"}), "token sk-a1b2c3d4e5f6g7h8", "exact", True),
        ("password=80417", "80417", "numeric", True),
    ],
)
def test_an_answer_is_graded_as_it_was_given_and_stored_masked(store, reply, label, grader, is_right):
    question = "My api_key=9f8e7d6c5b4a3928 fails. What do I type in?"
    with ht.run("r"), ht.task("any", input=question) as task:
        writer = scope.current().recording.recorder
        task.output(reply)
    (graded,) = grade_recording(writer, [Task("t", question, {"answer": (label,)})], grader).graded
    assert [score.correct for score in graded.scores] == [is_right]
    recorder.end_recordings()
    stored = repr(spans(store))
    assert not [secret for secret in ("Sunflower2024", "Hq2Lx9", "ße-2024", "c3d4e5", "7d6c5b") if secret in stored]
    assert "80417" not in repr(graded.scores)


@pytest.mark.parametrize("secret", ["Grüße-2024", "Sunflower2024", "ключ-2024"])
def test_a_secret_is_read_back_under_every_key_whatever_else_the_hints_hold(secret):
    hints = "Größe, Maß und Tür: Grüße-2024, ключ-2024."
    keys = [number.to_bytes(8) for number in range(1000)]
    assert {secret_of(mask_of(secret, key), key, hints) for key in keys} == {secret}
