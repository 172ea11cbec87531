"""For each API, a request and a reply that say the same things, as its reference documents them."""

import json

from handoff_trace.providers import read_request

PNG = "iVBORw0KGgo="
SYSTEM, QUESTION, RESULT = "Be brief.", "Where is order 7?", "It left on Monday."
FUNCTION = {"name": "find", "arguments": '{"order":7}'}
CALL = {"id": "c1", "type": "function", "function": FUNCTION}
THINKING = {"type": "thinking", "thinking": "hm", "signature": "sig"}
TOOL_USE = {"type": "tool_use", "id": "c1", "name": "find", "input": {"order": 7}}
CONVERSE_CALL = {"toolUse": {"toolUseId": "c1", "name": "find", "input": {"order": 7}}}
GEMINI_CALL = {"functionCall": {"id": "c1", "name": "find", "args": {"order": 7}}, "thoughtSignature": "sig"}
INTERACTION_CALL = {"type": "function_call", "id": "c1", "name": "find", "arguments": {"order": 7}}
OLLAMA_CALL = {"id": "c1", "function": {"name": "find", "arguments": {"order": 7}}}
ANTHROPIC = {
    "system": [{"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral"}}],
    "messages": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": QUESTION},
                {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
            ],
        },
        {"role": "assistant", "content": [THINKING, TOOL_USE]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": RESULT}]}],
        },
    ],
}
GEMINI = {
    "systemInstruction": {"role": "user", "parts": [{"text": SYSTEM}]},
    "contents": [
        {"role": "user", "parts": [{"text": QUESTION}, {"inline_data": {"mime_type": "image/png", "data": PNG}}]},
        {"role": "model", "parts": [GEMINI_CALL]},
        {"role": "user", "parts": [{"functionResponse": {"id": "c1", "name": "find", "response": {"result": RESULT}}}]},
    ],
}
# By the URL of a streamed call.
REQUESTS = {
    "/v1/chat/completions": {
        "model": "m",
        "stream": True,
        "messages": [
            {"role": "developer", "content": SYSTEM},
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": QUESTION},
                    {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
                ],
            },
            {"role": "assistant", "content": None, "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": RESULT},
        ],
    },
    "/openai/responses?api-version=1": {
        "model": "m",
        "stream": True,
        "instructions": SYSTEM,
        "input": [
            {
                "role": "user",
                "content": [
                    {"type": "input_text", "text": QUESTION},
                    {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"},
                ],
            },
            {"type": "function_call", "call_id": "c1", **FUNCTION},
            {"type": "function_call_output", "call_id": "c1", "output": RESULT},
        ],
    },
    "/v1/messages?beta=true": ANTHROPIC | {"model": "m", "stream": True},
    "/model/m/invoke-with-response-stream": ANTHROPIC | {"anthropic_version": "bedrock-2023-05-31"},
    "/v1/projects/p/publishers/anthropic/models/m:streamRawPredict": ANTHROPIC
    | {"anthropic_version": "vertex-2023-10-16", "stream": True},
    "/v1beta/models/m:streamGenerateContent?alt=sse&key=opensesame": GEMINI,
    "/v1beta/models/m:streamGenerateContent": GEMINI,
    "/model/m/converse-stream": {
        "system": [{"text": SYSTEM}, {"cachePoint": {"type": "default"}}],
        "messages": [
            {"role": "user", "content": [{"text": QUESTION}, {"image": {"format": "png", "source": {"bytes": PNG}}}]},
            {"role": "assistant", "content": [CONVERSE_CALL]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": RESULT}]}}]},
        ],
    },
    "/v1beta/interactions": {
        "model": "m",
        "stream": True,
        "system_instruction": SYSTEM,
        "input": [
            {
                "type": "user_input",
                "content": [
                    {"type": "text", "text": QUESTION},
                    {"type": "image", "data": PNG, "mime_type": "image/png"},
                ],
            },
            INTERACTION_CALL,
            {"type": "function_result", "call_id": "c1", "result": [{"type": "text", "text": RESULT}]},
        ],
    },
    "/v2/chat": {
        "model": "m",
        "stream": True,
        "messages": [
            {"role": "system", "content": SYSTEM},
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": QUESTION},
                    {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
                ],
            },
            {"role": "assistant", "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": [{"type": "document", "document": {"data": RESULT}}]},
        ],
    },
    "/api/chat": {
        "model": "m",
        "messages": [
            {"role": "system", "content": SYSTEM},
            {"role": "user", "content": QUESTION, "images": [PNG]},
            {"role": "assistant", "tool_calls": [OLLAMA_CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": RESULT},
        ],
    },
}
# By API. Each thinks "hm", says "Looking", calls find(order=7), and has read 9 tokens and written 5.
REPLIES = {
    "openai_chat": {
        "id": "r1",
        "object": "chat.completion",
        "choices": [
            {
                "index": 0,
                "finish_reason": "tool_calls",
                "message": {"role": "assistant", "content": "Looking", "reasoning_content": "hm", "tool_calls": [CALL]},
            }
        ],
        "usage": {"prompt_tokens": 9, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 4}},
    },
    "openai_responses": {
        "id": "r1",
        "status": "completed",
        "output": [
            {
                "type": "reasoning",
                "id": "rs",
                "summary": [{"type": "summary_text", "text": "hm"}],
                "encrypted_content": "sig",
            },
            {
                "type": "message",
                "id": "msg",
                "role": "assistant",
                "content": [{"type": "output_text", "text": "Looking"}],
            },
            {"type": "function_call", "id": "fc", "call_id": "c1", **FUNCTION},
        ],
        "usage": {"input_tokens": 9, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 4}},
    },
    "anthropic": {
        "id": "r1",
        "type": "message",
        "role": "assistant",
        "content": [THINKING, {"type": "text", "text": "Looking"}, TOOL_USE],
        "stop_reason": "tool_use",
        "stop_sequence": None,
        "usage": {
            "input_tokens": 3,
            "cache_read_input_tokens": 4,
            "cache_creation_input_tokens": 2,
            "output_tokens": 5,
        },
    },
    "gemini": {
        "candidates": [
            {
                "finishReason": "STOP",
                "content": {
                    "role": "model",
                    "parts": [{"text": "hm", "thought": True}, {"text": "Looking"}, GEMINI_CALL],
                },
            }
        ],
        "usageMetadata": {
            "promptTokenCount": 9,
            "cachedContentTokenCount": 4,
            "candidatesTokenCount": 4,
            "thoughtsTokenCount": 1,
        },
    },
    "bedrock": {
        "output": {
            "message": {
                "role": "assistant",
                "content": [
                    {"reasoningContent": {"reasoningText": {"text": "hm", "signature": "sig"}}},
                    {"text": "Looking"},
                    CONVERSE_CALL,
                ],
            }
        },
        "stopReason": "tool_use",
        "usage": {"inputTokens": 5, "cacheReadInputTokens": 4, "outputTokens": 5},
    },
    "gemini_interactions": {
        "id": "r1",
        "status": "requires_action",
        "steps": [
            {"type": "thought", "summary": [{"type": "text", "text": "hm"}], "signature": "sig"},
            {"type": "model_output", "content": [{"type": "text", "text": "Looking"}]},
            INTERACTION_CALL,
        ],
        "usage": {
            "total_input_tokens": 9,
            "total_cached_tokens": 4,
            "total_output_tokens": 4,
            "total_thought_tokens": 1,
        },
    },
    "cohere": {
        "id": "r1",
        "finish_reason": "TOOL_CALL",
        "message": {
            "role": "assistant",
            "tool_plan": "hm",
            "content": [{"type": "text", "text": "Looking"}],
            "tool_calls": [CALL],
        },
        "usage": {"tokens": {"input_tokens": 9.0, "output_tokens": 5.0}, "cached_tokens": 4},
    },
    "ollama_chat": {
        "prompt_eval_cached_count": 4,
        "message": {"role": "assistant", "content": "Looking", "thinking": "hm", "tool_calls": [OLLAMA_CALL]},
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": 9,
        "eval_count": 5,
    },
}


def request_to(path, body=None):
    return read_request(f"http://127.0.0.1{path}", lambda: json.dumps(body or REQUESTS[path]))
