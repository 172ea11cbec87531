import json
import os
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

import opentelemetry.trace
import pytest
import typing_extensions

from handoff_trace.results.run_info import describe
from handoff_trace.spans import keys
from tests.otlp.mock_endpoint import MockEndpoint
from tests.record.reading import by_name, script, spans

pytestmark = pytest.mark.slow

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
TOOL = [sys.executable, "-m", "handoff_tui", "exec"]
LOSING = """
    import handoff_trace as ht
    plan = "Restart the broker first. Then drain the queue, replay the dead letters and page the owner."
    ht.handoff(plan, lambda plan: plan[:30], producer="planner", consumer="executor")
"""
API_SPANS = """
    tracer = trace.get_tracer("app")
    try:
        with tracer.start_as_current_span("outer", attributes={"key": "sk-q7Xw3kLp0Zr8Vb2NmQ"}):
            with tracer.start_as_current_span("inner", kind=trace.SpanKind.CLIENT) as span:
                span.add_event("seen", {"n": 1})
                raise ValueError("no")
    except ValueError:
        pass
"""


@pytest.fixture
def run(cli, capfd):
    """Run `exec` in this process. The program writes to the real streams, and the report to the runner's."""

    def invoke(*args):
        result = cli("exec", *args)
        out, err = capfd.readouterr()
        return subprocess.CompletedProcess(args, result.exit_code, out, err + result.stderr)

    return invoke


@pytest.fixture
def other_python(tmp_path):
    """A real environment without handoff-trace, and its site-packages. TEST_OTHER_PYTHON names another version."""
    folder = tmp_path / "env"
    if base := os.environ.get("TEST_OTHER_PYTHON"):
        subprocess.run([base, "-m", "venv", "--without-pip", folder], check=True)
    else:
        venv.create(folder, symlinks=sys.platform != "win32")
    program = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    return program, next(folder.glob("**/site-packages"))


def test_the_program_keeps_its_streams_arguments_and_status_and_the_report_follows(store, tmp_path):
    app = script(tmp_path, LOSING + "    import sys; print(input(), sys.argv[1:]); sys.exit(7)")
    result = subprocess.run([*TOOL, "--", sys.executable, app, "--name", "-h"], input=b"hello\n", capture_output=True)
    assert (result.returncode, result.stdout.strip()) == (7, b"hello ['--name', '-h']")
    assert b"cut to 30 characters" in result.stderr
    assert [(info.name, info.status) for info in map(describe, store.runs())] == [("app", "failed")]


def test_a_module_and_the_pythons_that_it_starts_are_one_run(run, store, tmp_path, monkeypatch):
    script(tmp_path, LOSING + "    ht.init(name='ignored')", "child.py")
    script(tmp_path, LOSING + "    import subprocess, sys; subprocess.run([sys.executable, 'child.py'])", "parent.py")
    monkeypatch.chdir(tmp_path)
    result = run(sys.executable, "-m", "parent")
    assert result.stderr.count("recorded") == 1
    assert [(info.name, info.status, info.spans) for info in map(describe, store.runs())] == [("parent", "ok", 3)]


