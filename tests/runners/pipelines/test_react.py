import pytest

from handoff_runners.pipelines.shop import TOOLBOXES, TOOLS, ToolError, call_tool
from handoff_tasks import load_tasks
from tests.runners.scripted import Scripted, run_scripted

TASKS = load_tasks("errands")


def move(tool, *arguments):
    return {"tool": tool, "arguments": arguments}


def test_the_loop_sees_every_tool_and_recovers_from_errors():
    moves = [move("order_customer", "A17"), "Hmm.", move("billing_city", "A17"), move("shipping_city", "C4")]
    model = Scripted({"agent": [*moves, move("finish"), {"city": "Ghent"}]})
    summary = run_scripted("react", TASKS[:1], model)
    first, *results, _ = model.prompts("agent")
    assert all(tool.name in first for tool in TOOLS)
    assert results == [
        "Result: C4",
        "Error: the reply holds no JSON",
        'Error: there is no customer_id "A17"',
        "Result: Ghent",
    ]
    assert (summary.tasks_correct, summary.losses) == (1, 0)
    assert {m.name: m.value for m in summary.measures} == {"tool calls": 3, "wrong-tool calls": 1}


def test_a_loop_that_never_finishes_is_asked_for_its_answer():
    model = Scripted({"agent": move("order_date", "A17")})
    summary = run_scripted("react", TASKS[:1], model, options={"turns": 3})
    assert (summary.usage.llm_calls, summary.tasks_correct, summary.failed) == (4, 0, 0)


def test_there_are_over_twenty_tools_in_boxes_of_three_to_eight():
    assert len({tool.name for tool in TOOLS}) > 20
    assert all(3 <= len(box) <= 8 for box in TOOLBOXES.values())


@pytest.mark.parametrize("arguments", [("1", "0"), ("one", "2"), ("inf", "1"), ("1e99", "1")])
def test_bad_arithmetic_is_a_tool_error(arguments):
    with pytest.raises(ToolError, match="cannot divide"):
        call_tool(TOOLS, "divide", arguments)


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.id)
def test_each_errand_is_solved_by_the_tools_and_executors_that_it_names(task):
    known = {word.strip("?,") for word in task.input.split()}
    for name in task.extra["tools"]:
        arity = len(next(tool for tool in TOOLS if tool.name == name).parameters)
        for arguments in [(a,) for a in known] if arity == 1 else [(a, b) for a in known for b in known]:
            try:
                known.add(call_tool(TOOLS, name, arguments))
            except ToolError:
                continue
    for (label,) in task.expected.values():
        assert label not in task.input
        assert any(label in value.split() for value in known)
    owners = {box for box, tools in TOOLBOXES.items() for tool in tools if tool.name in task.extra["tools"]}
    assert owners == set(task.extra["plan"])
