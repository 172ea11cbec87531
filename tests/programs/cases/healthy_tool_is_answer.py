"""The last task's tool has result_as_answer, so its result reaches no prompt but is the crew's output, whole."""

import offline  # noqa: F401

NEEDS = "crewai"
STEPS = ["order clerk", "label printer"]
CALLS = 2
EXPECT = []

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from scripted import call, in_turn, serve, text_of

ORDER = (
    "Order 5521 is twelve drums of linseed oil on one pallet, 310 kg gross, for the boatyard's goods entrance. "
    "The yard has no forklift, so the lorry needs a tail lift."
)
LABEL = (
    "CONSIGNMENT 7740-5521\nTo: boatyard, goods entrance\nPieces: 1 pallet, 310 kg gross\nService: next day, tail lift booked\n"
    "Depot route: north 4, bay 11\nKeep upright. Do not stack. Oily rags must not travel with this load."
)
server = serve(in_turn(ORDER, call("book_consignment", order=5521, kg=310, tail_lift=True)))
llm = LLM(model="openai/gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")


@tool("book_consignment", result_as_answer=True)
def book_consignment(order: int, kg: int, tail_lift: bool) -> str:
    """Book the carrier and return the label, ready to print."""
    return LABEL


clerk = Agent(role="order clerk", goal="Describe loads exactly.", backstory="Works in dispatch.", llm=llm)
printer = Agent(
    role="label printer", goal="Book carriers.", backstory="Works in dispatch.", llm=llm, tools=[book_consignment]
)
tasks = [
    Task(description="Describe this load: {order}", expected_output="Two sentences.", agent=clerk),
    Task(description="Book the consignment.", expected_output="The carrier's label.", agent=printer),
]
result = Crew(agents=[clerk, printer], tasks=tasks).kickoff(
    inputs={"order": "5521, 12 drums linseed oil, 1 pallet, 310 kg, boatyard goods entrance, no forklift on site"}
)
print(result.raw)
assert result.raw == LABEL and ORDER in text_of(server.requests[1])
assert not any("7740" in text_of(request) for request in server.requests)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
