"""Which of the runs that a program starts by hand share a trace. The models are scripted."""

import asyncio
import runpy

import pytest

import handoff_trace as ht
from handoff_trace.record.intervention import Intervention, intervening
from tests.integrations.frameworks.outline import traces
from tests.record.reading import script

PROGRAM = """
    import asyncio
    from typing import TypedDict
    from langgraph.graph import StateGraph
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart
    from pydantic_ai.models.function import FunctionModel

    def agent(name):
        def reply(messages, info):
            return ModelResponse([TextPart(f"{messages[-1].parts[-1].content[::-1]} and {name[::-1] * 5}")])
        return Agent(FunctionModel(reply), name=name)

    def graph(node):
        builder = StateGraph(TypedDict("State", {"text": str}))
        return builder.add_node(node, lambda state: {"text": state["text"][::-1]}).set_entry_point(node).compile()

    legal, finance, judge = map(agent, ("legal", "finance", "judge"))
    DEALS = ["Hosting for three years at a fixed fee.", "Cleaning of the north depot on weekdays."]
    PLAN = "Read the terms of the lease\\nAsk the bank for a quotation\\nSend both to the whole board"
    async def each(reviewer): return [(await reviewer.run(deal)).output for deal in DEALS]
    async def together(reviewer): return await asyncio.gather(*map(reviewer.run, DEALS))
    async def job(one, text, notes=None): await one.run(text)
    async def main():
"""


@pytest.fixture
def run(tmp_path, store):
    pytest.importorskip("pydantic_ai")

    def traces_of(source):
        ht.init(report=False)
        with ht.run("program"):
            asyncio.run(runpy.run_path(str(script(tmp_path, f"{PROGRAM}        {source}")), None, "__main__")["main"]())
        return [trace for trace in traces(store) if trace.steps]

    return traces_of


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("await judge.run((await legal.run(DEALS[0])).output[:30])", ["legal judge"]),
        # The first one's output is forgotten.
        ("for deal in DEALS: await legal.run(deal), await judge.run(f'Decide: {deal}')", ["legal judge"] * 2),
        ("await judge.run(f'Decide on {len(await together(legal))}.')", ["legal legal judge"]),
        # The judge goes on from the run before the last.
        (
            "said = [await one.run(DEALS[0]) for one in (legal, finance)]; await judge.run(said[0].output)",
            ["legal finance judge"],
        ),
        # A graph goes on from an agent, or from another graph that had its request. It does not go on from itself.
        ("graph('write').invoke({'text': (await legal.run(DEALS[0])).output})", ["legal LangGraph write"]),
        (
            "for node in ('plan', 'write'): graph(node).invoke({'text': DEALS[0]})",
            ["LangGraph plan LangGraph write"],
        ),
        ("graph('plan').invoke(graph('plan').invoke({'text': DEALS[0]}))", ["LangGraph plan"] * 2),
        # Each step of a plan goes to one worker, be it the first, the last or neither.
        (
            "for step in (await legal.run(PLAN[::-1])).output.split(' and ')[0].splitlines(): await finance.run(step)",
            ["legal finance finance finance"],
        ),
        (
            "await job(legal, f'{DEALS[0] * 3}{PLAN}'), await job(finance, f'{DEALS[1] * 3}{PLAN}')",
            ["legal", "finance"],
        ),
        ("await together(legal)", ["legal", "legal"]),
        ("await job(legal, DEALS[0]), await job(finance, DEALS[1])", ["legal", "finance"]),
        # One function starts two agents, and may have forgotten to give the second anything of the first's.
        ("for deal in DEALS: await legal.run(deal), await judge.run('Decide.')", ["legal judge"] * 2),
        ("await job(judge, 'Decide.', (await legal.run(DEALS[0])).output)", ["legal judge"]),
    ],
)
def test_runs_of_one_job_share_a_trace_and_others_do_not(run, source, names):
    assert [" ".join(step.name for step in trace.steps) for trace in run(source)] == names


def test_known_tasks_keep_their_own_traces_whatever_is_asked_afterwards(run):
    class Tasks(Intervention):
        def task_of(self, text):
            return next((task for task in ("Hosting", "Cleaning") if task in text), None)

    with intervening(Tasks()):
        assert len(run("await judge.run(f'Decide on {len(await together(legal))}.')")) == 3


def test_a_run_that_joins_the_work_of_several_traces_says_that_not_all_was_seen(run):
    _, last = run("await judge.run(' '.join(await each(legal)))")
    assert [(step.name, "several traces" in "".join(step.unseen)) for step in last.steps] == [
        ("legal", False),
        ("judge", True),
    ]
