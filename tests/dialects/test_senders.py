"""How each sender's spans become the shared model."""

import json
from dataclasses import replace

import pytest

from handoff_trace.analysis.analyse import analyse
from handoff_trace.dialects import read_trace
from handoff_trace.model.trace import Message, Tool, ToolCall
from handoff_trace.spans import keys
from tests.dialects.recording.story import JOB, PLAN, RULE
from tests.dialects.samples import span

KIND = "openinference.span.kind"


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def chat(number, asked, reply, parent=None, more=(), **fields):
    attributes = {
        keys.OPERATION: "chat",
        keys.INPUT_MESSAGES: json.dumps([said("user", asked)] if isinstance(asked, str) else asked),
        keys.OUTPUT_MESSAGES: json.dumps([said("assistant", reply)] if isinstance(reply, str) else reply),
    }
    return span(number, attributes | dict(more), parent, **fields)


def generation(given, output, number=1, parent=None, more=(), **fields):
    values = {"type": "generation", "input": json.dumps(given), "output": json.dumps(output), **dict(more)}
    return span(number, {f"langfuse.observation.{key}": value for key, value in values.items()}, parent, **fields)


def tools(trace):
    return [node for node in trace.nodes if isinstance(node, Tool)]


def losses(*spans):
    return [(f.kind, f.producer, f.consumer) for f in analyse(read_trace(spans)).findings if f.is_loss]


ARGUMENTS = {"topic": "pool"}
FUNCTION = {"name": "rule", "arguments": json.dumps(ARGUMENTS)}
BODIES = {
    "openai": (
        {
            "messages": [
                {"role": "system", "content": "Plan."},
                {"role": "user", "content": JOB},
                {"role": "assistant", "tool_calls": [{"id": "1", "function": FUNCTION}]},
                {"role": "tool", "tool_call_id": "1", "content": RULE},
            ]
        },
        {
            "choices": [{"finish_reason": "length", "message": {"role": "assistant", "content": PLAN}}],
            "usage": {"prompt_tokens": 9, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 2}},
        },
    ),
    "responses": (
        {
            "instructions": "Plan.",
            "input": [
                {"type": "message", "role": "user", "content": [{"type": "input_text", "text": JOB}]},
                {"type": "function_call", "id": "fc", "call_id": "1", **FUNCTION},
                {"type": "function_call_output", "call_id": "1", "output": RULE},
            ],
        },
        {
            "status": "incomplete",
            "incomplete_details": {"reason": "max_output_tokens"},
            "output": [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": PLAN}]}],
            "usage": {"input_tokens": 9, "output_tokens": 4, "input_tokens_details": {"cached_tokens": 2}},
        },
    ),
    "anthropic": (
        {
            "system": [{"type": "text", "text": "Plan."}],
            "messages": [
                {"role": "user", "content": JOB},
                {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "rule", "input": ARGUMENTS}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": RULE}]},
            ],
        },
        {
            "role": "assistant",
            "content": [{"type": "text", "text": PLAN}],
            "stop_reason": "max_tokens",
            "usage": {"input_tokens": 7, "cache_read_input_tokens": 2, "output_tokens": 4},
        },
    ),
    "gemini": (
        {
            "config": {"system_instruction": "Plan."},
            "contents": [
                {"role": "user", "parts": [{"inline_data": None, "text": JOB}]},
                {"role": "model", "parts": [{"functionCall": {"id": "1", "name": "rule", "args": ARGUMENTS}}]},
                {"role": "user", "parts": [{"function_response": {"id": "1", "response": {"result": RULE}}}]},
            ],
        },
        {
            "candidates": [{"content": {"role": "model", "parts": [{"text": PLAN}]}, "finishReason": "MAX_TOKENS"}],
            "usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 4, "cachedContentTokenCount": 2},
        },
    ),
    "langchain": (
        [
            [
                ["system", "Plan."],
                {"lc": 1, "id": ["langchain_core", "messages", "HumanMessage"], "kwargs": {"content": JOB}},
                {"type": "ai", "content": "", "tool_calls": [{"id": "1", "name": "rule", "args": ARGUMENTS}]},
                {"role": "rule", "content": RULE, "tool_call_id": "1"},
                {"role": "tool", "content": {"type": "function", "function": {"name": "rule"}}},
            ]
        ],
        {
            "generations": [[{"text": PLAN, "generation_info": {"finish_reason": "length"}}]],
            "llm_output": {"usage": {"input_tokens": 9, "output_tokens": 4, "input_token_details": {"cache_read": 2}}},
        },
    ),
}
CONVERSATION = (
    Message("system", "Plan."),
    Message("user", JOB),
    Message("assistant", "", (ToolCall("1", "rule", ARGUMENTS),)),
    Message("tool", RULE, tool_call_id="1"),
)


