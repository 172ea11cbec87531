import asyncio
import functools
import gc
import inspect
import random

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

import handoff_trace as ht
from handoff_trace.record import recording, scope
from handoff_trace.record.recorder import end_recordings
from handoff_trace.spans import keys
from tests.record.reading import by_name, findings, given, output, spans

PLAN = "Restart the broker first. Then drain the queue, replay the dead letters and page the owner."


def cut(**names):
    return ht.handoff(PLAN, lambda plan: plan[:30], **names)


def test_a_decorated_step_records_its_arguments_by_name_and_its_result(store):
    class Agent:
        @ht.step
        def plan(self, report, *more, tone="dry", **rest):
            return {"plan": report.upper()}

        @ht.step
        @staticmethod
        def still(x):
            return x

    with ht.run("r"):
        assert Agent().plan("a", 1, 2, size=3) == {"plan": "A"}
        assert Agent().still(4) == 4
    found = by_name(store)
    assert given(found["plan"]) == {"report": "a", "more": [1, 2], "size": 3}
    assert output(found["plan"]) == {"plan": "A"}
    assert found["plan"].attributes[keys.FILE] == __file__
    assert given(found["still"]) == {"x": 4}
    assert list(inspect.signature(Agent.plan).parameters) == ["self", "report", "more", "tone", "rest"]


def test_the_input_is_copied_before_the_step_can_change_it(store):
    with ht.run("r"):
        ht.step("clear")(lambda items: items.clear())([1, 2])
    assert given(by_name(store)["clear"]) == {"items": [1, 2]}


def test_when_nothing_records_the_marks_touch_no_value_and_make_no_store(store):
    class Untouchable:
        def __getattribute__(self, name):
            raise AssertionError(name)

    value = Untouchable()
    with ht.task("t", input=value) as task, ht.step("s", input=value) as step, ht.llm_call(value) as call:
        call.reply(value)
        step.reads(value)
        ht.score("x", value)
        ht.accept("truncated")
        assert task.output(step.output(value)) is value
    assert ht.step("f")(lambda x: x)(value) is value
    assert cut() == PLAN[:30]
    assert ht.merge({"a": 1, "b": 2}, sum) == 3
    assert not store.folder.exists()


def test_an_error_passes_through_and_is_recorded(store):
    class Unprintable(Exception):
        def __str__(self):
            raise RuntimeError

    with ht.run("r"):
        for name, error in {"a": ValueError("no"), "b": Unprintable(), "c": KeyboardInterrupt()}.items():
            with pytest.raises(type(error)) as caught, ht.step(name):
                raise error
            assert caught.value is error
    found = by_name(store)
    assert (found["a"].status, found["a"].status_message) == ("error", "ValueError: no")
    assert found["b"].status == "error"
    assert (found["c"].status, found["c"].attributes[keys.STATUS]) == ("unset", "interrupted")


def test_a_generator_keeps_send_throw_and_return_and_is_current_only_while_it_runs(store):
    @ht.step
    def talk():
        with ht.tool("held"):
            heard = yield "a"
            with ht.tool("inside"):
                pass
        try:
            yield heard
        except KeyError:
            yield "c"
        return "done"

    with ht.run("r"), ht.task("t"):
        generator = talk()
        assert next(generator) == "a"
        with ht.tool("between"):
            pass
        assert generator.send("b") == "b"
        assert generator.throw(KeyError()) == "c"
        with pytest.raises(StopIteration, match="done"):
            next(generator)
    found = by_name(store)
    assert output(found["talk"]) == "abc"
    assert found["inside"].parent_id == found["held"].span_id
    assert found["between"].parent_id == found["t"].span_id


def test_a_generator_that_is_left_ends_with_what_it_gave(store):
    @ht.step
    def count(label):
        yield from range(9)

    with ht.run("r"):
        dropped, kept = count("dropped"), count("kept")
        assert [next(dropped), next(kept), next(kept)] == [0, 0, 1]
        del dropped
    end_recordings()
    assert [(output(span), span.status) for span in spans(store, "step")] == [([0], "unset"), ([0, 1], "unset")]


