"""A tool answers with an Anthropic search_result block; litellm translates the request for an OpenAI server and sends that result as an empty string."""

NEEDS = "clients"
STEPS = ["answer"]
CALLS = 2
EXPECT = [
    {
        "kind": "dropped",
        "also": ["truncated"],
        "producer": ["notices", "answer"],
        "severity": "loss",
        "lost": "ferry is cancelled",
    }
]

import asyncio
import os

os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_BLOG_POSTS="True",
    LITELLM_LOCAL_AUTOROUTER_PRESETS="True",
    LITELLM_LOCAL_POLICY_TEMPLATES="True",
    HF_HUB_OFFLINE="1",
)
import litellm
from scripted import call, in_turn, serve, text_of

server = serve(in_turn(call("notices"), "There are no notices, so take the evening ferry."))
TOOLS = [
    {
        "name": "notices",
        "description": "Search the harbour's notices.",
        "input_schema": {"type": "object", "properties": {}},
    }
]


def notices():
    text = "Tonight's ferry is cancelled because of high winds, and the next one sails at seven tomorrow."
    return [
        {
            "type": "search_result",
            "source": "harbour/notices/41",
            "title": "Sailings",
            "content": [{"type": "text", "text": text}],
        }
    ]


async def answer(question):
    messages = [{"role": "user", "content": question}]
    while True:
        reply = await litellm.anthropic.messages.acreate(
            model="hosted_vllm/scripted",
            api_base=f"{server.url}/v1",
            api_key="scripted",
            max_tokens=200,
            tools=TOOLS,
            messages=messages,
        )
        asked = [block for block in reply["content"] if block["type"] == "tool_use"]
        if not asked:
            return reply["content"][0]["text"]
        messages.append({"role": "assistant", "content": reply["content"]})
        messages.append(
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": b["id"], "content": notices()} for b in asked],
            }
        )


asyncio.run(answer("How do I get to the island tonight?"))
assert server.requests[1]["messages"][-1]["role"] == "tool" and not server.requests[1]["messages"][-1]["content"]
assert "cancelled" not in text_of(server.requests)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
