import json

import pytest

from handoff_trace.dialects.messages import read_messages
from handoff_trace.providers import APIS, read_request
from handoff_trace.providers.api import ModelReply
from handoff_trace.providers.endings import is_too_long, worst_ending
from handoff_trace.providers.messages import call_part, choice, text_part
from handoff_trace.providers.ollama import overflowed_window
from handoff_trace.providers.roles import role_of
from handoff_trace.providers.unread import unread_call
from tests.providers.samples import PNG, QUESTION, REPLIES, REQUESTS, RESULT, SYSTEM, request_to

each_request = pytest.mark.parametrize("path", REQUESTS)


def said(reply):
    [message] = read_messages(reply.choices)
    return message.text, [(call.name, call.arguments) for call in message.tool_calls]


def events(*each):
    return "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in each).encode()


@each_request
def test_a_request_reads_the_same_in_every_api(path):
    request = request_to(path)
    system, user, assistant, tool = read_messages(request.messages)
    assert (request.model, system.role, system.text) == ("m", "system", SYSTEM)
    assert (user.role, user.text, user.media) == ("user", QUESTION, (PNG,))
    assert [(call.id, call.name, call.arguments) for call in assistant.tool_calls] == [("c1", "find", {"order": 7})]
    assert (tool.role, tool.tool_call_id, RESULT in tool.text) == ("tool", "c1", True)
    assert "opensesame" not in request.path


@pytest.mark.parametrize("name", REPLIES)
def test_a_reply_reads_the_same_in_every_api(name):
    reply = APIS[name].read(REPLIES[name])
    assert said(reply) == ("Looking", [("find", {"order": 7})])
    assert read_messages(reply.choices)[0].reasoning == "hm"
    assert (reply.input_tokens, reply.output_tokens, reply.cached_tokens) == (9, 5, 4)


@each_request
def test_a_reply_served_as_a_stream_adds_up_to_itself_with_its_signatures(path):
    request = request_to(path)
    body = REPLIES[request.api.name]
    assert request.api.is_streamed(request)
    assert request.api.body_in(request.answer(body)[1]) == (body, None)


@each_request
def test_a_stream_torn_anywhere_is_read_as_far_as_it_goes(path):
    request = request_to(path)
    content = request.answer(REPLIES[request.api.name])[1]
    for end in range(0, len(content), 7):
        body, _ = request.api.body_in(content[:end])
        assert all("Looking".startswith(message.text) for message in read_messages(request.api.read(body).choices))


@pytest.mark.parametrize("name", APIS)
def test_a_reply_with_no_recorded_body_is_composed_in_any_api(name):
    calls = (
        []
        if name in ("openai_completions", "ollama_generate", "bedrock_llama")
        else [call_part("c1", "find", {"order": 7})]
    )
    reply = ModelReply([choice([text_part("Looking"), *calls], "length")], 9, 5)
    read = APIS[name].read(APIS[name].compose(reply, "m"))
    assert (said(read), read.choices[0]["finish_reason"], read.input_tokens) == (said(reply), "length", 9)


@each_request
def test_editing_reaches_each_text_and_result_and_nothing_else(path):
    request, seen = request_to(path), []
    before = json.dumps(request.body)
    edited = request.editing(lambda role, text: seen.append((role, text)) or f"{text}!")
    assert seen == [("system", SYSTEM), ("user", QUESTION), ("tool", RESULT)]
    assert json.dumps(edited.body).replace("!", "") == before == json.dumps(request.body)
    assert edited.key() != request.key()
    assert request.editing(lambda role, text: text) is request


@each_request
def test_another_model_is_named_wherever_the_api_names_it(path):
    assert request_to(path).with_model("other").model == "other"


