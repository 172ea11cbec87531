from importlib.resources import files

import pytest

import handoff_trace as ht
from handoff_trace.model.trace import Acceptance
from handoff_trace.record import recorder
from handoff_trace.results.cache import refresh
from handoff_trace.results.cache.pages import PagedOutcomes, pack
from handoff_trace.results.outcome import outcome_of
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import describe
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.results.settings import Settings
from handoff_trace.results.totals import Latency
from handoff_trace.results.usage import Usage
from handoff_trace.store import traces
from tests.results.recorded import figures, task
from tests.store.samples import START, span, write


def latest(store, *accepted, **options):
    results = Results(store, Settings(accepted))
    return results.summary(results.runs()[-1], **options)


def analysed(store, *accepted):
    """How many traces a new reader has to analyse."""
    calls = []
    latest(store, *accepted, progress=lambda: calls.append(1))
    return len(calls)


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(traces, "PAGE_SPANS", 25)


def test_a_run_is_summed_in_total_and_by_step(store):
    with ht.run("r"):
        task("a")
        task("b", False)
        task("c", None)
    summary = latest(store)
    assert (summary.fields_correct, summary.fields_total, summary.tasks_correct, summary.losses) == (1, 2, 1, 3)
    assert (summary.usage, summary.model) == (Usage(3, 300, 30), "scripted")
    assert [(step.name, step.runs, step.usage.llm_calls, step.fields_correct) for step in summary.steps] == [
        ("planner", 3, 0, None),
        ("executor", 3, 3, 1),
    ]
    assert [(each.produced, each.arrived) for each in summary.outcomes[0].keywords] == [(("cause",), ())]


def test_one_unknown_token_count_makes_the_total_unknown(store):
    with ht.run("r"):
        task("a")
        task("b", tokens=None)
    assert latest(store).usage == Usage(2, None, 20)


def test_a_failed_task_is_wrong_and_an_unfinished_one_is_not_graded(store):
    with ht.run("r"):
        with pytest.raises(ValueError), ht.task("a", expected={"cause": ["x"], "fix": ["y"]}):
            raise ValueError("no")
        with ht.task("b", expected={"cause": ["x"]}), ht.step("slow"):
            summary = latest(store)
    assert (summary.fields_correct, summary.fields_total, summary.failed) == (0, 2, 1)
    assert [outcome.status for outcome in summary.outcomes] == ["failed", "open"]
    assert (summary.info.standing, summary.info.open_task) == ("running in slow", "b")
    assert summary.latency.total == summary.outcomes[0].latency_ms


def test_a_killed_run_is_interrupted_in_its_step(store):
    with ht.run("r"), ht.task("a"), ht.step("executor"):
        recorder._recorders[store.folder].journal.close()
        info = describe(store.runs()[0])
    assert (info.status, info.open_step, info.standing) == ("interrupted", "executor", "interrupted in executor")


def test_a_run_without_payloads_has_unknown_losses(store):
    write(store, [span(0, attributes={"handoff.kind": "step"})])
    summary = latest(store)
    assert (summary.losses, summary.fields_total) == (None, None)


def test_steps_outside_any_task_take_the_time_from_first_start_to_last_end(store):
    first = span(0, trace=0, parent_id="f" * 16, status="error")
    write(store, [first, span(1, trace=0, parent_id="f" * 16, end_ns=START + 5 * 10**6)])
    summary = latest(store)
    assert (summary.latency, summary.failed) == (Latency(5.0, 5.0, 5.0), 0)


@pytest.mark.parametrize(("recorded", "latency"), [({"handoff.llm.recorded_ms": 900.0}, 900.0), ({}, None)])
def test_a_replayed_call_counts_with_its_recorded_time_or_as_unknown(store, recorded, latency):
    write(store, [span(0, attributes={"handoff.kind": "llm", "handoff.llm.served": "replay", **recorded})])
    assert latest(store).latency.total == pytest.approx(latency)


def replayed(store, cli, pipeline, *options):
    recording = files("handoff_runners") / "recordings" / f"{pipeline}.jsonl"
    assert cli("run", pipeline, "--replay", recording, *options).exit_code == 0
    return latest(store)


def test_replayed_nodes_of_one_round_take_the_time_of_the_slowest(store, cli):
    summary = replayed(store, cli, "gate-safe", "--limit", 1, "--yes")
    (analysis,) = Results(store).analyses(summary.info)
    slowest, second, *_ = sorted((call.latency_ms for call in analysis.trace.calls), reverse=True)
    assert slowest <= summary.latency.total < slowest + second


def test_other_types_under_a_runs_keys_do_no_harm(store):
    odd = {"handoff.kind": "run", "handoff.run.model": 7, "handoff.run.parent": ["x"], "handoff.run.settings": "[1]"}
    write(store, [span(0, attributes=odd)])
    info = latest(store).info
    assert (info.model, info.parent, info.settings) == ("7", "['x']", {})


def test_a_run_in_pages_reads_like_one_in_memory(store, small_pages):
    with ht.run("r"):
        for number in range(11):
            task(str(number), [True, False, None][number % 3])
    results = Results(store)
    (run,) = results.runs()
    whole = RunSummary(run, tuple(map(outcome_of, results.analyses(run))))
    for reader in (results, Results(store)):
        paged = reader.summary(run)
        assert isinstance(paged.outcomes, PagedOutcomes)
        assert figures(paged) == figures(whole)
        assert (tuple(paged.outcomes), list(paged.graded)) == (whole.outcomes, whole.graded)
        assert [paged.graded[place] for place in range(-8, 8)] == [*whole.graded, *whole.graded]
        assert paged.outcomes[2:9:3] == whole.outcomes[2:9:3]
    with pytest.raises(IndexError):
        paged.outcomes[11]


def test_only_new_and_grown_traces_are_analysed_again(store, small_pages):
    with ht.run("r"):
        for number in range(7):
            task(str(number))
        assert [analysed(store), analysed(store)] == [7, 0]
        with ht.task("growing"):
            assert analysed(store) == 1
            ht.score("cause", True)
        assert store.fold()
        task("last")
        assert analysed(store) == 2
        assert latest(store).fields_correct == 9


def test_other_accepted_findings_or_other_code_start_afresh(store, monkeypatch):
    with ht.run("r"):
        task("a")
    assert [latest(store).losses, latest(store, Acceptance("truncated")).losses, latest(store).losses] == [1, 0, 1]
    assert analysed(store) == 0
    monkeypatch.setattr(refresh, "CODE", "edited")
    assert analysed(store) == 1


def test_what_was_done_before_an_interruption_stays_done(store, small_pages):
    with ht.run("r"):
        for number in range(9):
            task(str(number))
    with pytest.raises(StopIteration):
        latest(store, progress=iter(range(7)).__next__)
    assert analysed(store) == 3


@pytest.mark.parametrize("content", [b"", b"garbage", pack("text"), pack({"key": ["ls"]})])
def test_a_damaged_cache_is_rebuilt(store, content):
    with ht.run("r"):
        task("a")
    assert analysed(store) == 1
    (page,) = store.folder.glob("cache/summaries/*/*")
    page.write_bytes(content)
    assert [analysed(store), analysed(store)] == [1, 0]


def test_where_the_cache_cannot_be_written_a_reader_remembers(store):
    with ht.run("r"):
        task("a")
    (store.folder / "cache").write_text("the user's")
    results = Results(store)
    assert results.summary(results.runs()[0]).losses == 1
    assert results.summary(results.runs()[0], pytest.fail).losses == 1
