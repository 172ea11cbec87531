"""A tool returns a caption and a chart; on the chat API only the caption reaches the model, which must read the chart."""

import os

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
from agents import Agent, Runner, ToolOutputImage, ToolOutputText, function_tool, set_default_openai_api
from scripted import call, in_turn, serve, text_of

NEEDS = "openai-agents"
STEPS = ["engineer"]
CALLS = 2
EXPECT = [{"kind": "dropped", "producer": "plot_pressure", "severity": "loss"}]

server = serve(in_turn(call("plot_pressure"), "The pressure looks steady."))
set_default_openai_api("chat_completions")
CHART = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@function_tool
def plot_pressure():
    """Plot the boiler's pressure."""
    return [ToolOutputText(text="The chart below shows the last twelve hours."), ToolOutputImage(image_url=CHART)]


Runner.run_sync(
    Agent(name="engineer", model="scripted", tools=[plot_pressure]), "Did the boiler's pressure spike overnight?"
)
last = text_of(server.requests[-1])
assert "last twelve hours" in last and CHART not in last
print("ok")