def test_each_test_of_a_pytest_run_has_its_own_trace(run, store, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.chdir(tmp_path)
    source = "import handoff_trace as ht\ndef test_a(): ht.step(len)('a')\ndef test_b(): ht.step(len)('b')"
    assert run(sys.executable, "-m", "pytest", script(tmp_path, source, "test_it.py")).returncode == 0
    assert [(each.name, each.traces) for each in store.runs()] == [("pytest", 2)]


def test_it_says_when_nothing_was_traced_and_check_then_refuses(run, cli):
    assert "nothing was traced" in run(sys.executable, "-c", "pass").stderr
    assert "option -I keeps tracing from loading" in run(sys.executable, "-I", "-c", "pass").stderr
    assert "traced nothing" in cli("check").stderr


def test_a_command_that_cannot_start_says_what_to_try(run):
    result = run("missing.py")
    assert result.returncode == 127
    assert "exec -- python missing.py" in result.stderr


def test_another_environment_sees_nothing_new_but_handoff_trace(run, store, tmp_path, other_python, monkeypatch):
    program, packages = other_python
    script(packages, "own = True", "typing_extensions.py")
    script(packages, "import builtins; builtins.customised = True", "sitecustomize.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "own"))
    looking = """
    import importlib.metadata, importlib.util, json, sys, sitecustomize, typing_extensions
    found = [name for name in ("opentelemetry", "duckdb", "click", "handoff_tui") if importlib.util.find_spec(name)]
    installed = [each.name for each in importlib.metadata.distributions()]
    print(json.dumps([sys.path, found, installed, typing_extensions.own, customised, sitecustomize.__file__]))
    """
    alone = subprocess.run([program, script(tmp_path, looking)], capture_output=True, check=True)
    result = run(program, script(tmp_path, LOSING + looking))
    assert json.loads(result.stdout) == json.loads(alone.stdout)
    assert "cut to 30 characters" in result.stderr


def test_another_environments_generic_classes_can_be_made_after_the_first_span(run, tmp_path, other_python):
    program, packages = other_python
    shutil.copy(typing_extensions.__file__, packages)
    before = "\n    import typing, typing_extensions\n    before = dict(vars(typing))"
    after = """
    class Submit(typing.Protocol[typing_extensions.ParamSpec("P"), typing.TypeVar("T")]): ...
    print([name for name in before if vars(typing)[name] is not before[name]])
    """
    result = run(program, script(tmp_path, before + LOSING + after))
    assert (result.returncode, result.stdout) == (0, "[]\n"), result.stderr


def check_api_spans(store):
    found = by_name(store)
    outer, inner = found["outer"], found["inner"]
    assert (inner.parent_id, inner.trace_id, inner.otel_kind) == (outer.span_id, outer.trace_id, 3)
    assert (inner.status, [event.name for event in inner.events]) == ("error", ["seen", "exception"])
    assert "q7Xw" not in outer.attributes["key"]
    assert [run.id for run in store.runs()] == [outer.attributes[keys.RUN_ID]]
    assert len(spans(store)) == 3


def test_api_spans_are_stored_where_the_program_has_no_sdk(run, store, tmp_path, other_python):
    program, packages = other_python
    source = Path(opentelemetry.trace.__file__).parent.parent
    shutil.copytree(
        source, packages / "opentelemetry", ignore=shutil.ignore_patterns("sdk", "proto", "exporter", "semconv")
    )
    shutil.copy(typing_extensions.__file__, packages)
    for metadata in source.parent.glob("opentelemetry_api-*"):
        shutil.copytree(metadata, packages / metadata.name)
    assert run(program, script(tmp_path, "    from opentelemetry import trace" + API_SPANS)).returncode == 0
    check_api_spans(store)


def test_api_spans_go_to_the_programs_own_provider_and_to_the_store_and_keep_their_run(run, cli, store, tmp_path):
    own = """
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider, export
    provider = TracerProvider()
    exporter = export.ConsoleSpanExporter(formatter=lambda span: span.name + " ")
    provider.add_span_processor(export.SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    """
    assert run(sys.executable, script(tmp_path, own + API_SPANS)).stdout == "inner outer "
    check_api_spans(store)
    assert cli("export", "--format", "otlp-json", "-o", tmp_path / "out.json").exit_code == 0
    assert cli("import", tmp_path / "out.json", "--store", tmp_path / "other").exit_code == 0
    check_api_spans(type(store)(tmp_path / "other"))


def test_a_call_counts_once_whatever_else_records_it(run, store, tmp_path):
    source = """
    import httpx, ollama
    from opentelemetry import trace
    reply = {"model": "m", "response": "hi", "done": True}
    client = ollama.Client(transport=httpx.MockTransport(lambda request: httpx.Response(200, json=reply)))
    for scope in ("a_framework", "opentelemetry.instrumentation.ollama"):
        with trace.get_tracer(scope).start_as_current_span(scope, attributes={"gen_ai.operation.name": "chat"}):
            client.generate("m", scope)
    """
    assert run(sys.executable, script(tmp_path, source)).returncode == 0
    assert len(spans(store, "llm")) == 2
    assert [span.name for span in spans(store) if keys.REPEATS in span.attributes] == ["a_framework"]


def test_live_export_reaches_the_endpoint_from_another_environment(run, store, tmp_path, other_python):
    with MockEndpoint() as endpoint:
        run("--otlp", endpoint.url, other_python[0], script(tmp_path, LOSING + "    import os; os._exit(0)"))
    assert sorted(span.name for span in endpoint.spans) == ["app", "planner → executor"]


WAITING = """
    import signal, sys, time
    import handoff_trace as ht
    signal.signal(signal.SIGUSR1, lambda *_: sys.exit(5))
    with ht.step("waiting"):
        print("ready", flush=True)
        time.sleep(60)
"""


@posix_only
@pytest.mark.parametrize(
    ("name", "status", "ending"),
    [("SIGTERM", -15, "interrupted"), ("SIGINT", -2, "interrupted"), ("SIGUSR1", 5, "failed")],
)
def test_a_signal_is_passed_on(store, tmp_path, name, status, ending):
    with subprocess.Popen(
        [*TOOL, sys.executable, script(tmp_path, WAITING)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        # A shell starts its background jobs with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(getattr(signal, name))
    assert process.returncode == status
    assert describe(store.runs()[0]).status == ending


@posix_only
def test_a_killed_programs_run_is_interrupted_in_the_step_that_it_was_in(run, store, tmp_path):
    result = run(sys.executable, script(tmp_path, WAITING.replace("time.sleep(60)", "signal.raise_signal(9)")))
    assert result.returncode == 137
    assert "interrupted" in result.stderr
    assert by_name(store)["waiting"].end_ns is None


@pytest.mark.parametrize("bound", ["MOST_SPANS", "MOST_BYTES"])
def test_a_long_run_is_stored_and_left_for_check(run, tmp_path, monkeypatch, bound):
    monkeypatch.setattr(f"handoff_tui.ending.{bound}", 1)
    report = run(sys.executable, script(tmp_path, LOSING)).stderr
    assert "Run `handoff-trace check`" in report
    assert "losses" not in report


def test_a_python_that_records_nothing_loads_almost_nothing(run):
    loaded = run(sys.executable, "-c", "import sys; print(*sys.modules)").stdout.split()
    assert "handoff_trace.integrations" in loaded
    assert not {"handoff_trace.record.scope", "opentelemetry", "json", "random", "subprocess"} & set(loaded)


def test_a_long_program_without_duckdb_has_its_journal_folded_while_it_runs(run, store, tmp_path, other_python):
    source = f"""
    import importlib.util, os, time
    import handoff_trace as ht
    from handoff_trace.store import background
    background.FOLD_BYTES = 1
    ht.step("s")(len)("abc")
    deadline = time.monotonic() + 120
    while not os.path.exists({str(store.folder / "traces.duckdb")!r}) and time.monotonic() < deadline:
        time.sleep(0.05)
    print(importlib.util.find_spec("duckdb"), time.monotonic() < deadline)
    """
    assert run(other_python[0], script(tmp_path, source)).stdout == "None True\n"


def test_a_program_that_switches_the_sdk_off_for_its_framework_is_recorded(run, store, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    assert "planner → executor" in run(sys.executable, script(tmp_path, LOSING)).stderr
