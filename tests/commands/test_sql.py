import decimal
import json
import threading

import pytest

from handoff_trace.store import query
from handoff_trace.store.reader import Store
from tests.store.samples import in_database, span, write


def rows(cli, sql):
    result = cli("sql", sql, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout, parse_float=decimal.Decimal, parse_constant=pytest.fail)["rows"]


def test_a_table_has_words_on_the_left_and_figures_on_the_right(store, cli):
    write(store, [span(0), span(1, name="[b]\x1b")])
    result = cli("sql", "SELECT name, parent_id, 9 + row_number() OVER () * 91 - 91 AS n FROM spans; -- ;")
    assert result.stdout.splitlines() == ["name    parent_id    n", "step-0  NULL         9", "[b]␛    NULL       100"]


def test_a_long_cell_is_printed_whole(store, cli):
    write(store, [span(0, text="x" * 5000)])
    assert f"text  {'x' * 5000}\n" in cli("sql", "SELECT attributes->>'handoff.output' AS text FROM spans").stdout


def test_every_row_of_a_long_answer_is_printed(cli):
    assert [line.strip() for line in cli("sql", "FROM range(5002)").stdout.splitlines() if "range" not in line] == [
        str(number) for number in range(5002)
    ]


def test_every_type_becomes_strict_json(cli):
    cases = {
        """'{"a": [1, null]}'::JSON""": {"a": [1, None]},
        "TIMESTAMP '2026-01-02 03:04:05.678'": "2026-01-02T03:04:05.678",
        "DATE '2026-01-02'": "2026-01-02",
        "'infinity'::TIMESTAMP": "infinity",
        "TIME '03:04:05'": "03:04:05",
        "INTERVAL 3 DAY": "3 days",
        "12345678901234567890.123456789::DECIMAL(38, 9)": decimal.Decimal("12345678901234567890.123456789"),
        "0.1::FLOAT": decimal.Decimal("0.1"),
        "(2::HUGEINT << 100)": 2**101,
        "'\\xFF\\x00'::BLOB": "/wA=",
        "'nan'::DOUBLE": "NaN",
        "{'x': ['-inf'::DOUBLE], 'NaN': 'a \"NaN\" b'}": {"x": ["-Infinity"], "NaN": 'a "NaN" b'},
        "MAP {1: 'one'}": {"1": "one"},
        "'00000000-0000-0000-0000-000000000001'::UUID": "00000000-0000-0000-0000-000000000001",
        "'a'::ENUM('a', 'b')": "a",
        "'101'::BIT": "101",
        "'é;\n'": "é;\n",
        "true": True,
        "NULL": None,
    }
    (row,) = rows(cli, f"SELECT {', '.join(cases)}")
    assert list(row.values()) == list(cases.values())
    assert rows(cli, "SELECT TIMESTAMPTZ '2026-01-02 03:04:05+00' AS at")[0]["at"][-3] == ":"


def test_a_doubled_column_name_keeps_both_values(cli):
    (row,) = rows(cli, "SELECT 1 AS a, 2 AS a, 3 AS a_1")
    assert (row["a"], list(row.values())) == (1, [1, 2, 3])


@pytest.mark.parametrize(
    "sql", ["DESCRIBE spans", "SHOW TABLES", "SUMMARIZE spans", "EXPLAIN FROM spans", "PIVOT spans ON kind"]
)
def test_duckdbs_other_ways_of_asking_work(store, cli, sql):
    write(store, [span(0)])
    assert rows(cli, sql)


def test_a_query_can_come_from_standard_input(cli):
    assert cli("sql", "-", "--json", input="\ufeffSELECT 1 WHERE false;\n").stdout == '{"rows": []}\n'


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM store.span_rows",
        "DROP VIEW spans",
        "SELECT 1; DELETE FROM store.span_rows",
        "COPY spans TO '{out}'",
        "WITH c AS (COPY spans TO '{database}') FROM c",
        "EXPLAIN ANALYZE COPY spans TO '{database}' (USE_TMP_FILE false)",
        "EXPORT DATABASE '{out}'",
        "ATTACH '{out}' AS other",
        "INSTALL no_such_extension",
        "SET enable_external_access = true",
        "FROM read_text('{mine}')",
        "FROM '{mine}'",
        "FROM glob('{mine}')",
    ],
)
def test_it_can_neither_write_nor_reach_other_files(store, cli, tmp_path, sql):
    write(store, [span(0)], fold=True)
    database, mine, out = store.folder / "traces.duckdb", tmp_path / "mine.csv", tmp_path / "out"
    mine.write_text("a\n1\n")
    before = database.read_bytes()
    result = cli("sql", sql.format(database=database, mine=mine, out=out))
    assert (result.exit_code, result.stdout) == (2, "")
    assert "only reads the store" in result.stderr
    assert (database.read_bytes(), out.exists()) == (before, False)


@pytest.mark.parametrize(
    ("sql", "hint"),
    [
        ("FROM runs", "The tables are `spans`"),
        ('FROM spans WHERE name = "planner"', "single quotes"),
        ("SELEC 1", "syntax error"),
        ("-- nothing", "The query is empty"),
        ("SELECT 1; SELECT 2", "one query at a time"),
        ("SELECT error('Corrupt database file: checksum')", "The query failed"),
    ],
)
def test_a_mistake_gets_a_hint(store, cli, sql, hint):
    write(store, [span(0)])
    result = cli("sql", sql)
    assert (result.exit_code, hint in result.stderr) == (2, True), result.stderr
    assert not (store.folder / "set-aside").exists()


def test_the_store_is_free_while_rows_are_taken(store):
    write(store, [span(0)])
    with query.run_query(store, "SELECT name FROM spans", "text") as answer:
        assert Store(store.folder).fold()
        assert list(answer.rows) == [["step-0"]]
    assert len(store.runs()) == 1


def test_a_long_query_gives_way_to_a_fold(store, monkeypatch):
    write(store, [span(0)], fold=True)
    write(store, [span(1)])
    monkeypatch.setattr(query, "PATIENCE", 0.0)
    real, folded = query._spool, []
    folder = threading.Thread(target=lambda: folded.append(Store(store.folder).fold(wait=60)))

    def endless_at_first(connection, *arguments):
        if not folder.ident:
            folder.start()
            connection.execute("SELECT sum(range) FROM range(1000000000000000)").fetchall()
        folder.join()
        return real(connection, *arguments)

    monkeypatch.setattr(query, "_spool", endless_at_first)
    with query.run_query(store, "SELECT count(*) FROM spans", "text") as answer:
        assert list(answer.rows) == [["2"]]
    assert (folded, in_database(store)) == ([True], ["step-0", "step-1"])
