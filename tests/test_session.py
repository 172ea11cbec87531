import sys

import handoff_trace as ht
from handoff_trace.record.recorder import end_recordings
from handoff_trace.results.run_info import describe
from handoff_trace.store.reader import Store
from tests.otlp.mock_endpoint import MockEndpoint
from tests.record.reading import python, script, spans

PLAN = "Restart the broker first. Then drain the queue, replay the dead letters and page the owner."
LOSING = f"""
    import handoff_trace as ht
    ht.init()
    print(ht.handoff({PLAN!r}, lambda plan: plan[:30], producer="planner", consumer="executor"))
"""


def test_a_script_reports_its_losses_as_it_exits_and_leaves_its_spans_in_the_database(store, tmp_path):
    result = python(script(tmp_path, LOSING, "triage.py"))
    assert (result.returncode, result.stdout) == (0, PLAN[:30] + "\n")
    assert "planner → executor" in result.stderr
    assert [(run.name, describe(run).status) for run in store.runs()] == [("triage", "ok")]
    assert not list(store.folder.rglob("*.jsonl"))


def test_a_script_that_crashes_keeps_its_traceback_and_its_run_has_failed(store, tmp_path):
    result = python(script(tmp_path, LOSING.replace("init()", "init(report=False)") + "    raise KeyError(7)"))
    assert (result.returncode, result.stderr.splitlines()[-1]) == (1, "KeyError: 7")
    assert describe(store.runs()[0]).status == "failed"


def test_recording_loads_no_heavy_package(tmp_path):
    source = """
        import sys
        import handoff_trace as ht
        ht.init(report=False)
        with ht.run("r"), ht.task("t"), ht.step("s", input={"a": 1}), ht.llm_call({"prompt": "p"}) as call:
            call.reply(ht.handoff("text", str.upper))
        print(*{name.partition(".")[0] for name in sys.modules})
    """
    loaded = set(python(script(tmp_path, source), check=True).stdout.split())
    assert "opentelemetry" in loaded
    assert not loaded & {"textual", "duckdb", "ollama", "grpc", "langgraph", "rich", "click", "httpx", "pydantic"}


def test_init_leaves_no_empty_run_and_a_second_call_changes_nothing(store):
    ht.init(report=False)
    with ht.run("named"), ht.step("s"):
        pass
    assert [run.name for run in store.runs()] == ["named"]
    for _ in range(2):
        ht.init(report=False)
        with ht.step("loose"):
            pass
    assert [run.spans for run in sorted(store.runs(), key=lambda run: run.spans)] == [2, 3]


def test_init_with_another_name_or_store_starts_another_run(store, tmp_path):
    for options in ({"name": "a"}, {"name": "b"}, {"store": tmp_path / "other", "name": "b"}):
        ht.init(**options, report=False)
        with ht.step("s"):
            pass
    assert [(run.name, bool(run.head.end_ns)) for run in store.runs()] == [("a", True), ("b", True)]
    assert len(Store(tmp_path / "other").runs()) == 1


def test_a_notebook_asks_for_the_report_and_gets_the_diff(monkeypatch, capsys):
    ht.report()
    assert "init()" in capsys.readouterr().out
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    ht.init()
    ht.handoff(PLAN, lambda plan: plan[:30], producer="planner", consumer="executor")
    ht.report()
    shown = capsys.readouterr().out
    assert "planner → executor" in shown
    assert "page the owner" in shown
    ht.report()
    assert capsys.readouterr().out == shown
    ht.handoff(PLAN, producer="planner", consumer="executor")
    ht.report()
    assert capsys.readouterr().out.startswith("No losses in 1 value")


def test_live_export_goes_beside_the_store(store):
    with MockEndpoint() as endpoint:
        ht.init(otlp=endpoint.url, report=False)
        with ht.step("s", input="sk-q7Xw3kLp0Zr8Vb2NmQ"):
            pass
        end_recordings()
    assert [span.name for span in endpoint.spans] == [span.name for span in spans(store, "step")] == ["s"]
    assert "q7Xw" not in str(endpoint.spans)


def test_a_malformed_endpoint_is_reported_and_recording_goes_on(store, capsys):
    ht.init(otlp="ftp://127.0.0.1:1", report=False)
    with ht.step("s"):
        pass
    assert "spans go to the store only" in capsys.readouterr().err
    assert len(spans(store, "step")) == 1