@pytest.mark.parametrize("api", BODIES)
def test_each_clients_request_and_reply_read_as_the_same_call(api):
    (call,) = read_trace([generation(*BODIES[api])]).calls
    assert call.messages == CONVERSATION
    assert (call.reply, call.finish_reason, call.partial) == (PLAN, "length", False)
    assert (call.input_tokens, call.output_tokens, call.cached_tokens) == (9, 4, 2)


def test_vercels_turn_is_an_agent_with_its_call_and_its_tool():
    asked = {"type": "tool-call", "toolCallId": "1", "toolName": "rule", "input": ARGUMENTS}
    result = {"type": "tool-result", "toolCallId": "1", "output": {"type": "text", "value": RULE}}
    history = [("system", "Plan."), ("user", JOB), ("assistant", [asked]), ("tool", [result])]
    tool = {"name": "rule", "id": "1", "args": json.dumps(ARGUMENTS), "result": json.dumps(RULE)}
    call = {
        "ai.operationId": "ai.streamText.doStream",
        "ai.prompt.messages": json.dumps([{"role": role, "content": content} for role, content in history]),
        "ai.response.finishReason": "content-filter",
    }
    trace = read_trace(
        [
            span(1, {"ai.operationId": "ai.streamText", "ai.telemetry.functionId": "planner"}, end=99),
            span(2, {"ai.operationId": "ai.toolCall"} | {f"ai.toolCall.{key}": tool[key] for key in tool}, 1),
            span(3, call, 1),
        ]
    )
    assert [(step.name, step.role) for step in trace.steps] == [("planner", "agent")]
    assert [(tool.name, tool.call_id, tool.input, tool.output) for tool in tools(trace)] == [
        ("rule", "1", ARGUMENTS, RULE)
    ]
    assert (trace.calls[0].messages, trace.calls[0].finish_reason) == (CONVERSATION, "content_filter")


def test_adks_tool_has_its_payloads_and_hidden_ones_name_its_setting():
    def tool(name, response):
        own = {"llm_request": "{}", "tool_call_args": "{}", "tool_response": json.dumps(response)}
        attributes = {keys.OPERATION: "execute_tool", keys.TOOL_NAME: name, keys.TOOL_CALL_ID: "1"}
        return span(1, attributes | {f"gcp.vertex.agent.{key}": value for key, value in own.items()})

    assert [(t.output, t.call_id) for t in tools(read_trace([tool("rule", {"result": RULE})]))] == [(RULE, "1")]
    assert tools(read_trace([tool("(merged tools)", {"result": RULE})])) == []
    assert "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS" in read_trace([tool("rule", {})]).payload_hint


def test_smolagents_rounds_belong_to_their_agent_and_only_a_tool_that_was_asked_for_has_a_call():
    task = json.dumps({"task": JOB, "stream": False, "reset": True})
    asked = [{"role": "assistant", "parts": [{"type": "tool_call", "id": "1", **FUNCTION}]}]
    used = {
        KIND: "TOOL",
        "tool.name": "rule",
        "input.value": json.dumps({"sanitize_inputs_outputs": 1, "kwargs": ARGUMENTS}),
    }
    trace = read_trace(
        [
            span(1, {KIND: "AGENT", "input.value": task}, name="planner.run", end=99),
            span(2, {KIND: "CHAIN", "input.value": "ActionStep(...)"}, 1, name="Step 1", end=90),
            chat(3, JOB, asked, 2),
            span(4, used, 2),
            span(5, used, 2),
        ]
    )
    (step,) = trace.steps
    assert (step.name, step.role, step.input, len(trace.calls_of(step))) == ("planner", "agent", JOB, 1)
    assert [(tool.input, tool.call_id) for tool in tools(trace)] == [(ARGUMENTS, "1"), (ARGUMENTS, None)]


def test_a_crew_is_a_container_of_agents_named_by_their_roles():
    output = {"output.value": json.dumps({"raw": PLAN, "agent": "planner"})}
    given = {"input.value": json.dumps({"agent": {"goal": "Plan."}, "context": JOB}), "graph.node.id": "a1"}
    crew = span(2, {KIND: "CHAIN", **output}, 1, name="Crew_7a876293-667b-4ef6-ad0e-ccf5a339734d.kickoff", end=90)
    trace = read_trace(
        [span(1, {}, end=99), crew, span(3, {KIND: "AGENT", **given, **output}, 2, name="Task._execute_core")]
    )
    assert [(step.name, step.role, step.output) for step in trace.steps] == [
        ("Crew", "container", PLAN),
        ("planner", "agent", PLAN),
    ]
    assert trace.steps[1].input == JOB


