"""pydantic-ai programs."""

import asyncio
from functools import partial

from opentelemetry import trace
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.dialects.recording.story import DRAFT, JOB, PASSES, PLAN, RULE, SCRIPT, brief, look_up_rule


def agent(server, role, **options):
    model = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=server.url, api_key="none"))
    return Agent(model, name=role, instructions=f"You are the {role}.", **options)


async def relay(server, passing):
    server.play(SCRIPT)
    plan = (await agent(server, "planner").run(JOB)).output
    draft = (await agent(server, "executor").run(brief(passing(plan)))).output
    await agent(server, "reviewer").run(f"Check: {draft}")


async def streamed(server):
    server.play(SCRIPT)
    async with agent(server, "planner").run_stream(JOB) as result:
        plan = await result.get_output()
    async with agent(server, "executor").run_stream(brief(PASSES["head"](plan))) as result:
        await result.get_output()


class Plan(BaseModel):
    steps: str
    rule: str


async def typed(server, passing):
    server.play({**SCRIPT, "planner": [{"tool": "final_result", "arguments": {"steps": PLAN, "rule": RULE}}]})
    plan = (await agent(server, "planner", output_type=Plan).run(JOB)).output
    await agent(server, "executor").run(brief(passing(plan.steps)))


async def history(server):
    server.play({**SCRIPT, "planner": [{"tool": "look_up_rule"}, PLAN]})
    first = await agent(server, "planner", tools=[look_up_rule]).run(JOB)
    await agent(server, "executor").run("Go on.", message_history=first.all_messages())


async def as_tool(server, passing):
    server.play({"planner": [PLAN], "executor": [{"tool": "plan", "arguments": {"job": JOB}}, DRAFT]})

    async def plan(job: str) -> str:
        return passing((await agent(server, "planner").run(job)).output)

    await agent(server, "executor", tools=[plan]).run(JOB)


async def parallel(server):
    server.play(SCRIPT)
    results = await asyncio.gather(*(agent(server, role).run(JOB) for role in ("planner", "executor")))
    await agent(server, "reviewer").run("\n\n".join(result.output for result in results))


async def stopped(server):
    server.play({"planner": [{"text": PLAN[:100], "finish": "length"}]})
    await agent(server, "planner").run(JOB)


def in_one_trace(program, server):
    with trace.get_tracer("app").start_as_current_span("pipeline"):
        asyncio.run(program(server))


_PROGRAMS = {
    **{name: partial(relay, passing=passing) for name, passing in PASSES.items()},
    **{f"typed-{how}": partial(typed, passing=PASSES[how]) for how in ("whole", "head")},
    **{f"as-tool-{how}": partial(as_tool, passing=PASSES[how]) for how in ("whole", "head")},
    "streamed-head": streamed,
    "history": history,
    "parallel": parallel,
    "stopped": stopped,
}
PROGRAMS = {name: partial(in_one_trace, program) for name, program in _PROGRAMS.items()}
