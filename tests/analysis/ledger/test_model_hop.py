import pytest

from tests.analysis.ledger.building import PLAN, Builder

LONG = "word " * 3000


def found(*calls):
    with (trace := Builder()).inside("reader"):
        for prompt, fields in calls:
            trace.call(prompt, "The tank is", **fields)
    return [(f.kind, f.severity) for f in trace.findings()]


@pytest.mark.parametrize("reason", ["length", "MAX_TOKENS", "unfinished"])
def test_a_reply_that_stops_early_is_a_loss_with_its_text_to_show(reason):
    (handoff,) = Builder().call("Go.", "The tank is", finish_reason=reason).analysis().handoffs
    assert [(f.kind, f.is_loss, f.hop) for f in handoff.findings] == [("output_cut", True, "model")]
    assert handoff.seen == "The tank is"


def test_a_one_token_label_and_a_reply_that_is_continued_are_notes():
    assert found(("Yes?", {"finish_reason": "length", "request": {"max_tokens": 1}})) == [("output_cut", "note")]
    assert found(("Go.", {"finish_reason": "length"}), (["Go.", "More."], {})) == [("output_cut", "note")]
    assert found(("Go.", {"finish_reason": "length"}), ("Another job.", {})) == [("output_cut", "loss")]


@pytest.mark.parametrize(("later", "losses"), [("Another job.", 0), ("Carry this out: Drain the", 1), (None, 1)])
def test_a_greeting_that_tries_the_model_is_no_loss_unless_its_reply_is_used(later, losses):
    trace = Builder().call("Hello", "Drain the", finish_reason="length", request={"max_tokens": 10})
    assert len((trace.call(later) if later else trace).losses()) == losses


@pytest.mark.parametrize(
    ("prompt", "fields"),
    [
        (PLAN, {"overflow": True}),
        (LONG, {"provider": "ollama", "input_tokens": 1030}),
        (LONG, {"provider": "openai", "input_tokens": 2048}),
        (LONG, {"request": {"options": {"num_ctx": 2048}}}),
        (PLAN, {"context_window": 64, "input_tokens": 64}),
        (PLAN, {"status": "failed", "error": "BadRequestError: context_length_exceeded"}),
    ],
)
def test_an_overflow_is_found_from_a_flag_or_from_evidence(prompt, fields):
    assert found((prompt, fields)) == [("context_overflow", "loss")]


@pytest.mark.parametrize(
    "fields",
    [
        {"finish_reason": "stop"},
        {"provider": "ollama", "input_tokens": 3100, "context_window": 4096},
        {"provider": "anthropic", "input_tokens": 40},
        {"provider": "ollama"},
    ],
)
def test_prompts_that_fitted_or_whose_tokens_were_cached_give_nothing(fields):
    assert found((LONG, fields)) == []


def test_a_refused_prompt_that_was_sent_again_is_a_note():
    refused = {"status": "failed", "error": "prompt is too long"}
    assert found((LONG, refused), ("Short.", {})) == [("context_overflow", "note")]


@pytest.mark.parametrize(("tokens", "expected"), [(470, [("context_overflow", "loss")]), (560, [])])
def test_a_conversation_that_grows_while_its_count_does_not_has_overflowed(tokens, expected):
    first = ([PLAN] * 7, {"provider": "ollama", "input_tokens": 480})
    assert found(first, ([PLAN] * 8, {"provider": "ollama", "input_tokens": tokens})) == expected
