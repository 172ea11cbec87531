from tour import stop, take  # isort: skip
import asyncio

from crewai import LLM, Agent, Crew, Process, Task
from crewai.flow.flow import Flow, and_, listen, start
from crewai.tools import BaseTool, tool
from pydantic import BaseModel
from scripted import call, text_of


class Quote(BaseModel):
    price: int


@tool("Count Stock")
def stock(item: str) -> dict:
    """Count an item."""
    return {"left": 3}


class Scale(BaseTool):
    name: str = "scale"
    description: str = "Weighs."

    def _run(self, item: str):
        return "4 kg"


def agent(role, **more):
    return Agent(role=role, goal="Help.", backstory="Brief.", llm=LLM(model="openai/gpt-4o"), **more)


def task(description, agent, **more):
    return Task(description=description, expected_output="A line.", agent=agent, **more)


def crew(*tasks, **more):
    return Crew(agents=[each.agent for each in tasks], tasks=list(tasks), **more)


@stop(call("count_stock", item="oak"), "Three.", '{"price": 4, "x": 1}')
def tools_context_and_a_structured_output():
    count = task("Count {item}.", agent("{item} keeper\n", tools=[stock]), name="count", async_execution=True)
    price = task("Price it.", agent("quoter"), context=[count], output_pydantic=Quote)
    return crew(count, price, name="shop").kickoff({"item": "oak"}).pydantic


@stop(
    call("delegate_work_to_coworker", task="Weigh.", context="Oak.", coworker="porter"),
    call("scale", item="oak"),
    "Four.",
    "It is four.",
)
def delegation():
    tasks = [Task(description="Find the weight of {item}.", expected_output="A line.")]
    porter = agent("porter", tools=[Scale()])
    return Crew(agents=[porter], tasks=tasks, process=Process.hierarchical, manager_agent=agent("boss")).kickoff().raw


@stop("Flowed.")
def streamed():
    stream = crew(task("Flow.", agent("river")), stream=True).kickoff()
    return len(list(stream)) > 0, stream.result.raw


@stop(lambda request: "For Ann." if "Ann" in text_of(request) else "For Bob.")
async def concurrent_users():
    await asyncio.gather(
        crew(task("I am Ann.", agent("helper"))).akickoff(), crew(task("I am Bob.", agent("helper"))).kickoff_async()
    )


class Notes(BaseModel):
    topic: str = ""
    draft: str = ""
    log: list[str] = []


class Typed(Flow[Notes]):
    @start()
    def write(self):
        self.state.draft = agent("writer").kickoff(f"Write on {self.state.topic}.").raw
        return "written"

    @listen(write)
    async def file(self, status):
        for word in self.state.draft.split():
            self.state.log.append(word)
        return status


@stop("A short draft.")
def flow_with_a_model_as_state():
    return Typed().kickoff({"topic": "oak", "id": "user-1"})


class Loose(Flow):
    @start()
    async def left(self):
        self.state["left"] = "from the left"
        await asyncio.sleep(0.2)

    @start()
    async def right(self):
        self.state["right"] = "from the right"

    @listen(and_(left, right))
    def join(self):
        state = self.state
        return state.get("left"), state.get("tier")


@stop()
def flow_with_a_dict_as_state():
    return Loose().kickoff()


take()
