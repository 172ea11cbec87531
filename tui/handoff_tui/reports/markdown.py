"""Blocks as GitHub-flavoured Markdown, for a pull request."""

import re
from collections.abc import Iterable

from handoff_tui.reports.blocks import Block, Diff, Heading, Lines, Table
from handoff_tui.wording import one_line, split_code, visible

# An underscore inside a word is no emphasis, so field names stay readable in the source.
_ACTIVE = re.compile(r"[\\`*\[\]<>|~#&!$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?=\s|$)|:(?=//)|(?<=www)\.")


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, blocks))


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"### {_prose(block.text)}"
    if isinstance(block, Lines):
        return "\\\n".join(_code(line) if line.startswith("    ") else _prose(line) for line in block.lines)
    return _table(block) if isinstance(block, Table) else _diff(block)


def _prose(text: str) -> str:
    parts = split_code(one_line(text).strip())
    return "".join(f"`{part}`" if place % 2 else _inert(part) for place, part in enumerate(parts))


def _code(line: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {one_line(line).strip()} {fence}"


def _escaped(text: str) -> str:
    return _inert(one_line(text).strip())


def _inert(text: str) -> str:
    # The comment after an @ keeps a payload from notifying a person.
    return _ACTIVE.sub(r"\\\g<0>", text).replace("@", "@<!-- -->")


def _table(table: Table) -> str:
    rule = ["---" if place < table.word_columns else "---:" for place in range(len(table.headers))]
    rows = [[("↳ " if r.nested else "") + _escaped(r.cells[0]), *map(_escaped, r.cells[1:])] for r in table.rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [list(map(_escaped, table.headers)), rule, *rows])


def _diff(diff: Diff) -> str:
    lines = []
    for sign, label, pieces in (("-", diff.produced_label, diff.produced), ("+", diff.seen_label, diff.seen)):
        text = visible("".join(piece.text for piece in pieces))
        lines += [f"@@ {label} @@", *(f"{sign} {line}" for line in text.split("\n") if text)]
    body = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}diff\n{body}\n{fence}"
