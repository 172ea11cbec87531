from tour import server, stop, take  # isort: skip
import asyncio

from google.adk.agents import BaseAgent, LlmAgent, SequentialAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.events import Event, EventActions
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, ToolContext
from google.genai import types
from pydantic import BaseModel
from scripted import call, text_of


def agent(name, **more):
    more.setdefault("instruction", "Brief.")
    return LlmAgent(name=name, model=Gemini(model="gemini-2.5-flash", base_url=server.url), **more)


def said(text):
    return types.Content(role="user", parts=[types.Part(text=text)])


async def run(root, text, session="s", state=None, **more):
    runner = InMemoryRunner(root, app_name="shop")
    await runner.session_service.create_session(app_name="shop", user_id="u", session_id=session, state=state)
    events = runner.run_async(user_id="u", session_id=session, new_message=said(text), **more)
    return [(event.author, event.actions.state_delta) async for event in events]


class Quote(BaseModel):
    price: int


def stock(item: str, tool_context: ToolContext):
    """Count an item."""
    tool_context.state["counted"] = f"{item} at {tool_context.state['yard']}"
    return {"left": 3}


class Checker(BaseAgent):
    async def _run_async_impl(self, ctx):
        passed = ctx.session.state.get("quote")["price"] < 9
        yield Event(author=self.name, actions=EventActions(state_delta={"passed": passed}))


@stop(call("stock", item="oak"), "Three.", '{"price": 4, "x": 1}', "Sent.")
async def state_through_tools_templates_and_output_keys():
    steps = [
        agent("desk", tools=[stock]),
        agent("quoter", instruction="Price {counted} {tier?}", output_schema=Quote, output_key="quote"),
        Checker(name="checker"),
        agent("sender", instruction=lambda context: f"Passed: {context.state['passed']}", include_contents="none"),
    ]
    return await run(SequentialAgent(name="line", sub_agents=steps), "Price oak.", "user-1", {"yard": "north"})


@stop(call("transfer_to_agent", agent_name="clerk"), call("expert", request="Oak?"), "Five.", "It is five.")
async def streamed_transfer_and_an_agent_as_a_tool():
    clerk = agent("clerk", tools=[AgentTool(agent("expert", output_key="advice"))])
    return await run(agent("desk", sub_agents=[clerk]), "Ask.", run_config=RunConfig(streaming_mode=StreamingMode.SSE))


@stop("Hello.")
def sync():
    runner = InMemoryRunner(agent("greeter"), app_name="shop")
    asyncio.run(runner.session_service.create_session(app_name="shop", user_id="u", session_id="s"))
    return [event.author for event in runner.run(user_id="u", session_id="s", new_message=said("Hi."))]


@stop(lambda request: "For Ann." if "Ann" in text_of(request) else "For Bob.")
async def concurrent_users():
    await asyncio.gather(run(agent("helper"), "I am Ann.", "ann"), run(agent("helper"), "I am Bob.", "bob"))


def shorten(node_input: str, yard: str):
    return Event(output=node_input[:3], state={"whole": node_input})


@stop("A long draft.", "Read.")
async def workflow():
    try:
        from google.adk import Workflow
    except ImportError:
        return None
    edges = [("START", agent("drafter"), shorten, agent("reader"))]
    return await run(Workflow(name="graph", edges=edges), "Draft.", state={"yard": "north"})


take()