def test_llama_indexs_inner_methods_are_no_calls_and_their_printed_events_no_values():
    scope = {"name": "openinference.instrumentation.llama_index"}
    spans = [
        span(1, {KIND: "CHAIN", "output.value": f"AgentInput({PLAN})"}, scope=scope),
        span(2, {KIND: "CHAIN", "input.value": f"AgentSetup({PLAN[:60]}"}, scope=scope),
        span(3, {KIND: "LLM"}, name="OpenAI._prepare_chat_with_tools", scope=scope),
    ]
    assert (read_trace(spans).calls, losses(*spans)) == ((), [])


def test_nested_records_of_a_call_count_once_with_the_innermost_tokens():
    guessed = generation(JOB, PLAN, more={"usage_details": '{"input": 50, "output": 40}'}, end=99)
    middle = span(2, {keys.OPERATION: "chat"}, 1, end=90)
    (call,) = read_trace([guessed, middle, chat(3, JOB, PLAN, 2, {keys.INPUT_TOKENS: 9, keys.OUTPUT_TOKENS: 4})]).calls
    assert (call.id, call.input_tokens, call.output_tokens) == ("1", 9, 4)


def test_two_instrumentations_without_scopes_count_a_call_once_and_one_counts_parallel_calls_twice():
    other = span(2, {KIND: "LLM", "llm.input_messages.0.message.content": JOB})
    assert len(read_trace([chat(1, JOB, PLAN, end=99), other]).calls) == 1
    assert len(read_trace([chat(1, JOB, PLAN, end=99), chat(2, JOB, PLAN)]).calls) == 2


def test_a_call_that_continues_a_reply_has_that_replys_conversation():
    first = chat(1, [said("system", "Plan."), said("user", JOB)], PLAN, more={keys.RESPONSE_ID: "r1"})
    second = chat(2, [said("system", "Act."), said("user", PLAN[:60])], "Done.", more={keys.PREVIOUS_RESPONSE_ID: "r1"})
    earlier, later = read_trace([first, second]).calls
    assert ([m.text for m in later.messages], later.partial) == (["Act.", JOB, PLAN, PLAN[:60]], False)
    assert later.messages[1] is earlier.messages[1]
    assert losses(first, second) == []
    assert read_trace([second]).calls[0].partial


def test_a_compacted_conversation_is_no_loss():
    first = chat(1, JOB, PLAN)
    assert len(losses(first, chat(2, PLAN[:60], "Done."))) == 1
    assert losses(first, chat(2, PLAN[:60], "Done.", more={"gen_ai.conversation.compacted": True})) == []


def test_a_retrieval_is_followed_into_the_prompt_unless_it_has_only_ids():
    def retrieval(document):
        attributes = {"gen_ai.data_source.id": "rules", "gen_ai.retrieval.documents": json.dumps([document])}
        return span(1, attributes | {keys.OPERATION: "retrieval", "gen_ai.retrieval.query.text": JOB})

    whole, ranked = retrieval({"id": "a", "score": 1, "content": PLAN}), retrieval({"id": "a", "score": 1})
    assert [(tool.is_retriever, tool.input, tool.output) for tool in tools(read_trace([whole]))] == [
        (True, JOB, [PLAN])
    ]
    assert [loss[:2] for loss in losses(whole, chat(2, PLAN[:60], "Done."))] == [("truncated", "rules")]
    assert losses(ranked, chat(2, PLAN[:60], "Done.")) == []


def test_documents_that_a_chain_passes_on_are_the_retrievers():
    documents = json.dumps([{"page_content": text, "metadata": {}} for text in (PLAN, RULE)])
    found = span(1, {"mlflow.spanType": '"RETRIEVER"', "mlflow.spanOutputs": documents}, name="rules")
    joined = span(2, {"mlflow.spanType": '"CHAIN"', "mlflow.spanInputs": documents}, name="join")
    trace = read_trace([found, joined])
    assert tools(trace)[0].output == trace.steps[0].input == [PLAN, RULE]


def test_agents_with_only_their_own_messages_hand_on_inside_their_workflow():
    def agent(number, name, asked, reply):
        return chat(number, asked, reply, 1, {keys.OPERATION: "invoke_agent", "gen_ai.agent.name": name})

    flow = chat(1, JOB, "Done.", more={keys.OPERATION: "invoke_workflow", "gen_ai.workflow.name": "flow"}, end=99)
    spans = [flow, agent(2, "planner", JOB, PLAN), agent(3, "executor", PLAN[:60], "Done.")]
    root = read_trace(spans).root
    assert (root.name, root.role, root.input, root.output) == ("flow", "container", JOB, "Done.")
    assert losses(*spans) == [("truncated", "planner", "executor")]


