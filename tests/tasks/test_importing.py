import json
import sys

import pytest

from handoff_tasks import load_object
from handoff_trace.errors import InputError


def test_a_module_and_its_path_give_one_object(project):
    (project / "my_flow.py").write_text("class Flow:\n    steps = []\n")
    assert load_object("my_flow:Flow.steps") is load_object(f"{project / 'my_flow.py'}:Flow").steps


def test_a_file_in_a_package_keeps_its_relative_imports(project):
    package = project / "src" / "my_app"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("SIZE = 7\n")
    (package / "flow.py").write_text("from . import SIZE\n")
    assert load_object("src/my_app/flow.py:SIZE") == 7


def test_a_file_named_like_another_module_does_not_displace_it(project):
    (project / "json.py").write_text("SIZE = 7\n")
    assert load_object("json.py:SIZE") == 7
    assert sys.modules["json"] is json


@pytest.mark.parametrize(
    ("source", "reference", "message"),
    [
        ("", "my_flow", "write module:attribute"),
        ("", "my_absent:run", 'no module "my_absent"'),
        ("", "absent.py:run", "no such file"),
        ("walk = 1", "my_flow:run", r'no "run" \(found: walk\)'),
        ("import my_absent", "my_flow:run", 'imports "my_absent"'),
        ("def (", "my_flow.py:run", "SyntaxError"),
        ("\nraise KeyError('TOKEN')", "my_flow:run", r"KeyError.*my_flow\.py, line 2"),
        ("raise SystemExit", "my_flow:run", "__main__"),
    ],
)
def test_a_failed_import_names_its_cause(project, source, reference, message):
    (project / "my_flow.py").write_text(source)
    with pytest.raises(InputError, match=message):
        load_object(reference)
