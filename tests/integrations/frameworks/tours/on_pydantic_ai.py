from tour import stop, take  # isort: skip
import asyncio

from pydantic import BaseModel
from pydantic_ai import Agent, FunctionToolset, ModelRetry, RunContext, ToolReturn
from pydantic_ai.models.openai import OpenAIChatModel
from scripted import call, text_of


class Quote(BaseModel):
    price: int


def stock(item: str):
    if item == "elm":
        raise ModelRetry("Try oak.")
    return ToolReturn({"left": 3}, metadata="for the program")


def model():
    return OpenAIChatModel("gpt-4o")


quoter = Agent(model(), output_type=Quote, system_prompt="Brief.")
clerk = Agent(model(), name="clerk", toolsets=[FunctionToolset([stock]).prefixed("shop")])


@clerk.tool
async def ask(ctx: RunContext, item: str):
    return (await quoter.run(f"Price {item}.")).output


@stop(call("shop_stock", item="elm"), call("shop_stock", item="oak"), "Three.")
def sync_with_a_retried_tool():
    return clerk.run_sync("Any wood?", conversation_id="user-1").output


@stop(call("ask", item="oak"), call("final_result", price=4, x=1), "Four.")
async def streamed_with_a_delegate():
    async with clerk.run_stream("Price oak.") as result:
        return await result.get_output(), quoter.name


@stop("Walked.")
async def iterated_and_named_by_its_variable():
    walker = Agent(model())
    async with walker.iter("Walk.") as run:
        return [type(node).__name__ async for node in run], walker.name


@stop("Flowed.")
def streamed_without_a_loop():
    return Agent(model(), name="river").run_stream_sync("Flow.").get_output()


@stop(lambda request: "For Ann." if "Ann" in text_of(request) else "For Bob.")
async def concurrent_users():
    helper = Agent(model(), name="helper")
    await asyncio.gather(helper.run("I am Ann."), helper.run("I am Bob."))


take()
