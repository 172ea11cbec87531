from tour import stop, take  # isort: skip
import asyncio
from dataclasses import dataclass

from autogen_agentchat.agents import (
    AssistantAgent,
    BaseChatAgent,
    MessageFilterAgent,
    MessageFilterConfig,
    PerSourceFilter,
)
from autogen_agentchat.base import Response
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import RoundRobinGroupChat, SelectorGroupChat, Swarm
from autogen_agentchat.tools import AgentTool
from autogen_core import (
    DefaultTopicId,
    MessageContext,
    RoutedAgent,
    SingleThreadedAgentRuntime,
    message_handler,
    type_subscription,
)
from autogen_core.model_context import BufferedChatCompletionContext
from autogen_core.models import UserMessage
from autogen_core.tools import TextResultContent, ToolResult, Workbench
from autogen_ext.models.openai import OpenAIChatCompletionClient
from scripted import call, text_of


def model():
    return OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")


def stock(item: str) -> dict:
    """Count an item."""
    return {"left": 3}


class Stamp(BaseChatAgent):
    produced_message_types = (TextMessage,)

    async def on_messages(self, messages, cancellation_token):
        return Response(chat_message=TextMessage(content="Stamped.", source=self.name))

    async def on_reset(self, cancellation_token):
        pass


@stop(call("stock", item="oak"), call("transfer_to_quoter"), "Four.")
async def swarm():
    desk = AssistantAgent("desk", model(), tools=[stock], handoffs=["quoter"], system_message="Brief.")
    quoter = AssistantAgent("quoter", model(), model_context=BufferedChatCompletionContext(3), model_client_stream=True)
    return [type(each).__name__ async for each in Swarm([desk, quoter], max_turns=3).run_stream(task="Price oak.")]


@stop(call("inner", task="Oak?"), "Five.")
async def an_agent_as_a_tool():
    outer = AssistantAgent("outer", model(), tools=[AgentTool(AssistantAgent("inner", model()))])
    return (await outer.run(task="Ask.")).messages[-1].content


@stop("writer", "A poem.")
async def selector_on_a_runtime_of_its_own():
    runtime = SingleThreadedAgentRuntime()
    runtime.start()
    only_user = MessageFilterConfig(per_source=[PerSourceFilter(source="user")])
    writer = MessageFilterAgent("writer", AssistantAgent("writer", model()), only_user)
    await SelectorGroupChat([writer, Stamp("stamp", "")], model(), max_turns=1, runtime=runtime).run(task="Write.")
    await runtime.stop()


@stop(lambda request: "For Ann." if "Ann" in text_of(request) else "For Bob.")
async def concurrent_users():
    teams = [RoundRobinGroupChat([AssistantAgent("helper", model()), Stamp("stamp", "")], max_turns=2) for _ in "ab"]
    await asyncio.gather(teams[0].run(task="I am Ann."), teams[1].run(task="I am Bob."))


class Remote(Workbench):
    async def list_tools(self):
        return [{"name": "weigh", "parameters": {"type": "object", "properties": {}}}]

    async def call_tool(self, name, arguments=None, cancellation_token=None, call_id=None):
        return ToolResult(name=name, result=[TextResultContent(content="4 kg")])

    start = stop = reset = save_state = load_state = None


@stop(call("weigh"))
async def a_workbench():
    await AssistantAgent("porter", model(), workbench=Remote()).run(task="Weigh.")


@dataclass
class Note:
    text: str


@type_subscription("draft")
class Drafter(RoutedAgent):
    @message_handler
    async def on_note(self, message: Note, ctx: MessageContext) -> None:
        reply = await model().create([UserMessage(content=message.text, source="user")])
        await self.publish_message(Note(reply.content), DefaultTopicId("print"))


@type_subscription("print")
class Printer(RoutedAgent):
    @message_handler
    async def on_note(self, message: Note, ctx: MessageContext) -> None:
        pass


@stop("A draft.")
async def agents_on_the_core():
    runtime = SingleThreadedAgentRuntime()
    await Drafter.register(runtime, "drafter", lambda: Drafter(""))
    await Printer.register(runtime, "printer", lambda: Printer(""))
    runtime.start()
    await runtime.publish_message(Note("Draft."), DefaultTopicId("draft"))
    await runtime.stop_when_idle()


take()
