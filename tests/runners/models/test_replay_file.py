import json

import pytest

from handoff_runners import Reply
from handoff_runners.models.replay_file import line_of, read_lines, write_lines
from handoff_trace.errors import InputError
from handoff_trace.model.trace import ToolCall


def test_a_file_keeps_every_part_of_a_reply(tmp_path):
    reply = Reply("é\u2028", (ToolCall("c1", "add", {"a": 1}),), "hm", 0, 2, "length", 1.5, None, True, 64)
    request = {"messages": [{"role": "user", "content": "hi"}], "options": {"seed": 7}}
    write_lines(tmp_path / "f", [line := line_of("t", "s", reply, model="m", request=request)])
    assert read_lines(tmp_path / "f") == [line]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("{", "line 2: is not JSON"),
        ("[]", "line 2: is not an object"),
        ('{"task": "t", "reply": "x"}', 'has no "step"'),
        ('{"task": "t", "step": "s", "reply": "x", "input_tokens": "5"}', "must be a whole number"),
        ('{"task": "t", "step": "s", "reply": "x", "latency_ms": NaN}', "zero or more"),
        ('{"task": "t", "step": "s", "reply": "x", "tool_calls": [1]}', "tool_calls"),
    ],
)
def test_a_bad_line_is_located(tmp_path, text, problem):
    (tmp_path / "f").write_text(json.dumps({"task": "t", "step": "s", "reply": ""}) + "\n" + text)
    with pytest.raises(InputError, match=problem):
        read_lines(tmp_path / "f")
