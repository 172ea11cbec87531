import json
import shutil
import sys
from collections.abc import Iterator

import click

from handoff_trace.phrases import counted
from handoff_trace.store.query import QueryResult, run_query
from handoff_tui.commands.options import json_option, open_store, store_option
from handoff_tui.reports.blocks import Row, Table
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.wording import one_line, visible

# A table is measured before it is printed, so a long answer is several.
_TABLE_ROWS, _TABLE_CHARACTERS = 5000, 2**22
# Past this, a cell would make every row as wide.
_WIDEST_CELL = 200


# A query may begin with a comment, which looks like an option.
@click.command("sql", context_settings={"ignore_unknown_options": True})
@click.argument("query")
@json_option
@store_option
def command(query: str, as_json: bool) -> None:
    """Run a read-only DuckDB query. The view `spans` has one row per span, and `DESCRIBE spans` lists its columns.

    With a QUERY of -, it is read from standard input.
    """
    sql = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if query == "-" else query
    with run_query(open_store(), sql, "json" if as_json else "text") as answer:
        if as_json:
            _print_json(answer)
        else:
            count = sum(_print_rows(answer, rows) for rows in _parts(answer))
            if not count or sys.stdout.isatty():
                click.echo(counted(count, "row"), err=True)


def _print_json(answer: QueryResult) -> None:
    names = [json.dumps(name) for name in answer.columns]
    count = 0
    sys.stdout.write('{"rows": [')
    for count, row in enumerate(answer.rows, 1):
        fields = ", ".join(f"{name}: {cell or 'null'}" for name, cell in zip(names, row, strict=True))
        sys.stdout.write(f"{',' if count > 1 else ''}\n  {{{fields}}}")
    sys.stdout.write("\n]}\n" if count else "]}\n")


def _parts(answer: QueryResult) -> Iterator[list[tuple[str, ...]]]:
    rows: list[tuple[str, ...]] = []
    size, is_first = 0, True
    for row in answer.rows:
        rows.append(tuple("NULL" if cell is None else cell for cell in row))
        size += sum(map(len, rows[-1]))
        if len(rows) == _TABLE_ROWS or size > _TABLE_CHARACTERS:
            yield rows
            rows, size, is_first = [], 0, False
    if rows or is_first:
        yield rows


def _print_rows(answer: QueryResult, rows: list[tuple[str, ...]]) -> int:
    widths = [max(map(len, column)) for column in zip(answer.columns, *rows, strict=True)]
    is_too_wide = sys.stdout.isatty() and len(widths) > 4 and sum(widths) > 1.5 * shutil.get_terminal_size().columns
    if rows and (max(widths) > _WIDEST_CELL or is_too_wide or answer.columns[0] == "explain_key"):
        _print_records(answer.columns, rows)
    else:
        words = max((place for place, numeric in enumerate(answer.numeric, 1) if not numeric), default=0)
        print_blocks([Table(answer.columns, tuple(map(Row, rows)), words)])
    return len(rows)


def _print_records(columns: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    """Each cell whole, on lines of its own."""
    names = [one_line(name) for name in columns]
    width = max(map(len, names))
    for row in rows:
        cells = (visible(cell).replace("\n", "\n" + " " * (width + 2)) for cell in row)
        click.echo("".join(f"{name:{width}}  {cell}\n" for name, cell in zip(names, cells, strict=True)))
