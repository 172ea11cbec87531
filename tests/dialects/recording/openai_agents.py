"""OpenAI Agents programs, on both of the SDK's APIs."""

import asyncio
from functools import partial

from agents import Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel, Runner, function_tool, handoff, trace
from agents.extensions.handoff_filters import remove_all_tools
from openai import AsyncOpenAI

from tests.dialects.recording.story import DRAFT, JOB, PASSES, PLAN, SCRIPT, brief, look_up_rule


def agent(server, api, role, **options):
    model = api("scripted", AsyncOpenAI(base_url=server.url, api_key="none"))
    return Agent(name=role, instructions=f"You are the {role}.", model=model, **options)


async def handed(server, api, input_filter=None, streamed=False, **options):
    planner = [{"tool": "look_up_rule"}, {"text": PLAN, "tool": "transfer_to_executor"}]
    server.play({**SCRIPT, "planner": planner, "executor": [{"text": DRAFT, "tool": "transfer_to_reviewer"}]})
    executor = agent(server, api, "executor", handoffs=[agent(server, api, "reviewer")])
    to_executor = handoff(executor, input_filter=input_filter, **options)
    first = agent(server, api, "planner", tools=[function_tool(look_up_rule)], handoffs=[to_executor])
    if streamed:
        async for _ in Runner.run_streamed(first, JOB).stream_events():
            pass
    else:
        await Runner.run(first, JOB)


def only(text):
    return lambda data: data.clone(input_history=text, pre_handoff_items=(), new_items=())


async def relay(server, api, passing):
    server.play(SCRIPT)
    with trace("relay"):
        plan = (await Runner.run(agent(server, api, "planner"), JOB)).final_output
        draft = (await Runner.run(agent(server, api, "executor"), brief(passing(plan)))).final_output
        await Runner.run(agent(server, api, "reviewer"), f"Check: {draft}")


async def as_tool(server, api, passing):
    server.play({"planner": [PLAN], "executor": [{"tool": "plan", "arguments": {"input": JOB}}, DRAFT]})

    async def extract(result):
        return passing(result.final_output)

    tool = agent(server, api, "planner").as_tool("plan", "Write a plan.", custom_output_extractor=extract)
    await Runner.run(agent(server, api, "executor", tools=[tool]), JOB)


async def parallel(server, api):
    server.play(SCRIPT)
    with trace("parallel"):
        results = await asyncio.gather(*(Runner.run(agent(server, api, role), JOB) for role in ("planner", "executor")))
        await Runner.run(agent(server, api, "reviewer"), "\n\n".join(result.final_output for result in results))


_PROGRAMS = {
    **{name: partial(relay, passing=passing) for name, passing in PASSES.items()},
    "handed": handed,
    "handed-streamed": partial(handed, streamed=True),
    "handed-nested": partial(handed, nest_handoff_history=True),
    "handed-without-tools": partial(handed, input_filter=remove_all_tools),
    "handed-tail": partial(handed, input_filter=only(brief(PASSES["tail"](PLAN)))),
    "handed-cut-job": partial(handed, input_filter=only(f"{JOB[:52]}\n{PLAN}")),
    "as-tool-whole": partial(as_tool, passing=PASSES["whole"]),
    "as-tool-head": partial(as_tool, passing=PASSES["head"]),
    "parallel": parallel,
}
PROGRAMS = {
    f"{name}@{label}": lambda server, program=program, api=api: asyncio.run(program(server, api))
    for name, program in _PROGRAMS.items()
    for label, api in (("chat", OpenAIChatCompletionsModel), ("responses", OpenAIResponsesModel))
}
