"""A ReAct agent's closing Thought is parsed away as the format intends; its Answer reaches the next prompt whole."""

NEEDS = "llama-index"
STEPS = ["dye_advisor"]
CALLS = 3
EXPECT = []

import asyncio
import os

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
from llama_index.core.agent.workflow import ReActAgent
from llama_index.core.llms import ChatMessage
from llama_index.llms.openai import OpenAI
from scripted import in_turn, serve, text_of

RECIPE = "Madder on wool: mordant with alum at 12 percent of dry weight, use root at 50 percent, and hold the bath at 65 C for an hour."
THOUGHT = (
    "I can answer without using any more tools. The recipe gives its amounts as shares of the dry fibre, so I only have to "
    "scale them to the skeins in question, and then repeat the temperature and the time."
)
ANSWER = "For 800 g of wool, mordant with 96 g of alum, then dye with 400 g of madder root, holding the bath at 65 C for one hour."
server = serve(
    in_turn(
        "Thought: The current language of the user is: English. I need the workshop recipe before I can work out any amounts.\n"
        'Action: find_recipe\nAction Input: {"dye": "madder", "fibre": "wool"}',
        f"Thought: {THOUGHT}\nAnswer: {ANSWER}",
        "MADDER RED, 800 g wool\n1. Mordant: 96 g alum\n2. Dye: 400 g madder root\n3. Hold at 65 C for one hour",
    )
)
llm = OpenAI(model="gpt-4o", api_base=f"{server.url}/v1", api_key="scripted")


def find_recipe(dye: str, fibre: str) -> str:
    """Look up a dye recipe."""
    return RECIPE


async def write_card(advice):
    return (
        await llm.achat([ChatMessage(role="user", content=f"Lay this out as a bench card:\n{advice}")])
    ).message.content


async def main():
    agent = ReActAgent(name="dye_advisor", description="Scales recipes.", tools=[find_recipe], llm=llm)
    print(await write_card(str(await agent.run(user_msg="What do I need to dye 800 g of wool with madder?"))))


asyncio.run(main())
assert RECIPE in text_of(server.requests[1])
assert ANSWER in text_of(server.requests[2]) and THOUGHT not in text_of(server.requests[2])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
