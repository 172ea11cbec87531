from tour import stop, take  # isort: skip
import asyncio

from agents import Agent, RunContextWrapper, Runner, SQLiteSession, function_tool, handoff, trace
from agents.extensions.handoff_filters import remove_all_tools
from pydantic import BaseModel
from scripted import call, text_of


class Quote(BaseModel):
    price: int


@function_tool
def stock(item: str):
    return {"item": item, "left": 3}


@function_tool(needs_approval=True)
async def refund(ctx: RunContextWrapper, order: int):
    return f"Refunded {order}."


@function_tool
def broken():
    raise ValueError("no power")


quoter = Agent(name="quoter", model="m", output_type=Quote, instructions="Brief.")
desk = Agent(name="desk", model="m", tools=[stock], handoffs=[handoff(quoter, input_filter=remove_all_tools)])
clerk = Agent(name="clerk", model="m", tools=[refund, broken, quoter.as_tool("ask", "Ask for a price.")])


@stop([call("stock", item="oak"), call("stock", item="ash")], call("transfer_to_quoter"), '{"price": 4, "x": 1}')
async def handoff_with_parallel_tools():
    return (await Runner.run(desk, "Price oak.", session=SQLiteSession("user-1"))).final_output


@stop(call("ask", input="Oak?"), '{"price": 5}', "Five.")
async def streamed_with_an_agent_as_a_tool():
    result = Runner.run_streamed(clerk, "Ask about oak.")
    return [event.type async for event in result.stream_events()], result.final_output


@stop(call("refund", order=7), "Done.")
async def approval():
    state = (result := await Runner.run(clerk, "Refund 7.")).to_state()
    state.approve(result.interruptions[0])
    return (await Runner.run(clerk, state)).final_output


@stop("One.", "Two.")
async def two_runs_in_one_block():
    with trace("story"):
        await Runner.run(clerk, "First.")
        await Runner.run(clerk, "Second.")


@stop(lambda request: "For Ann." if "Ann" in text_of(request) else "For Bob.")
async def concurrent_users():
    await asyncio.gather(Runner.run(clerk, "I am Ann."), Runner.run(clerk, "I am Bob."))


@stop(call("broken"), "Sorry.")
def sync_with_a_failing_tool():
    return Runner.run_sync(clerk, "Try it.").final_output


take()
