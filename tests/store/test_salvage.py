import random
import re

import pytest

from handoff_trace.errors import ServiceError
from handoff_trace.store import engine, fold
from handoff_trace.store.reader import Store
from tests.store.samples import in_database, names, noise, seen, span, write

pytestmark = pytest.mark.slow

SPANS = [span(number, text=noise(4000, number)) for number in range(400)]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A database of four row groups."""
    store = Store(tmp_path_factory.mktemp("sound"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fold, "_TAIL_BYTES", 0)
        for first in range(0, 400, 100):
            write(store, SPANS[first : first + 100], fold=True)
    return (store.folder / "traces.duckdb").read_bytes()


def overwritten(data, start, length=64):
    return data[:start] + random.Random(start).randbytes(length) + data[start + length :]


def install(store, data):
    store.folder.mkdir()
    (store.folder / "traces.duckdb").write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "least"),
    [
        pytest.param(lambda data: overwritten(data, 0, 4096), 400, id="the first header"),
        pytest.param(lambda data: overwritten(data, 4096), 300, id="one checkpoint's header"),
        pytest.param(lambda data: overwritten(data, 8192), 300, id="the other checkpoint's header"),
        pytest.param(lambda data: overwritten(data, len(data) // 2), 300, id="a block of payloads"),
        pytest.param(lambda data: data[: len(data) * 7 // 8], 0, id="cut short"),
        pytest.param(lambda data: b"", 0, id="empty"),
        pytest.param(lambda data: b"not a database\n" * 2000, 0, id="text"),
    ],
)
@pytest.mark.parametrize("met_by", ["a fold", "a reader"])
def test_a_damaged_database_is_kept_aside_and_its_readable_rows_are_saved(store, sound, damage, least, met_by):
    install(store, damaged := damage(sound))
    write(store, [span(400)])
    if met_by == "a fold":
        assert store.fold()
    list(store.traces("r"))
    *saved, new = [each for trace in store.traces("r") for each in trace]
    assert new == span(400)
    assert len(saved) >= least
    assert all(each in SPANS for each in saved)
    (notice,) = store.notices()
    (kept,) = (store.folder / "set-aside").glob("damaged-*.duckdb")
    assert f"kept as {kept}" in notice
    assert met_by == "a fold" or kept.read_bytes() == damaged
    assert store.fold()
    assert len(in_database(store)) == len(saved) + 1
    assert Store(store.folder).notices() == []


def test_the_notice_counts_what_was_saved(store, sound, cli):
    install(store, overwritten(sound, len(sound) // 2))
    result = cli("sql", "SELECT count(attributes->>'handoff.output') AS saved FROM spans")
    saved = int(re.search(r"(\d+) of its 400 spans could be read", result.stderr)[1])
    assert 300 <= saved < 400
    assert result.stdout.split() == ["saved", str(saved)]


@pytest.mark.parametrize("seed", range(8))
def test_damage_anywhere_gives_no_error_and_no_wrong_span(store, sound, seed):
    install(store, overwritten(sound, random.Random(seed).randrange(len(sound) - 64)))
    saved = [each for run in store.runs() for trace in store.traces(run.id) for each in trace]
    assert all(each in SPANS for each in saved)
    assert len(store.notices()) == 1 or len(saved) == 400


def test_a_damaged_log_leaves_what_was_checkpointed(store, sound):
    install(store, sound)
    (store.folder / "traces.duckdb.wal").write_bytes(random.Random(0).randbytes(5000))
    write(store, [span(400)])
    assert seen(store) == names(range(401))
    assert store.fold()
    assert in_database(store) == names(range(401))


def test_where_it_cannot_be_rebuilt_its_readable_rows_are_shown(store, sound, monkeypatch):
    def refuse(*_):
        raise ServiceError("read-only")

    monkeypatch.setattr(engine, "repair", refuse)
    install(store, damaged := overwritten(sound, 0))
    assert seen(store) == names(range(400))
    assert "cannot be rebuilt where it is" in store.notices()[0]
    assert (store.folder / "traces.duckdb").read_bytes() == damaged
