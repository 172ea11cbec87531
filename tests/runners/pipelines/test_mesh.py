import threading

import pytest

from handoff_runners.models.choice import ModelChoice
from handoff_tasks import load_tasks
from handoff_trace.errors import ServiceError
from tests.runners.scripted import Approver, Scripted, run_scripted

TASK = next(task for task in load_tasks("errands") if task.id == "price-and-location")
WRONG = {"price": "1", "location": "2"}
REJECT = {"reason": "The price is absent.", "complete": False}


def plan(*steps):
    return {"steps": [{"executor": name, "task": f"Do the {name} part", "depends_on": needs} for name, *needs in steps]}


def calls(tool, *arguments):
    return {"calls": [{"tool": tool, "arguments": arguments}]}


GOOD_PLAN = plan(("products", "orders"), ("stock", "orders"), ("orders",))
SCRIPT = {
    "planner": GOOD_PLAN,
    "orders": calls("order_product", "A31"),
    "products": calls("sale_price", "P8"),
    "stock": calls("stock_location", "P8"),
    "reporter": {"price": "118", "location": "aisle 32"},
    "verifier": {"reason": "Both are there.", "complete": True},
}


def run(job=None, **script):
    model = Scripted(SCRIPT | script)
    summary = run_scripted("mesh", [TASK], model, **(job or {}))
    return summary, model, {measure.name: measure.value for measure in summary.measures}


def blamed(measures):
    return measures["tasks lost to a bad plan"], measures["tasks lost to a bad execution"]


def test_an_executor_sees_only_its_tools_and_its_dependencies():
    summary, model, measures = run()
    (prompt,) = model.prompts("stock")
    assert "order_product(A31) = P8" in prompt
    assert not any(other in prompt for other in ("sale_price", "order_date", TASK.input))
    assert (summary.tasks_correct, summary.losses, blamed(measures)) == (1, 0, (0, 0))
    assert (measures["tool calls"], measures["wrong-tool calls"]) == (3, 0)
    assert measures["critical path"] < measures["total step time"]


def test_independent_executors_run_at_the_same_time():
    both = threading.Barrier(2, timeout=20)

    def meeting(name):
        return lambda prompt: (both.wait(), SCRIPT[name])[1]

    summary, _, _ = run(products=meeting("products"), stock=meeting("stock"))
    assert (summary.failed, summary.tasks_correct) == (0, 1)


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (plan(("orders", "stock"), ("stock", "orders")), "has a cycle: orders -> stock -> orders"),
        (plan(("orders", "orders")), "has a cycle: orders -> orders"),
        (plan(("wizard",)), "there is no executor wizard"),
        (plan(("stock", "orders")), "stock depends on orders, which is not in the plan"),
        (plan(("stock",), ("stock",)), "stock is used twice"),
        (GOOD_PLAN | {"answer": "118"}, "`answer` is not allowed"),
    ],
)
def test_a_plan_that_cannot_run_goes_back_to_the_planner(bad, error):
    summary, model, _ = run(planner=[bad, GOOD_PLAN])
    assert error in model.prompts("planner")[1]
    assert (summary.tasks_correct, summary.losses, len(model.prompts("stock"))) == (1, 0, 1)


def test_no_valid_plan_is_a_bad_plan_and_nothing_runs():
    summary, model, measures = run(planner=plan(("wizard",)))
    assert [place.step for place, _ in model.calls] == ["planner", "planner"]
    assert (summary.failed, summary.losses, blamed(measures)) == (1, 1, (1, 0))


def test_a_missing_dependency_is_a_bad_plan():
    _, model, measures = run(planner=plan(("orders",), ("products", "orders"), ("stock",)), reporter=WRONG)
    assert "P8" not in model.prompts("stock")[0]
    assert blamed(measures) == (1, 0)


def test_a_look_alike_tool_under_a_good_plan_is_a_bad_execution():
    _, _, measures = run(products=calls("list_price", "P8"), reporter=WRONG)
    assert (blamed(measures), measures["wrong-tool calls"]) == ((0, 1), 1)


@pytest.mark.parametrize("bad", [calls("sale_price", "A31"), calls("sale_price"), calls("add", "1", "2"), "Hmm."])
def test_a_failed_executor_is_retried_alone(bad):
    summary, model, _ = run(products=[bad, SCRIPT["products"]])
    assert "Failed: " in model.prompts("products")[1]
    assert [len(model.prompts(name)) for name in ("planner", "orders", "stock", "products")] == [1, 1, 1, 2]
    assert (summary.tasks_correct, summary.losses) == (1, 0)


def test_an_executor_that_gives_up_stops_its_dependents_and_tells_the_verifier():
    _, model, measures = run(orders=calls("order_product", "Z0"), reporter=WRONG)
    assert (len(model.prompts("orders")), model.prompts("stock")) == (2, [])
    assert "orders could not do its task" in model.prompts("verifier")[0]
    assert "stock did not run" in model.prompts("verifier")[0]
    assert blamed(measures) == (0, 1)


def test_the_verifier_sends_work_back_and_the_new_plan_counts():
    summary, model, _ = run(
        planner=[plan(("orders",)), GOOD_PLAN],
        reporter=[WRONG, SCRIPT["reporter"]],
        verifier=[REJECT, SCRIPT["verifier"]],
    )
    assert REJECT["reason"] in model.prompts("planner")[1]
    assert (summary.tasks_correct, summary.losses) == (1, 0)


@pytest.mark.parametrize("replans", [0, 2])
def test_replanning_is_bounded(replans):
    summary, model, _ = run({"options": {"replans": replans}}, verifier=REJECT)
    assert (len(model.prompts("planner")), summary.failed) == (replans + 1, 0)


@pytest.mark.parametrize("approved", [True, False])
def test_nothing_is_dispatched_without_approval(approved):
    person = Approver(approved)
    summary, model, measures = run({"options": {"approval": True}, "observer": person})
    assert "stock: Do the stock part (after orders)" in person.questions[0]
    assert (len(model.prompts("orders")), summary.failed) == (int(approved), int(not approved))
    assert blamed(measures) == (0, 0)


def test_a_server_failure_is_neither_retried_nor_blamed():
    summary, model, measures = run(orders=ServiceError("down"))
    assert (summary.failed, len(model.prompts("orders")), blamed(measures)) == (1, 1, (0, 0))


def test_any_step_can_have_its_own_model():
    summary, _, _ = run({"choice": ModelChoice("small", {"planner": "large", "stock": "large"})})
    assert {model: usage.llm_calls for model, usage in summary.usage_by_model.items()} == {"large": 2, "small": 4}