def responses(**reply):
    return span(1, {KIND: "LLM", "llm.input_messages.0.message.content": JOB, "output.value": json.dumps(reply)})


@pytest.mark.parametrize(
    ("sent", "ending"),
    [
        (chat(1, JOB, PLAN, more={keys.FINISH_REASONS: ["stop", "length"]}), "length"),
        (
            chat(1, JOB, [said("assistant", PLAN) | {"finish_reason": r} for r in ("stop", "content_filter")]),
            "content_filter",
        ),
        (chat(1, JOB, PLAN, more={keys.FINISH_REASONS: ["model_context_window_exceeded"]}), "context_window"),
        (responses(status="incomplete", incomplete_details={"reason": "content_filter"}, output=[]), "content_filter"),
        (responses(status="incomplete", incomplete_details={"reason": "something_new"}, output=[]), "incomplete"),
        (responses(choices=[{"finish_reason": r, "text": PLAN} for r in ("stop", "length")]), "length"),
    ],
)
def test_an_unfinished_reply_is_a_loss(sent, ending):
    assert read_trace([sent]).calls[0].finish_reason == ending
    assert [kind in ("output_cut", "context_overflow") for kind, *_ in losses(sent)] == [True]


def test_a_request_that_lets_the_server_cut_says_so():
    assert read_trace([generation({"input": JOB, "truncation": "auto"}, PLAN)]).calls[0].server_may_cut


@pytest.mark.parametrize(
    "key",
    [
        keys.CONVERSATION,
        "session.id",
        "gcp.vertex.agent.session_id",
        "langsmith.metadata.thread_id",
        "ai.telemetry.metadata.sessionId",
    ],
)
def test_a_session_or_thread_id_is_the_conversation(key):
    assert read_trace([span(1, {}), span(2, {key: "talk"}, 1)]).conversation == "talk"


def test_content_that_is_spread_over_several_events_is_put_together():
    details = "gen_ai.client.inference.operation.details"
    spread = (
        (details, {"gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Plan."}])}),
        (details, {keys.INPUT_MESSAGES: json.dumps([said("user", JOB)])}),
        (details, {keys.OUTPUT_MESSAGES: json.dumps([said("assistant", PLAN)])}),
    )
    (call,) = read_trace([span(1, {keys.OPERATION: "chat"}, events=spread)]).calls
    assert ([message.text for message in call.messages], call.reply) == (["Plan.", JOB], PLAN)


def test_strands_events_hold_bedrocks_blocks():
    use = {"toolUse": {"toolUseId": "c1", "name": "rule", "input": ARGUMENTS}}
    result = {"toolResult": {"toolUseId": "c1", "content": [{"text": RULE}]}}
    ran = (
        ("gen_ai.tool.message", {"role": "tool", "content": json.dumps(ARGUMENTS), "id": "c1"}),
        ("gen_ai.choice", {"message": json.dumps([{"text": RULE}]), "id": "c1"}),
    )
    asked = (
        ("gen_ai.user.message", {"content": json.dumps([{"text": JOB}])}),
        ("gen_ai.assistant.message", {"content": json.dumps([use])}),
        ("gen_ai.tool.message", {"content": json.dumps([result])}),
        ("gen_ai.choice", {"finish_reason": "end_turn", "message": json.dumps([{"text": PLAN}])}),
    )
    trace = read_trace(
        [span(1, {keys.OPERATION: "execute_tool"}, events=ran), span(2, {keys.OPERATION: "chat"}, events=asked)]
    )
    assert [(tool.input, tool.output) for tool in tools(trace)] == [(ARGUMENTS, RULE)]
    assert trace.calls[0].messages == (
        Message("user", JOB),
        Message("assistant", "", (ToolCall("c1", "rule", ARGUMENTS),)),
        Message("tool", RULE, (), "c1"),
    )
    assert trace.calls[0].reply == PLAN


def test_an_unmarked_functions_step_ends_with_its_last_call():
    step = replace(span(1, {keys.KIND: "step", keys.STEP_ROLE: "function"}), end_ns=None)
    call = span(2, {keys.KIND: "llm"}, 1)
    (ended,) = read_trace([step, call]).steps
    assert (ended.status, ended.end_ns) == ("ok", call.end_ns)
    assert read_trace([step, replace(call, end_ns=None)]).steps[0].status == "open"
