"""A wrap_tool_call middleware caps each tool result at 300 characters, so the warning at the end of a service record never reaches the model."""

NEEDS = "langchain"
STEPS = []
CALLS = 2
EXPECT = [
    {
        "kind": "truncated",
        "producer": ["service_record", "tools"],
        "severity": "loss",
        "lost": "must not be run above 900 rpm",
        "at": "content[:300]",
    }
]

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from scripted import call, in_turn, serve, text_of

RECORD = (
    "Pump P-14 was installed in the east gallery and lifts rinse water to the settling tank. The impeller was replaced "
    "in spring after cavitation damage, and the coupling was realigned on the same visit. Seal pressure has been steady "
    "since then, and the motor windings passed their insulation test. Vibration on the drive end is rising, so until the "
    "bearing is changed the pump must not be run above 900 rpm."
)
server = serve(in_turn(call("service_record", unit="P-14"), "Yes, the pump is fit to run at full speed."))


@tool
def service_record(unit: str) -> str:
    """Return a unit's service record."""
    return RECORD


@wrap_tool_call
def cap(request, handler):
    message = handler(request)
    return message.model_copy(update={"content": message.content[:300]})


agent = create_agent(ChatOpenAI(model="scripted"), [service_record], middleware=[cap])
agent.invoke({"messages": [{"role": "user", "content": "Can pump P-14 run at full speed tonight?"}]})
prompt = text_of(server.requests[-1])
assert RECORD[:300] in prompt and "900 rpm" not in prompt
assert len(server.requests) == CALLS
print("ok")