async def test_concurrent_async_steps_each_hold_their_own_children(store):
    @ht.step
    async def stream(name):
        for piece in name:
            await asyncio.sleep(0)
            yield piece

    class Worker:
        async def __call__(self, name):
            await asyncio.sleep(0)
            return "".join([piece async for piece in stream(name)])

    async with ht.run("r"), ht.task("t"):
        work = ht.step("work")(Worker())
        assert await asyncio.gather(work("abc"), work("xyz")) == ["abc", "xyz"]
    steps = {span.span_id: span for span in spans(store, "step")}
    pairs = [(output(span), output(steps[span.parent_id])) for span in steps.values() if span.name == "stream"]
    assert pairs == [("abc", "abc"), ("xyz", "xyz")]


def test_an_async_generator_left_open_is_closed_once_when_the_loop_ends(store):
    closed, problems, kept = [], [], []

    @ht.step
    async def stream():
        try:
            yield 1
        finally:
            await asyncio.sleep(0)
            closed.append(True)

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: problems.append(context))
        kept.append(stream())
        await anext(kept[0])

    with ht.run("r"):
        asyncio.run(main())
    assert (closed, problems) == ([True], [])
    assert output(by_name(store)["stream"]) == [1]


def test_a_later_output_replaces_an_earlier_one_of_another_type(store):
    with ht.run("r"), ht.step("s") as step:
        step.output({"draft": 1})
        step.output("final")
    assert output(by_name(store)["s"]) == "final"


def test_a_partial_can_be_a_step(store):
    with ht.run("r"):
        assert ht.step("double")(functools.partial(lambda a, b: a * b, 2))(4) == 8
    assert given(by_name(store)["double"]) == {"b": 4}


def test_a_handoff_links_to_both_steps(store):
    with ht.run("r"):
        with ht.step("a"):
            pass
        cut(producer="a", consumer="b")
        with ht.step("b"):
            pass
    found = by_name(store)
    assert [link.span_id for link in found["a → b"].links] == [found["a"].span_id, found["b"].span_id]


def test_steps_in_no_task_share_a_trace_until_it_is_long(store, monkeypatch):
    monkeypatch.setattr(recording, "LOOSE_SPANS", 3)
    with ht.run("r"):
        for name in "abcd":
            with ht.step(name):
                pass
        with ht.task("t"), ht.step("e"):
            pass
    traces = {name: span.trace_id for name, span in by_name(store).items()}
    assert traces["a"] == traces["b"] == traces["c"] != traces["d"] != traces["e"] == traces["t"]


def test_a_cut_between_two_marked_steps_is_found_with_no_handoff_declared(store):
    planner = ht.step("planner")(lambda report: PLAN)
    executor = ht.step("executor")(lambda plan: "done")
    with ht.run("r"):
        executor(planner("an outage")[:60])
    assert [(f.kind, f.severity, f.producer, f.seen_chars) for f in findings(store)] == [
        ("truncated", "loss", "planner", 60)
    ]


@pytest.mark.parametrize("first", [True, False])
def test_a_finding_accepted_outside_any_task_is_a_note_in_every_trace(store, first):
    ht.init(report=False)
    if first:
        ht.accept("truncated", reason="a preview")
    cut()
    ht.accept("truncated", reason="a preview")
    with ht.task("t"):
        cut()
    assert [(f.severity, f.accepted) for f in findings(store)] == [("note", "a preview")] * 2


def test_a_score_goes_to_the_step_the_task_or_a_remark(store):
    with ht.run("r"):
        ht.score("outside", 0.5)
        with ht.task("t"):
            ht.score("task", True)
            with ht.step("s"):
                ht.score("step", 0)
    scored = {span.name: event.attributes[keys.SCORE_NAME] for span in spans(store) for event in span.events}
    assert scored == {"score": "outside", "t": "task", "s": "step"}


