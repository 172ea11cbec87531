import json
import re
import shutil
from pathlib import Path

import pytest

from handoff_trace.store import schema
from tests.store.samples import in_database

HERE = Path(__file__).parent
PAGE = (HERE.parents[1] / "docs/store.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("query", re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL), ids=lambda query: query[3:30])
def test_each_example_finds_rows_through_sql_and_in_plain_duckdb(store, cli, query):
    shutil.copytree(HERE / "fixtures/format-1", store.folder)
    rows = json.loads(cli("sql", query, "--json").stdout)["rows"]
    assert rows
    assert all(any(row[column] is not None for row in rows) for column in rows[0])
    assert len(in_database(store, query)) == len(rows)


def test_every_table_and_column_is_described(cli):
    columns = [row["column_name"] for row in json.loads(cli("sql", "DESCRIBE spans", "--json").stdout)["rows"]]
    assert [name for name in (*schema.TABLES, *schema.ROW_TYPES, *columns) if f"`{name}`" not in PAGE] == []
