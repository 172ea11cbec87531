import asyncio
import contextlib
from pathlib import Path

import pytest

import handoff_trace as ht
from handoff_trace.contracts import ContractViolation, SchemaContract, enforce, expect, produces, watch
from handoff_trace.errors import InputError
from tests.contracts.recorded import analysed

NEEDS_A = SchemaContract({"type": "object", "required": ["a"]}, name="NeedsA")
FEEDBACK = "Attempt 1 was rejected: `a` is required and missing."


@pytest.fixture(params=["recording", "not recording"])
def either(request):
    with contextlib.ExitStack() as stack:
        if request.param == "recording":
            stack.enter_context(ht.run("test"))
            stack.enter_context(ht.task("one"))
        yield


def test_a_retry_gets_the_error_and_the_rejected_output(either):
    calls = []

    @produces(NEEDS_A)
    def make(topic, feedback="", *, previous=None):
        calls.append((topic, feedback, previous))
        return '{"a": 1}' if feedback else '{"b": 1}'

    assert make("x", "") == {"a": 1}
    assert calls == [("x", "", None), ("x", FEEDBACK, '{"b": 1}')]


def test_attempts_are_bounded(either):
    calls = []

    def make(feedback=""):
        calls.append(feedback)
        return {"b": len(calls)}

    with pytest.raises(ContractViolation, match="`a` is required") as raised:
        produces(NEEDS_A, attempts=2)(make)()
    assert raised.value.payload == {"b": 2}
    assert produces(NEEDS_A, attempts=2, strict=False)(make)() == {"b": 4}


def test_the_functions_own_error_is_not_retried(either):
    calls = []

    @produces(NEEDS_A)
    def make(feedback=""):
        calls.append(feedback)
        raise KeyError("own")

    with pytest.raises(KeyError):
        make()
    assert calls == [""]


def test_async_methods_are_retried_each_on_its_own(either):
    class Agent:
        @produces(NEEDS_A)
        async def make(self, number, feedback=""):
            await asyncio.sleep(0)
            return {"a": number} if feedback or number else {}

    async def main():
        return await asyncio.gather(Agent().make(0), Agent().make(1))

    assert asyncio.run(main()) == [{"a": 0}, {"a": 1}]


def test_enforce_parses_raises_or_passes_on(either):
    assert enforce('{"a": 1}', NEEDS_A) == {"a": 1}
    assert enforce("{}", NEEDS_A, strict=False) == {}
    with pytest.raises(ContractViolation):
        enforce("{}", NEEDS_A)


def test_a_watched_payload_reads_as_the_payload(either):
    expect(tools={"a"}, plan={"x": ()})
    with ht.step("reader"):
        view = watch({"a": 1})
        assert (view, view.get("b"), f"{view}", {**view}) == ({"a": 1}, None, "{'a': 1}", {"a": 1})


def test_each_attempt_is_a_step_with_its_own_output():
    @produces(NEEDS_A, name="maker")
    def make(topic, feedback=""):
        return '{"a": 1}' if feedback else "{}"

    steps = analysed(lambda: make("x")).trace.steps
    assert [(s.name, s.attempt, s.input, s.output) for s in steps] == [
        ("maker", 1, {"topic": "x"}, {}),
        ("maker", 2, {"topic": "x", "feedback": FEEDBACK}, {"a": 1}),
    ]
    assert all("test_enforcing.py:" in step.source for step in steps)


def test_a_function_that_cannot_be_retried_is_refused_when_marked():
    def deaf():
        return {"a": 1}

    def streaming(feedback=""):
        yield "{}"

    with pytest.raises(InputError, match="add `feedback"):
        produces(NEEDS_A)(deaf)
    with pytest.raises(InputError, match="is a generator"):
        produces(NEEDS_A)(streaming)
    with pytest.raises(InputError, match="1 or more"):
        produces(NEEDS_A, attempts=0)
    assert produces(NEEDS_A, attempts=1)(deaf)() == {"a": 1}


def test_the_example_in_the_docs_runs_as_described():
    page = (Path(__file__).parents[2] / "docs" / "contracts.md").read_text(encoding="utf-8")
    found = '{"summary": "Buses were busy.", "sources": ["Door counts", "A survey"], "gaps": ["Winter"]}'
    replies = iter(['{"summary": "Buses."}', found, "The draft.", "The verdict."])
    names = {"ask": lambda prompt: next(replies)}
    exec(compile(page.split("```")[1].removeprefix("python"), "contracts.md", "exec", dont_inherit=True), names)
    findings = analysed(lambda: names["pipeline"]("night buses")).findings
    assert sorted((f.kind, f.severity, f.key or "") for f in findings) == [
        ("contract_violation", "note", ""),
        ("dropped", "note", "gaps"),
        ("dropped", "note", "sources"),
        ("unused", "note", "gaps"),
    ]