def test_the_sdks_limits_and_sampler_lose_nothing(store, monkeypatch):
    limits = ("ATTRIBUTE_VALUE_LENGTH", "SPAN_ATTRIBUTE_VALUE_LENGTH", "ATTRIBUTE_COUNT", "SPAN_ATTRIBUTE_COUNT")
    for limit in (*limits, "SPAN_EVENT_COUNT", "SPAN_LINK_COUNT", "EVENT_ATTRIBUTE_COUNT"):
        monkeypatch.setenv(f"OTEL_{limit}_LIMIT", "1")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    with ht.run("r"), ht.step("lone \ud800", input="x" * 20_000_000, attempt=2**64) as step:
        for number in range(200):
            ht.score(f"field {number}", 1)
        step.output({"odd": "\udfff", "big": 2**64})
    [span] = spans(store, "step")
    assert len(given(span)) == 20_000_000
    assert [event.attributes[keys.SCORE_NAME] for event in span.events] == [f"field {n}" for n in range(200)]
    assert (span.name, span.attributes[keys.STEP_ATTEMPT]) == ("lone \\ud800", str(2**64))
    assert output(span)["big"] == 2**64


def test_a_disabled_sdk_is_reported_and_the_program_runs(store, monkeypatch, capsys):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    with ht.run("r"), ht.step("s"):
        assert cut(producer="s", consumer="t") == PLAN[:30]
    assert "OTEL_SDK_DISABLED" in capsys.readouterr().err


def test_an_applications_own_traces_keep_their_shape(store):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer, unsampled = provider.get_tracer("app"), TracerProvider(ALWAYS_OFF).get_tracer("app")
    with ht.run("r"):
        with tracer.start_as_current_span("outer") as outer, ht.step("a"):
            assert trace.get_current_span() is outer
            tracer.start_span("inner").end()
        with unsampled.start_as_current_span("quiet"), ht.step("b"):
            pass
    inner, outer = exporter.get_finished_spans()
    assert inner.parent.span_id == outer.context.span_id
    assert [span.name for span in spans(store, "step")] == ["a", "b"]
    assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


def test_recording_does_not_shift_a_seeded_programs_numbers():
    random.seed(1)
    with ht.run("r"), ht.step("s"):
        drawn = random.random()
    assert drawn == random.Random(1).random()


def test_a_span_that_a_finaliser_ends_during_a_write_is_stored(store, monkeypatch):
    @ht.step
    def left():
        yield 1

    with ht.run("r"):
        cycle = [left()]
        next(cycle[0])
        cycle.append(cycle)
        journal = scope.current().recording.recorder.journal
        append, depth = journal.append, []

        def collecting_append(batch):
            assert not depth, "the journal's lock is held"
            depth.append(1)
            gc.collect()
            append(batch)
            depth.pop()

        monkeypatch.setattr(journal, "append", collecting_append)
        del cycle
        with ht.step("next"):
            pass
    assert output(by_name(store)["left"]) == [1]


def test_a_store_that_cannot_be_written_costs_one_warning_and_nothing_else(tmp_path, capsys):
    (tmp_path / "file").touch()
    with ht.run("r", store=tmp_path / "file" / "store"):
        assert [cut(), cut()] == [PLAN[:30]] * 2
    end_recordings()
    [warning] = capsys.readouterr().err.splitlines()
    assert "cannot be written" in warning


def test_a_failure_inside_the_tracer_never_reaches_the_program(monkeypatch, capsys):
    monkeypatch.delenv("HANDOFF_TRACE_STRICT")
    with ht.run("r"), ht.task("t", grade=lambda name, value: 1 / 0):
        assert ht.step("s")(lambda: 7)() == 7
    assert "ZeroDivisionError" in capsys.readouterr().err
