"""The manager delegates by quoting only the task's last sentence and file path, which is all its helper needs, and later reuses a line of its own code."""

NEEDS = "smolagents"
STEPS = ["manager", "row_counter"]
CALLS = 5
EXPECT = []

import os

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
from scripted import call, in_turn, serve, text_of
from smolagents import CodeAgent, OpenAIServerModel, ToolCallingAgent, tool

PART = (
    "Count the rejected rows in exports/meter_readings/week_14/validation_results.csv and say why they were rejected."
)
TASK = (
    "I am writing the weekly data quality note for the billing team. They treat anything under two percent of the 5200 readings "
    "as acceptable, and they want a verdict in one line with the percentage. " + PART
)
FILE = "validation_results.csv: 5200 rows, 78 rejected (61 lower than the previous reading, 17 with an unknown meter number)."
REPORT = "78 rows were rejected: 61 were lower than the previous reading and 17 had an unknown meter number."
LINE = "share = round(100 * int(report.split(' rows were rejected')[0].split()[-1]) / 5200, 1)"
server = serve(
    in_turn(
        f"Thought: The helper can read the file; I will judge the result myself.\n<code>\nreport = row_counter(task={PART!r})\nprint(report)\n</code>",
        call("inspect_file", path="exports/meter_readings/week_14/validation_results.csv"),
        call("final_answer", answer=REPORT),
        f"Thought: Now I turn the count into a percentage and check it.\n<code>\n{LINE}\nprint(share, share < 2)\n</code>",
        f"Thought: It is under the limit.\n<code>\n{LINE}\n"
        "final_answer(f'Acceptable: {share}% rejected (61 lower than before, 17 unknown meters).')\n</code>",
    )
)
model = OpenAIServerModel("gpt-4o", api_base=f"{server.url}/v1", api_key="scripted")


@tool
def inspect_file(path: str) -> str:
    """Count a validation file's rows by outcome.

    Args:
        path: The file.
    """
    return FILE


counter = ToolCallingAgent(
    tools=[inspect_file], model=model, name="row_counter", description="Reads files.", verbosity_level=-1
)
answer = CodeAgent(tools=[], model=model, name="manager", managed_agents=[counter], verbosity_level=-1).run(TASK)
print(answer)
assert PART in text_of(server.requests[1]) and "billing team" not in text_of(server.requests[1])
assert TASK in text_of(server.requests[-1]) and REPORT in text_of(server.requests[-1]) and "1.5%" in answer
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
