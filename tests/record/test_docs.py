import re
from pathlib import Path

import handoff_trace as ht
from handoff_trace.spans import contract, keys
from tests.record.reading import findings

DOCS = Path(__file__).parents[2] / "docs"


def test_the_api_example_runs_and_every_public_name_is_described(store, capsys):
    page = (DOCS / "tracing.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(import .*?)```", page, re.DOTALL)[1]
    exec(example.replace("init()", "init(report=False)"), {})
    assert [(finding.kind, finding.accepted) for finding in findings(store)] == [("truncated", "a preview is enough")]
    assert "No losses and 1 note" in capsys.readouterr().out
    assert [name for name in ht.__all__ if not re.search(rf"(`|ht\.){name}\b", page)] == []


def test_every_attribute_is_described():
    page = (DOCS / "span-format.md").read_text(encoding="utf-8")
    names = [value for module in (keys, contract) for name, value in vars(module).items() if name.isupper()]
    assert [name for name in names if isinstance(name, str) and f"`{name}`" not in page] == []
