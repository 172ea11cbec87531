import json
import subprocess
import sys

import pytest

from handoff_trace.runtime.launch.overrides import overrides_in
from tests.record.reading import script, spans

APP = """
    import handoff_trace as ht, own, sys
    ht.step(len)("a")
    print(sys.executable, sys.path)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    script(tmp_path / "src", "", "own.py")
    script(tmp_path, APP)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [["sh", "-c", "PYTHONPATH=src python app.py"], ["env", "PYTHONPATH=src", "python", "app.py"], ["make", "-s"]],
)
def test_a_command_that_replaces_pythonpath_is_traced_and_sees_its_own_path(cli, capfd, store, project, command):
    (project / "Makefile").write_text("export PYTHONPATH := src\nrun:\n\tpython app.py\n")
    alone = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert cli("exec", "--", *command).exit_code == 0
    assert capfd.readouterr().out == alone.stdout
    assert [span.name for span in spans(store, "step")] == ["len"]


@pytest.mark.slow
def test_a_python_that_is_started_by_its_path_is_explained_and_the_advice_works(cli, store, project):
    (project / "Makefile").write_text(f"run:\n\tPYTHONPATH=src {sys.executable} app.py\n")
    said = " ".join(cli("exec", "--", "make", "-s").stderr.split())
    assert "Makefile:2 replaces PYTHONPATH" in said
    assert 'PYTHONPATH="yours:$PYTHONPATH"' in said
    assert cli("check").exit_code == 2
    (project / "Makefile").write_text(f'run:\n\tPYTHONPATH="src:$$PYTHONPATH" {sys.executable} app.py\n')
    assert "replaces PYTHONPATH" not in cli("exec", "--", "make", "-s").stderr
    assert len(spans(store, "step")) == 1


@pytest.mark.parametrize(
    ("words", "found"),
    [
        (["sh", "run.sh"], [("PYTHONPATH", "run.sh:2")]),
        (["./run.sh"], [("PYTHONPATH", "run.sh:2")]),
        (["npm", "start"], [("NODE_OPTIONS", "package.json:1")]),
        (["sh", "-c", "PYTHONPATH=src:${PYTHONPATH} python app.py"], []),
        (["python", "-c", "PYTHONPATH = 1"], []),
        (["make"], []),
    ],
)
def test_only_a_command_that_drops_the_old_value_needs_launchers(project, words, found):
    (project / "run.sh").write_text("#!/bin/sh\nexport PYTHONPATH=src\n")
    (project / "package.json").write_text(json.dumps({"scripts": {"start": "NODE_OPTIONS=--no-warnings node app.js"}}))
    assert [each[:2] for each in overrides_in(words, str(project))] == found