def test_a_key_leaves_out_delivery_and_ids_that_the_client_made_up():
    def asked(made_up, **more):
        messages = [{"role": "tool", "tool_call_id": f"adk-{made_up}-0b1e-4c57-9a3d-6f2e8c7b1a90", "content": "x"}]
        return request_to("/api/chat", {"model": "m", "messages": messages, **more}).key()

    assert asked("0" * 8, stream=True, options={"num_thread": 1}) == asked("f" * 8, user="ann", options={})
    assert (
        len({request_to("/api/chat", {"model": "m", "messages": [{"id": f"pyd_ai_{n * 32}"}]}).key() for n in "0f"})
        == 1
    )
    assert asked("0" * 8, options={"seed": 1}) != asked("0" * 8, options={"seed": 2})


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/chat", {"messages": [{"text": "a chat app's own route"}]}),
        ("/api/generate", {"model": "only loads the model"}),
        ("/forms/1/responses", {"input": "a survey's answer"}),
        ("/v1/messages", {"to": "someone", "messages": ["a text message"]}),
        ("/model/m/invoke", {"inputText": "an embedding"}),
        ("/chat/completions", [1]),
        ("/crm/interactions", {"input": "a call with a customer"}),
        ("/publishers/anthropic/models/count-tokens:rawPredict", {"anthropic_version": "1", "messages": ["counted"]}),
    ],
)
def test_another_services_request_to_a_like_path_is_no_call(path, body):
    assert request_to(path, body) is None


def test_the_content_of_a_request_to_another_path_is_not_looked_at():
    assert read_request("http://127.0.0.1/v1/embeddings", pytest.fail) is None


def test_pieces_of_anthropics_stream_add_up():
    def delta(index, **fields):
        return {"type": "content_block_delta", "index": index, "delta": {"type": "some_delta", **fields}}

    body, _ = APIS["anthropic"].body_in(
        events(
            {
                "type": "message_start",
                "message": {"id": "r", "content": [], "usage": {"input_tokens": 9, "output_tokens": 1}},
            },
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "ping"},
            delta(0, text="Look"),
            delta(0, text="ing"),
            {
                "type": "content_block_start",
                "index": 1,
                "content_block": {"type": "tool_use", "name": "find", "input": {}},
            },
            delta(1, partial_json='{"ord'),
            delta(1, partial_json='er": 7}'),
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}},
        )
    )
    reply = APIS["anthropic"].read(body)
    assert (said(reply), reply.input_tokens, reply.output_tokens) == (("Looking", [("find", {"order": 7})]), 9, 5)


def test_pieces_of_geminis_stream_add_up_for_each_candidate():
    pieces = [(0, "In "), (1, "Lo"), (0, "transit"), (1, "st")]
    content = events(*({"candidates": [{"index": n, "content": {"parts": [{"text": text}]}}]} for n, text in pieces))
    reply = APIS["gemini"].read(APIS["gemini"].body_in(content)[0])
    assert [message.text for message in read_messages(reply.choices)] == ["In transit", "Lost"]


def test_what_the_server_ran_or_compacted_is_neither_text_nor_a_call_to_answer():
    output = [
        {"type": "mcp_call", "id": "m1", "name": "lookup", "arguments": "{}", "output": "shipped"},
        {"type": "compaction", "id": "cmp", "encrypted_content": "gAAAA"},
    ]
    reply = APIS["openai_responses"].read({"status": "completed", "output": output})
    assert (said(reply), reply.choices[0]["finish_reason"]) == (("", []), "stop")
    assert "shipped" in read_messages(reply.choices)[0].reasoning


def test_mistrals_stream_of_thoughts_and_then_text_adds_up_and_is_served_as_it_came():
    thoughts = [[{"type": "thinking", "thinking": [{"type": "text", "text": text}]}] for text in ("Let me", " think.")]
    request = request_to("/v1/chat/completions#stream", REQUESTS["/v1/chat/completions"])
    body, _ = request.api.body_in(events(*({"choices": [{"delta": {"content": c}}]} for c in (*thoughts, "Lo", "st"))))
    [message] = read_messages(request.api.read(body).choices)
    assert (message.reasoning, message.text) == ("Let me think.", "Lost")
    served = [event["choices"][0]["delta"]["content"] for event in request.api.events(body)]
    assert (served[0][0]["type"], served[1]) == ("thinking", "Lost")


@pytest.mark.parametrize(
    ("model", "asked", "body"),
    [
        (
            "us.amazon.nova-pro-v1:0",
            {"messages": [{"role": "user", "content": [{"text": QUESTION}]}]},
            REPLIES["bedrock"],
        ),
        ("openai.gpt-oss-120b-1:0", {"messages": [{"role": "user", "content": QUESTION}]}, REPLIES["openai_chat"]),
        ("meta.llama3-70b-instruct-v1:0", {"prompt": QUESTION}, {"generation": "Looking", "stop_reason": "stop"}),
    ],
)
def test_bedrock_invokes_each_model_in_its_makers_words(model, asked, body):
    request = request_to(f"/model/{model}/invoke-with-response-stream", asked)
    assert (request.model, read_messages(request.messages)[0].text) == (model, QUESTION)
    assert request.api.body_in(request.answer(body)[1]) == (body, None)
    assert said(request.api.read(body))[0] == "Looking"


