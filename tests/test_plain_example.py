from pathlib import Path

from tests.record.reading import python

EXAMPLE = Path(__file__).parent.parent / "examples" / "plain_python.py"


def test_the_bug_loses_the_refund_and_is_reported():
    result = python(EXAMPLE, check=True)
    assert result.stdout == "['replacement']\n"
    assert "loss (truncated) planner → executor" in result.stderr


def test_the_fix_loses_nothing():
    result = python(EXAMPLE, "--fixed", check=True)
    assert result.stdout == "['replacement', 'refund']\n"
    assert "No losses in " in result.stderr
