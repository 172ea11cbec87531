from tour import stop, take  # isort: skip
import asyncio

from llama_index.core import Document, MockEmbedding, VectorStoreIndex
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.memory import Memory
from llama_index.core.tools import QueryEngineTool
from llama_index.core.workflow import Context, Event, StartEvent, StopEvent, Workflow, step
from llama_index.llms.openai import OpenAI
from pydantic import BaseModel
from scripted import call, text_of


def llm():
    return OpenAI(model="gpt-4o")


async def save(ctx: Context, note: str):
    """Save a note."""
    state = await ctx.store.get("state")
    state["notes"] = note
    await ctx.store.set("state", state)
    return "Saved."


async def load(ctx: Context):
    """Load the note."""
    return (await ctx.store.get("state"))["notes"]


def stock(item: str):
    """Count an item."""
    return {"left": 3}


index = VectorStoreIndex.from_documents([Document(text="Oak is hard.")], embed_model=MockEmbedding(embed_dim=2))


@stop(call("save", note="oak"), call("handoff", to_agent="reader", reason="Saved."), call("load"), "It is oak.")
async def handoff_and_state():
    writer = FunctionAgent(name="writer", description="Writes.", tools=[save], llm=llm(), system_prompt="Brief.")
    reader = FunctionAgent(name="reader", description="Reads.", tools=[load], llm=llm())
    workflow = AgentWorkflow([writer, reader], root_agent="writer", initial_state={"notes": "", "other": "x"})
    return str(await workflow.run("Note oak.", memory=Memory.from_defaults(session_id="user-1")))


@stop('Thought: count.\nAction: stock\nAction Input: {"item": "oak"}', "Thought: done.\nAnswer: Three.")
async def streamed_react_agent():
    handler = ReActAgent(name="clerk", tools=[stock], llm=llm()).run("Count oak.")
    return [type(event).__name__ async for event in handler.stream_events()], str(await handler)


@stop(call("books", input="Oak?"), "Hard.", "It is hard.")
async def a_query_engine_as_a_tool():
    books = QueryEngineTool.from_defaults(index.as_query_engine(llm=llm()), name="books")
    return str(await FunctionAgent(name="librarian", tools=[books], llm=llm()).run(user_msg="Is oak hard?"))


@stop("Very.")
def streamed_query():
    return list(index.as_query_engine(llm=llm(), streaming=True).query("How hard?").response_gen)


@stop("Quite.")
def chat_engine():
    memory = Memory.from_defaults(session_id="user-2")
    return str(index.as_chat_engine("context", llm=llm(), memory=memory).chat("Is it hard?"))


class Drafted(Event):
    text: str


class Notes(BaseModel):
    draft: str = ""
    topic: str = ""


class Typed(Workflow):
    @step
    async def write(self, ctx: Context[Notes], ev: StartEvent) -> Drafted:
        reply = await llm().acomplete(ev.topic)
        async with ctx.store.edit_state() as state:
            state.draft = reply.text
        return Drafted(text=reply.text)

    @step
    async def file(self, ctx: Context[Notes], ev: Drafted) -> StopEvent:
        return StopEvent((await ctx.store.get_state()).draft)


@stop(lambda request: "For Ann." if "Ann" in text_of(request) else "For Bob.")
async def concurrent_workflows():
    return await asyncio.gather(Typed().run(topic="I am Ann."), Typed().run(topic="I am Bob."))


class Loose(Workflow):
    @step
    async def put(self, ctx: Context, ev: StartEvent) -> Drafted:
        await ctx.store.set("plan", "Saw it.")
        return Drafted(text=f"{await ctx.store.get('plan')} {await ctx.store.get('tier', default=None)}")

    @step
    def fail(self, ev: Drafted) -> StopEvent:
        raise ValueError("no saw")


@stop()
async def a_missing_key_and_a_failing_step():
    try:
        await Loose().run()
    except ValueError as error:
        return error


take()