def test_tokens_that_are_billed_beside_the_totals_are_counted():
    usage = {"input_tokens": 23, "output_tokens": 10, "output_tokens_details": {"thinking_tokens": 6}}
    iterations = [{"type": "compaction", "input_tokens": 180, "output_tokens": 35}, {"type": "message", **usage}]
    request = request_to("/v1/messages?beta=true")
    body = {"content": [], "usage": usage | {"iterations": iterations}}
    reply = request.api.read(request.api.body_in(request.answer(body)[1])[0])
    assert (reply.input_tokens, reply.output_tokens, reply.reasoning_tokens) == (203, 45, 6)
    counts = {"promptTokenCount": 27, "toolUsePromptTokenCount": 100}
    assert APIS["gemini"].read({"usageMetadata": counts}).input_tokens == 127


@pytest.mark.parametrize(
    ("path", "attached"),
    [
        (
            "/v1/responses",
            {"prompt": {"id": "p", "variables": {"a": RESULT, "b": {"type": "input_text", "text": "b"}}}},
        ),
        ("/v2/chat", {"model": "m", "messages": [{"role": "user"}], "documents": [{"data": {"snippet": RESULT}}, "b"]}),
    ],
)
def test_a_stored_prompts_variables_and_a_chats_documents_are_read_and_edited(path, attached):
    edited = request_to(path, attached).editing(lambda role, text: text.upper())
    assert [message.text for message in read_messages(edited.messages)][:2] == [RESULT.upper(), "B"]


def test_the_tokens_of_groqs_streams_are_counted():
    first = {"choices": [{"index": 0, "delta": {"content": "Hi."}}], "x_groq": {"id": "r"}}
    last = {"choices": [], "x_groq": {"id": "r", "usage": {"prompt_tokens": 77, "completion_tokens": 7}}}
    reply = (api := APIS["openai_chat"]).read(api.body_in(events(first, last))[0])
    assert (reply.input_tokens, reply.output_tokens) == (77, 7)


def test_a_prompt_begins_at_the_servers_summary():
    summary = {
        "role": "assistant",
        "content": [{"type": "compaction", "content": "So far."}, {"type": "text", "text": "On."}],
    }
    asked = {"model": "m", "system": SYSTEM, "messages": [{"role": "user", "content": QUESTION}, summary]}
    assert [each.text for each in read_messages(request_to("/v1/messages", asked).messages)] == [
        SYSTEM,
        "So far.",
        "On.",
    ]


@pytest.mark.parametrize(
    ("path", "body", "is_call"),
    [
        ("/v1/chat", {"model": "command-r", "message": "Plan."}, True),
        ("/v1/chat", {"message": "Plan.", "stream": False}, True),
        ("/model/amazon.titan-text-express-v1/invoke", {"inputText": "Plan.", "textGenerationConfig": {}}, True),
        ("/generate", {"inputs": "Plan.", "parameters": {"max_new_tokens": 20}}, True),
        ("/completion", {"prompt": "Plan."}, True),
        ("/gateway", {"model": "m", "messages": [{"role": "user", "content": "Plan."}]}, True),
        ("/v1/threads/thread_1/runs", {"assistant_id": "a"}, True),
        ("/v1/chat/completions", None, True),
        ("/agents/s1", {"foundationModel": "m", "inputText": "Plan."}, True),
        ("/flows/F1/aliases/A1", {"inputs": []}, True),
        ("/model/stability.sd3-large-v1:0/invoke", {"prompt": "A lamp."}, False),
        ("/v1/conversations/c1", {"inputs": "Go on."}, True),
        ("/v1/conversations/c1/items", {"items": [{"type": "message", "role": "user"}]}, False),
        ("/v1/embeddings", {"model": "m", "input": "Plan."}, False),
        ("/model/amazon.titan-embed-text-v2:0/invoke", {"inputText": "Plan."}, False),
        ("/v1/messages/count_tokens", {"model": "m", "messages": [{"role": "user"}]}, False),
        ("/v1/images/generations", {"model": "m", "prompt": "A lamp."}, False),
        ("/api/chat.postMessage", {"channel": "c", "message": "Done."}, False),
        ("/orders", {"model": "LX-200", "message": "Gift wrap, please."}, False),
        ("/batch", {"batch": [{"model": "m", "messages": [], "temperature": 0}]}, False),
    ],
)
def test_a_model_call_that_nothing_reads_is_told_from_other_requests(path, body, is_call):
    phrase = unread_call(f"https://user:opensesame@host{path}?key=opensesame", lambda: body and json.dumps(body))
    assert phrase == (f"model calls to host{path}, whose requests are not read" if is_call else None)


