"""One agent on each framework that is named. It looks an order up, and emails a verdict on a ticket that was cut."""

import asyncio
import json
import sys
from pathlib import Path

import offline  # noqa: F401
from scripted import call, serve, text_of

import handoff_trace as ht

TICKET = "My lamp arrived last week and I would like to return it for a refund. It was a sale item, marked as final."


def model(request):
    prompt = text_of({key: value for key, value in request.items() if key != "tools"})
    if "Sent to the customer" in prompt:
        return call("final_answer", answer="Told.") if "final_answer" in str(request.get("tools")) else "Told."
    if "brass lamp" in prompt:
        return call("send_email", verdict="denied" if "sale item" in prompt else "approved")
    return call("look_up", order="A7")


server = serve(model)


def did(action):
    with Path("happened.log").open("a") as log:
        print(action, file=log)


def look_up(order: str) -> str:
    """Find an order.

    Args:
        order: Its number.
    """
    did("look_up")
    return f"Order {order} is one brass lamp."


def email(verdict):
    did(verdict)
    return f"Sent to the customer: {verdict}"


def send_email(verdict: str) -> str:
    """Tell the customer.

    Args:
        verdict: What was decided.
    """
    return email(verdict)


async def openai_agents(ticket):
    from agents import Agent, RunContextWrapper, Runner, function_tool

    @function_tool
    def send_email(context: RunContextWrapper, verdict: str):
        return email(verdict)

    agent = Agent(name="clerk", model="m", tools=[function_tool(look_up), send_email])
    return (await Runner.run(agent, ticket)).final_output


async def pydantic_ai(ticket):
    from pydantic_ai import Agent, RunContext
    from pydantic_ai.models.openai import OpenAIChatModel

    agent = Agent(OpenAIChatModel("gpt-4o"), name="clerk", tools=[look_up])

    @agent.tool
    def send_email(context: RunContext, verdict: str):
        return email(verdict)

    return (await agent.run(ticket)).output


async def autogen(ticket):
    from autogen_agentchat.agents import AssistantAgent
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    client = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")
    agent = AssistantAgent("clerk", client, tools=[look_up, send_email], max_tool_iterations=5)
    return (await agent.run(task=ticket)).messages[-1].content


async def llama_index(ticket):
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.core.workflow import Context
    from llama_index.llms.openai import OpenAI

    async def send_email(context: Context, verdict: str):
        """Tell the customer."""
        return email(verdict)

    return str(await FunctionAgent(name="clerk", tools=[look_up, send_email], llm=OpenAI(model="gpt-4o")).run(ticket))


async def adk(ticket):
    from google.adk.agents import LlmAgent
    from google.adk.models import Gemini
    from google.adk.runners import InMemoryRunner
    from google.adk.tools import ToolContext

    def send_email(verdict: str, tool_context: ToolContext):
        """Tell the customer."""
        return email(verdict)

    gemini = Gemini(model="gemini-2.5-flash", base_url=server.url)
    runner = InMemoryRunner(LlmAgent(name="clerk", model=gemini, tools=[look_up, send_email]))
    return (await runner.run_debug(ticket, quiet=True))[-1].content.parts[0].text


async def smolagents(ticket):
    from smolagents import OpenAIServerModel, ToolCallingAgent, tool

    tools = [tool(look_up), tool(send_email)]
    return ToolCallingAgent(tools, OpenAIServerModel("gpt-4o"), name="clerk", verbosity_level=-1).run(ticket)


async def langchain(ticket):
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime, tool
    from langchain_openai import ChatOpenAI

    @tool(response_format="content_and_artifact")
    def send_email(verdict: str, runtime: ToolRuntime):
        """Tell the customer."""
        return email(verdict), {"id": 1}

    agent = create_agent(ChatOpenAI(model="m"), [look_up, send_email], name="clerk")
    return (await agent.ainvoke({"messages": ticket}))["messages"][-1].content


async def crewai(ticket):
    from crewai import LLM, Agent, Crew, Task
    from crewai.tools import tool

    llm = LLM(model="openai/gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")
    tools = [tool(look_up), tool(max_usage_count=3)(send_email)]
    agent = Agent(role="clerk", goal="Settle tickets.", backstory="Brief.", llm=llm, tools=tools)
    crew = Crew(agents=[agent], tasks=[Task(description=ticket, expected_output="A word.", agent=agent)])
    return str(await crew.kickoff_async())


async def mcp(ticket):
    import openai
    from mcp import Client
    from mcp.server.mcpserver import MCPServer

    shop = MCPServer("shop", log_level="ERROR")
    shop.add_tool(look_up)
    shop.add_tool(send_email)
    async with Client(shop) as session:
        tools = [{"type": "function", "function": {"name": each.name}} for each in (await session.list_tools()).tools]
        messages, chat = [{"role": "user", "content": ticket}], openai.OpenAI().chat.completions
        while (said := chat.create(model="m", messages=messages, tools=tools).choices[0].message).tool_calls:
            [asked] = said.tool_calls
            result = await session.call_tool(asked.function.name, json.loads(asked.function.arguments))
            messages += [said, {"role": "tool", "tool_call_id": asked.id, "content": result.content[0].text}]
        return said.content


async def main():
    for name in sys.argv[1:]:
        with ht.task(name, input=TICKET) as task:
            task.output(await globals()[name](TICKET[:70]))


asyncio.run(main())
