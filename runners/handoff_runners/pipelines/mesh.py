"""A planner that only plans, stateless executors with a few tools each, and a verifier that can ask for a new plan."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any

from pydantic import BaseModel

import handoff_trace as ht
from handoff_runners import ask
from handoff_runners.pipelines.mesh_plan import Assignment, Plan
from handoff_runners.pipelines.shop import TOOLBOXES, ToolError, answer_schema, call_schema, call_tool, expect_from
from handoff_trace.contracts import ModelContract, SchemaContract, produces
from handoff_trace.errors import InputError


class Review(BaseModel):
    reason: str
    complete: bool


PLAN, REVIEW = ModelContract(Plan), ModelContract(Review)
PLANNING = """Split the question among these executors. Use each at most once.
orders: an order's customer id, product id, quantity, status, date, carrier
customers: a customer's name, cities, tier, email
products: a product's name, prices, weight, supplier
stock: a product's stock counts and location
math: add, subtract, multiply, divide
An executor sees only its task and the results of its depends_on.

Question: What is the email of the customer of order A99?
{"steps":[{"executor":"orders","task":"Get the customer of order A99","depends_on":[]},\
{"executor":"customers","task":"Get the email of the customer","depends_on":["orders"]}]}

Question: """


class PlanDeclined(Exception):
    pass


def mesh(
    question: str,
    fields: Sequence[str],
    extra: Mapping[str, Any],
    approve: Callable[[str], bool],
    approval: bool = False,
    attempts: int = 2,
    replans: int = 1,
) -> str:
    if replans < 0:
        raise InputError(f"replans should be 0 or more, not {replans}")
    expect_from(extra, planned=True)
    objection = ""
    for _ in range(replans + 1):
        plan = produces(PLAN, attempts=attempts)(planner)(question, objection)
        if approval and not approve(f"Run this plan?\n{plan}"):
            raise PlanDeclined("the plan was not approved, so nothing ran")
        results = dispatch(plan, attempts)
        answer = reporter(question, results, fields)
        review = produces(REVIEW, attempts=attempts)(verifier)(question, results, answer)
        if review.complete:
            break
        objection = f"This plan failed:\n{plan}\nWhy: {review.reason}"
    return answer


def planner(question: str, objection: str, feedback: str = "") -> str:
    return ask(_lines(PLANNING + question, objection, feedback), schema=PLAN.schema, max_tokens=256)


def dispatch(plan: Plan, attempts: int) -> dict[str, str]:
    """Start every executor at once. Each waits for its own dependencies only."""
    futures: dict[str, Future[str]] = {}

    def run(step: Assignment) -> str:
        name = step.executor
        if failed := [other for other in step.depends_on if isinstance(futures[other].exception(), ToolError)]:
            raise ToolError(f"{name} did not run, because {failed[0]} gave no result.")
        task = ht.handoff(step.task, producer="planner", consumer=name, key="task")
        inputs = {
            other: ht.handoff(futures[other].result(), producer=other, consumer=name) for other in step.depends_on
        }
        failure = ""
        for attempt in range(1, attempts + 1):
            try:
                return ht.step(name, attempt=attempt)(partial(execute, name))(task, inputs, failure)
            except ToolError as error:
                failure = f"Failed: {error}."
        raise ToolError(f"{name} could not do its task. {failure}")

    with ThreadPoolExecutor(len(plan.steps)) as pool:
        for step in plan.in_order():
            futures[step.executor] = pool.submit(copy_context().run, run, step)
    return {name: _outcome(name, future) for name, future in futures.items()}


def _outcome(name: str, future: Future[str]) -> str:
    """A failed executor, and any that waited for it, reports the failure, so that the verifier can judge it."""
    try:
        return ht.handoff(future.result(), producer=name, consumer="reporter")
    except ToolError as error:
        return str(error)


def execute(executor: str, task: str, inputs: Mapping[str, str], failure: str) -> str:
    tools = TOOLBOXES[executor]
    calls = {"type": "array", "items": call_schema(tool.name for tool in tools), "minItems": 1, "maxItems": 3}
    contract = SchemaContract({"type": "object", "properties": {"calls": calls}, "required": ["calls"]})
    prompt = _lines(
        'List the tool calls that the task needs, as {"calls":[{"tool":"name","arguments":["value"]}]}.',
        f"Tools: {', '.join(map(str, tools))}",
        *(f"Known: {result}" for result in inputs.values()),
        f"Task: {task}",
        failure,
    )
    reply = contract.check(ask(prompt, schema=contract.schema, max_tokens=128))
    if reply.problems:
        raise ToolError(reply.problems[0])
    return "; ".join(
        f"{call['tool']}({', '.join(call['arguments'])}) = {call_tool(tools, call['tool'], call['arguments'])}"
        for call in reply.value["calls"]
    )


@ht.step
def reporter(question: str, results: Mapping[str, str], fields: Sequence[str]) -> str:
    prompt = _lines(_evidence(question, results), f"Give the answer as JSON with the keys {', '.join(fields)}.")
    return ask(prompt, schema=answer_schema(fields), max_tokens=96)


def verifier(question: str, results: Mapping[str, str], answer: str, feedback: str = "") -> str:
    request = 'Do the results hold the whole answer? Reply as JSON with "reason", one short sentence, and "complete".'
    prompt = _lines(_evidence(question, results), f"Answer: {answer}", request, feedback)
    return ask(prompt, schema=REVIEW.schema, max_tokens=96)


def _evidence(question: str, results: Mapping[str, str]) -> str:
    return _lines(f"Question: {question}", "Results:", *results.values())


def _lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))
