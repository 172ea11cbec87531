"""The buyer reads both surveys from the state, but its prompt template lacks the soil survey's variable. Only the insurer, for another purpose, gets that survey."""

NEEDS = "langchain"
STEPS = ["roof", "soil", "buyer", "insurer"]
CALLS = 4
EXPECT = [{"kind": "dropped", "producer": "soil", "severity": "either", "lost": "heating oil"}]

import os
from typing import TypedDict

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from scripted import in_turn, serve, text_of

ROOF = "The slate roof was relaid in 2016 and is sound. Two gutters on the north side leak at their joints and would cost about 400 pounds to mend."
SOIL = "Samples from beside the old tank show heating oil down to two metres. The council can order a clean-up, which would cost at least 45,000 pounds."
server = serve(
    in_turn(
        ROOF,
        SOIL,
        "Offer the asking price less 400 pounds for the gutters.",
        "Cover is possible, with pollution excluded until the ground is cleaned.",
    )
)
model = ChatOpenAI(model="gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")


class State(TypedDict, total=False):
    house: str
    roof_survey: str
    soil_survey: str
    offer: str
    cover: str


def roof(state: State):
    return {"roof_survey": model.invoke(f"Survey the roof of {state['house']}.").content}


def soil(state: State):
    return {"soil_survey": model.invoke(f"Survey the ground at {state['house']}.").content}


def buyer(state: State):
    roof_survey, soil_survey = state["roof_survey"], state["soil_survey"]
    return {"offer": model.invoke(f"What should we offer?\nRoof survey: {roof_survey}\nSoil survey:\n").content}


def insurer(state: State):
    return {
        "cover": model.invoke(
            f"Can it be insured?\nRoof survey: {state['roof_survey']}\nSoil survey: {state['soil_survey']}"
        ).content
    }


StateGraph(State).add_sequence([roof, soil, buyer, insurer]).add_edge(START, "roof").compile().invoke(
    {"house": "the cottage at 4 Weir Lane"}
)
assert "slate roof" in text_of(server.requests[2]) and "heating oil" not in text_of(server.requests[2])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
