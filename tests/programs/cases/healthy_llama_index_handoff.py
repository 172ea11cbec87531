"""One agent calls a tool and hands off with the default memory, so the next sees the request and the result whole."""

NEEDS = "llama-index"
STEPS = ["finder", "quoter"]
CALLS = 3
EXPECT = []

import asyncio
import os

os.environ.update(HF_HUB_OFFLINE="1")  # the tokenizer that is used comes inside llama-index-core
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.llms.openai import OpenAI
from scripted import call, in_turn, serve, text_of

PAPER = "Cream laid paper of 120 gsm is in stock: 4000 sheets, at 9 cents a sheet, suitable for letterpress."
ASK = "Quote for 500 letterpress concert programmes on cream paper."
server = serve(
    in_turn(
        call("find_paper", colour="cream"),
        call("handoff", to_agent="quoter", reason="The paper is in stock."),
        "The paper for 500 programmes comes to 45.00.",
    )
)
llm = OpenAI(model="gpt-4o", api_base=f"{server.url}/v1", api_key="scripted")


def find_paper(colour: str) -> str:
    """Find paper in stock."""
    return PAPER


workflow = AgentWorkflow(
    root_agent="finder",
    agents=[
        FunctionAgent(
            name="finder",
            description="Finds paper.",
            system_prompt="Find paper, then hand off.",
            tools=[find_paper],
            llm=llm,
        ),
        FunctionAgent(name="quoter", description="Quotes.", system_prompt="Price the job.", llm=llm),
    ],
)


async def main():
    await workflow.run(user_msg=ASK)


asyncio.run(main())
assert PAPER in text_of(server.requests[-1]) and ASK in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
