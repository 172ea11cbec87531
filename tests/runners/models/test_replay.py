import json

import pytest

from handoff_runners import Reply, ToolCall
from handoff_runners.errors import NotRecorded
from handoff_runners.models.replay import Replay
from handoff_runners.models.replay_file import Line, read_lines, write_lines
from handoff_runners.models.source import CallPlace
from handoff_trace.errors import InputError

HERE = CallPlace("t", "s")


def request(text="hi", **options):
    return {"model": "m", "messages": [{"role": "user", "content": text}], "options": {"seed": 7, **options}}


def replay(*lines):
    return Replay(lines, "the file")


def line(text, **rest):
    return Line("t", "s", Reply(text), **rest)


def test_lines_without_a_request_are_served_in_file_order_and_once():
    source = replay(line("first"), Line("t", "other", Reply("x")), line("second"))
    assert [source.answer(request(), HERE).text for _ in range(2)] == ["first", "second"]
    with pytest.raises(NotRecorded, match="no more replies"):
        source.answer(request(), HERE)


def test_a_missing_line_is_named():
    with pytest.raises(NotRecorded, match='no reply for task "t", step "nope"'):
        replay(line("x")).answer(request(), CallPlace("t", "nope"))


def test_a_recorded_request_is_matched_whatever_the_order():
    source = replay(line("to a", request=request("a")), line("to b", request=request("b")))
    assert [source.answer(request(text), HERE).text for text in "ba"] == ["to b", "to a"]


@pytest.mark.parametrize(
    ("asked", "difference"),
    [(request("other"), "prompt"), (request(seed=8), "seed"), (request() | {"model": "big"}, r"model \(m\)")],
)
def test_a_recorded_request_is_never_served_for_another(asked, difference):
    with pytest.raises(NotRecorded, match=f"another {difference}"):
        replay(line("x", model="m", request=request())).answer(asked, HERE)


def test_a_bare_prompt_is_matched_like_a_request():
    source = replay(line("x", prompt="hi"))
    assert source.answer(request(), HERE).text == "x"
    with pytest.raises(NotRecorded, match="another prompt"):
        source.answer(request("other"), HERE)


def test_the_thread_count_is_no_part_of_a_request():
    assert replay(line("x", request=request(num_thread=1))).answer(request(num_thread=8), HERE).served == "replay"


def test_a_request_that_was_retried_gets_its_replies_in_turn():
    source = replay(line("bad", request=request()), line("good", request=request()))
    assert [source.answer(request(), HERE).text for _ in range(2)] == ["bad", "good"]


def test_the_next_run_takes_the_next_lines_or_else_starts_again():
    source, texts = replay(line("a"), line("b")), []
    for _ in range(3):
        source.start_run()
        texts.append(source.answer(request(), HERE).text)
    assert texts == ["a", "b", "a"]


def test_a_file_keeps_every_part_of_a_reply(tmp_path):
    reply = Reply("é\u2028", (ToolCall("add", {"a": 1}, "c1"),), "hm", 0, 2, "length", 1.5, None, True, 64)
    write_lines(tmp_path / "f", [Line("t", "s", reply, "m", request())])
    [read] = read_lines(tmp_path / "f")
    assert (read.reply, read.model, read.request["messages"]) == (reply, "m", request()["messages"])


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
