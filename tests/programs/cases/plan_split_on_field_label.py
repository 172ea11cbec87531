"""A plan is rendered as three bold-labelled paragraphs. The foreman splits it at the last label and keeps what is before, so its model never sees the actions."""

NEEDS = "langchain"
STEPS = ["planner", "foreman"]
CALLS = 2
EXPECT = [{"kind": "truncated", "producer": "planner", "severity": "loss", "lost": "gas main", "at": ".split("}]

import json
import os
from typing import TypedDict

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from scripted import in_turn, serve, text_of

PLAN = {
    "verdict": "Go ahead",
    "reasons": "The drain under Chapel Street has collapsed in two places. Relining failed in 2021. The road is quietest in August, and the county has agreed to pay 60 percent of the cost.",
    "actions": "Dig by hand within one metre of the gas main outside number 18. Keep the surgery's entrance open at all times. Tell the bus company ten days before the closure.",
}
server = serve(in_turn(json.dumps(PLAN), "Book the large excavator for the whole length of the street from 1 August."))
model = ChatOpenAI(model="gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")


class State(TypedDict, total=False):
    job: str
    plan: str
    orders: str


def planner(state: State):
    plan = json.loads(model.invoke(f"Plan this as JSON with verdict, reasons and actions: {state['job']}").content)
    return {
        "plan": f"**Verdict**: {plan['verdict']}\n\n**Reasons**: {plan['reasons']}\n\n**Actions**: {plan['actions']}"
    }


def foreman(state: State):
    plan = state["plan"].split("**Actions**")[0]
    return {"orders": model.invoke(f"Write the crew's orders.\n\nThe plan: {plan}\n\nBe brief.").content}


StateGraph(State).add_sequence([planner, foreman]).add_edge(START, "planner").compile().invoke(
    {"job": "Replace the storm drain in Chapel Street."}
)
assert "collapsed in two places" in text_of(server.requests[1]) and "gas main" not in text_of(server.requests[1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
