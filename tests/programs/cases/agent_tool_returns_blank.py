"""A sub-agent ends on its tool's result, and an extractor that gathers only messages hands its caller an empty string."""

import os

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
from agents import Agent, ItemHelpers, Runner, function_tool, set_default_openai_api
from scripted import call, in_turn, serve, text_of

NEEDS = "openai-agents"
STEPS = ["skipper", "tide_clerk"]
CALLS = 3
EXPECT = [
    {
        "kind": "dropped",
        "producer": ["tide_table", "tide_clerk"],
        "severity": "loss",
        "lost": "the bar is closed after 15:10",
    }
]

server = serve(
    in_turn(call("ask_tides", input="Tides for the estuary today?"), call("tide_table"), "Leave whenever you like.")
)
set_default_openai_api("chat_completions")


@function_tool
def tide_table():
    """Today's tides."""
    return "High water is at 11:42 and the bar is closed after 15:10 to any boat drawing over a metre."


async def messages_only(result):
    return ItemHelpers.text_message_outputs(result.new_items)


clerk = Agent(name="tide_clerk", model="scripted", tools=[tide_table], tool_use_behavior="stop_on_first_tool")
ask = clerk.as_tool("ask_tides", "Ask about tides.", custom_output_extractor=messages_only)
Runner.run_sync(Agent(name="skipper", model="scripted", tools=[ask]), "When should the ketch leave harbour?")
assert server.requests[-1]["messages"][-1]["content"] == "" and "15:10" not in text_of(server.requests[-1])
print("ok")
