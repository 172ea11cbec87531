import pytest


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    for name in ("NO_COLOR", "COLORFGBG", "PAGER", "EDITOR"):
        monkeypatch.delenv(name, raising=False)
