import pytest

from handoff_runners import Reply
from handoff_trace.providers import APIS
from handoff_trace.providers.api import ModelRequest, RequestRefused
from handoff_trace.runtime.interventions.replay import Line, Replay


def request(text="hi", **options):
    return {"model": "m", "messages": [{"role": "user", "content": text}], "options": {"seed": 7, **options}}


def replay(*lines):
    return Replay(lines, "the file")


def line(text, step="s", **rest):
    return Line("t", step, Reply(text).in_parts, **rest)


def said(source, body, step="s"):
    return source.answer(ModelRequest(APIS["ollama_chat"], "/api/chat", body), "t", step).body["message"]["content"]


def test_lines_without_a_request_are_served_in_file_order_and_once():
    source = replay(line("first"), line("x", step="other"), line("second"))
    assert [said(source, request()) for _ in range(2)] == ["first", "second"]
    with pytest.raises(RequestRefused, match="no more replies"):
        said(source, request())


def test_a_missing_line_is_named():
    with pytest.raises(RequestRefused, match='no reply for task "t", step "nope"'):
        said(replay(line("x")), request(), "nope")


def test_a_recorded_request_is_matched_whatever_the_order():
    source = replay(line("to a", request=request("a")), line("to b", request=request("b")))
    assert [said(source, request(text)) for text in "ba"] == ["to b", "to a"]


@pytest.mark.parametrize(
    ("asked", "difference"),
    [(request("other"), "prompt"), (request(seed=8), "seed"), (request() | {"model": "big"}, r"model \(m\)")],
)
def test_a_recorded_request_is_never_served_for_another(asked, difference):
    with pytest.raises(RequestRefused, match=f"another {difference}"):
        said(replay(line("x", model="m", request=request())), asked)


def test_a_bare_prompt_is_matched_like_a_request():
    source = replay(line("x", prompt="hi"))
    assert said(source, request()) == "x"
    with pytest.raises(RequestRefused, match="another prompt"):
        said(source, request("other"))


def test_the_thread_count_is_no_part_of_a_request():
    assert said(replay(line("x", request=request(num_thread=1))), request(num_thread=8)) == "x"


def test_a_request_that_was_retried_gets_its_replies_in_turn():
    source = replay(line("bad", request=request()), line("good", request=request()))
    assert [said(source, request()) for _ in range(2)] == ["bad", "good"]


def test_the_next_run_takes_the_next_lines_or_else_starts_again():
    source, texts = replay(line("a"), line("b")), []
    for _ in range(3):
        source.start_run("pipeline")
        texts.append(said(source, request()))
    assert texts == ["a", "b", "a"]
