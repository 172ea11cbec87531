from tour import stop, take  # isort: skip
from scripted import call
from smolagents import CodeAgent, OpenAIServerModel, Tool, ToolCallingAgent, tool

model = OpenAIServerModel("gpt-4o")


@tool
def stock(item: str) -> str:
    """Count an item.

    Args:
        item: Its name.
    """
    return f"3 of {item} are left in the yard."


class Scale(Tool):
    name, description, inputs, output_type = "scale", "Weighs.", {}, "number"

    def forward(self):
        return 4.5


def code(text):
    return f"Thought: go.\n<code>\n{text}\n</code>"


ABOUT = {"name": "clerk", "description": "Counts.", "instructions": "Brief."}
clerk = ToolCallingAgent([stock, Scale()], model, **ABOUT, verbosity_level=-1)
manager = CodeAgent([stock], model, managed_agents=[clerk], max_print_outputs_length=10, verbosity_level=-1)


@stop([call("stock", item="oak"), call("stock", item="ash")], call("final_answer", answer="Three each."))
def parallel_tools():
    return clerk.run("Count.")


@stop(call("scale"), call("final_answer", answer="Heavy."))
def streamed_and_continued():
    return [type(item).__name__ for item in clerk.run("Weigh.", stream=True, reset=False)]


@stop(
    code("print(stock('elm'))"),
    code("x = clerk(task='Go.')"),
    call("final_answer", answer="Gone."),
    code("final_answer(1)"),
)
def code_with_a_tool_and_a_managed_agent():
    return manager.run("Manage.")


take()
