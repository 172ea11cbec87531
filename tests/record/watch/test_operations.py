"""Each way to cut, from the line that runs it to the finding."""

import pytest

from tests.record.watch import spellings
from tests.record.watch.watching import Project, short

SOURCE, CASES = spellings.program()


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("spellings")).write(SOURCE, prelude=False)
    project.exec()
    losses = {}
    for finding in project.check()["findings"]:
        losses.setdefault(finding["task"], []).extend([finding] * (finding["severity"] == "loss"))
    return losses


@pytest.mark.parametrize("spelling", spellings.LOSSY)
def test_a_cut_is_one_loss_at_its_line(swept, spelling):
    for origin in spellings.SOURCES:
        task, line = CASES[spelling, origin]
        found = [(each["kind"], short(each["source"]), each["basis"]) for each in swept.get(task, [])]
        assert set(found) == {("truncated", f"app.py:{line}", "observed")}, origin
        assert len(found) == 1 or "for line in lines)" in spelling, origin


@pytest.mark.parametrize("spelling", spellings.HEALTHY)
def test_what_only_looks_like_a_cut_is_no_loss(swept, spelling):
    for origin in spellings.SOURCES:
        assert [each["message"] for each in swept.get(CASES[spelling, origin][0], [])] == [], origin
