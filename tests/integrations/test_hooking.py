import asyncio
import inspect

import pytest

import handoff_trace as ht
from handoff_trace.integrations.advice import advice_for
from handoff_trace.integrations.frameworks.activity import is_inside, start_step, start_tool
from handoff_trace.integrations.hooking import following, hook_overrides
from handoff_trace.model.findings import Finding
from handoff_trace.record import guard
from handoff_trace.record.intervention import Intervention, Skip, intervening
from tests.integrations.frameworks.outline import traces

PLAN = "Drain the boiler first, and never relight it before the flue is swept."


def agent(name, reply, **more):
    return following(lambda task: reply, lambda given: start_step("acme", name, "agent", input=given["task"], **more))


def names(store):
    return sorted([step.name for step in trace.steps] for trace in traces(store))


def test_a_subclass_defined_later_is_one_step_though_it_calls_super(store):
    class Base:
        async def run(self, task):
            return task.upper()

    def begin(given):
        return None if is_inside(given["self"]) else start_step("acme", "a", "agent", owner=given["self"])

    hook_overrides(Base, ("run",), begin)

    class Later(Base):
        async def run(self, task):
            return await super().run(task) + "!"

    with ht.run("r"):
        assert asyncio.run(Later().run("go")) == "GO!"
    assert inspect.iscoroutinefunction(Later.run)
    assert [step.output for trace in traces(store) for step in trace.steps] == ["GO!"]


def test_wrong_arguments_raise_the_frameworks_own_error(store):
    with ht.run("r"), pytest.raises(TypeError, match=r"<lambda>\(\) missing 1 required"):
        agent("a", "")()


def test_a_hook_that_no_longer_fits_warns_and_the_call_goes_on(store, monkeypatch, capsys):
    monkeypatch.delenv(guard.STRICT_VARIABLE)
    with ht.run("r"):
        assert following(lambda task: "done", lambda given: given["renamed"])("go") == "done"
    assert "the trace is incomplete" in capsys.readouterr().err


@pytest.mark.parametrize(("result_for", "expected"), [(lambda result: [result], ["recorded"]), (None, "live")])
def test_an_experiment_answers_a_tool_whose_result_can_be_put_in_the_frameworks_form(store, result_for, expected):
    class Answering(Intervention):
        def recorded_result(self, tool, arguments):
            return Skip("recorded") if (tool.name, arguments) == ("stock", "oak") else None

    tool = following(lambda item: "live", lambda given: start_tool("stock", given["item"], result_for=result_for))
    with intervening(Answering()), ht.run("r"):
        assert tool("oak") == expected


@pytest.mark.parametrize(
    ("second", "task", "more", "expected"),
    [
        ("fitter", f"Do this: {PLAN[:30]}", {}, [["planner", "fitter"]]),
        ("fitter", {"steps": [PLAN[-30:]]}, {}, [["planner", "fitter"]]),
        ("fitter", "Paint the fence.", {}, [["fitter"], ["planner"]]),
        ("planner", PLAN, {}, [["planner"], ["planner"]]),
        ("fitter", PLAN, {"session": "s"}, [["fitter"], ["planner"]]),
    ],
)
def test_a_run_shares_a_trace_with_another_agents_whose_output_it_quotes(store, second, task, more, expected):
    with ht.run("r"):
        agent("planner", PLAN)("Plan the repair.")
        agent(second, "Done.", **more)(task)
    assert names(store) == expected


def test_an_output_that_repeats_the_request_joins_no_later_request_like_it(store):
    with ht.run("r"):
        agent("fitter", "Ticket from the front desk: 1")("Ticket from the front desk: 1")
        agent("planner", "Done.")("Ticket from the front desk: 2")
    assert names(store) == [["fitter"], ["planner"]]


def test_concurrent_chains_with_equal_outputs_do_not_mix(store):
    async def chain(user):
        plan = agent(f"{user} planner", PLAN)("Plan the repair.")
        await asyncio.sleep(0)
        agent(f"{user} fitter", "Done.")(plan)

    async def both():
        await asyncio.gather(chain("ann"), chain("bob"))

    with ht.run("r"):
        asyncio.run(both())
    assert names(store) == [["ann planner", "ann fitter"], ["bob planner", "bob fitter"]]


@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        ("dropped", {"input_filter": len}, "The handoff's input_filter is len: let it keep this, or remove it."),
        ("dropped", {"input_filter": None}, ""),
        ("duplicated", {"input_filter": len}, ""),
    ],
)
def test_advice_names_a_setting_only_where_the_step_has_it(store, kind, settings, expected):
    with ht.run("r"):
        start_step("openai-agents", "b", "agent", settings=settings).close()
    finding = Finding(kind=kind, severity="loss", key=None, producer="a", consumer="b", headline="", message="")
    assert advice_for(finding, *traces(store)) == expected