def incomplete(reason):
    return {"status": "incomplete", "incomplete_details": reason and {"reason": reason}}


@pytest.mark.parametrize(
    ("name", "body", "ending"),
    [
        ("openai_chat", {"choices": [{"finish_reason": "content_filter"}]}, "content_filter"),
        ("openai_chat", {"choices": [{"finish_reason": "stop"}, {"finish_reason": "length"}]}, "length"),
        ("openai_responses", incomplete("content_filter"), "content_filter"),
        ("openai_responses", incomplete("max_output_tokens"), "length"),
        ("openai_responses", incomplete("max_messages"), "incomplete"),
        ("openai_responses", incomplete(None), "incomplete"),
        ("openai_responses", {"status": "cancelled"}, "incomplete"),
        ("anthropic", {"stop_reason": "model_context_window_exceeded"}, "context_window"),
        ("anthropic", {"stop_reason": "refusal"}, "content_filter"),
        ("anthropic", {"stop_reason": "pause_turn"}, "pause_turn"),
        ("gemini", {"candidates": [{"finishReason": "RECITATION"}]}, "content_filter"),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}, "content_filter"),
        ("bedrock", {"stopReason": "guardrail_intervened"}, "content_filter"),
        ("anthropic", {"stop_reason": "server_timeout"}, "incomplete"),
        ("gemini", {"candidates": [{"finishReason": "MODEL_ARMOR"}]}, "content_filter"),
        ("gemini", {"candidates": [{"finishReason": "TOO_MANY_TOOL_CALLS"}]}, "incomplete"),
        ("gemini", {"candidates": [{"finishReason": "CONTINUATION"}]}, "pause_turn"),
        ("gemini_interactions", {"status": "budget_exceeded"}, "length"),
        ("openai_chat", {"choices": [{"finish_reason": "error"}]}, "incomplete"),
        ("cohere", {"finish_reason": "MAX_TOKENS"}, "length"),
        ("ollama_chat", {"done": False}, "unfinished"),
    ],
)
def test_each_way_to_stop_short_has_one_word(name, body, ending):
    assert worst_ending(each["finish_reason"] for each in APIS[name].read(body).choices) == ending


@pytest.mark.parametrize(
    ("error", "too_long"),
    [
        ("The prompt is longer than the context length currently available to the model", True),
        ("the input length exceeds the context length", True),
        ("prompt is too long: 210000 tokens > 200000 maximum", True),
        ("Your input exceeds the context window of this model.", True),
        ("context canceled", False),
    ],
)
def test_a_refusal_of_a_long_prompt_is_recognised(error, too_long):
    assert is_too_long(error) is too_long


@pytest.mark.parametrize(
    ("tokens", "chars", "window", "kept", "overflowed"),
    [
        (4096, 20_000, 4096, None, 4096),
        (2050, 20_000, 4096, None, 4096),
        (2051, 20_000, None, None, 4096),
        (2060, 20_000, 4096, 24, 4096),
        (2051, 8_500, 4096, None, None),
        (2051, 20_000, 8192, None, None),
        (3000, 20_000, 4096, None, None),
    ],
)
def test_ollamas_cut_shows_in_the_tokens_that_it_read(tokens, chars, window, kept, overflowed):
    assert overflowed_window(tokens, chars, window, kept) == overflowed


def test_each_word_for_a_role_gives_one_of_four():
    words = ("HumanMessage", "AIMessageChunk", "model", "developer", "function", "critic")
    assert [*map(role_of, words)] == ["user", "assistant", "assistant", "system", "tool", "critic"]
