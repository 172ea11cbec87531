"""The fields of the program's templates, and which of them a prompt has with nothing in them.

`f"Use these notes:\\n{notes}\\nBe brief."` gives "Use these notes:\\nNone\\nBe brief." after a forgotten `return`. A
swallowed error, a pattern that found nothing and a misspelt attribute leave the same hole.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from handoff_trace.record.watch.buffer import Site

# `{name}`, `{state["plan"]}` or `{{ name }}`.
PLACEHOLDER = re.compile(r"\{\{ *[^\W\d][\w.]* *\}\}|\{[^\W\d][\w.\[\]'\"()]*(?:![rsa])?\}")
# "Notes:", an opening tag or a heading, and perhaps a quote, fence or rule. With none, it may be an optional sentence.
_LABEL = re.compile(r"""(?:[:：]|<\w+>|(?:^|\n) *#+ [^\n]+)[\s*=-]*(?:['"]*|```\w*)$""")
_NOTHINGS = ("", "None", "null", "[]", "{}", "()", '""')
# A field is known by at most this many characters on each side, and by no fewer than this many in all.
_SIDE, _LEAST = 80, 14
# Stands for the end of a template or a message.
_END = "\0"


class Field(NamedTuple):
    name: str
    # The template's own wording on each side.
    before: str = ""
    after: str = ""


# By that wording without its spaces: each field's line, its name, and the texts that count as nothing there.
_known: dict[tuple[str, str], tuple[Site, str, tuple[str, ...]]] = {}


def is_template(node: ast.AST) -> bool:
    """Whether it puts strings and values side by side."""
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add))


def fields_of(template: ast.AST) -> Iterator[Field]:
    """Those that have enough wording around them to be told by it."""
    wordings, names = [""], []
    for part in _parts(template):
        if isinstance(part, Field):
            names.append(part.name)
            wordings.append("")
        else:
            wordings[-1] += part
    wordings[-1] = wordings[-1].strip() or _END
    for name, before, after in zip(names, wordings, wordings[1:], strict=False):
        # `format` halves doubled braces.
        sides = re.split("[{}]", before.rstrip()[-_SIDE:])[-1], re.split("[{}]", after.lstrip()[:_SIDE])[0]
        if name and all(map(str.strip, sides)) and len(_squeezed("".join(sides))) >= _LEAST:
            yield Field(name, *sides)


def note(site: Site, field: Field, *, replaces: bool = True) -> None:
    """A notebook's cell may be run again, and then has another number."""
    if (sides := (_squeezed(field.before), _squeezed(field.after))) not in _known or replaces:
        _known[sides] = site, field.name, _NOTHINGS if _LABEL.search(field.before) else _NOTHINGS[1:]


def fields_in(message: str) -> Iterator[tuple[Site, str, bool]]:
    """Those whose wording it has, each with its name and whether it is empty there.

    One may be both, as where examples end in "Label: spam" and the prompt in "Label:".
    """
    text = _squeezed(message) + _END if _known else ""
    for (before, after), (site, name, nothings) in _known.copy().items():
        if (start := text.find(before)) >= 0 and text.find(after, start + len(before)) >= 0:
            holes = sum(text.count(before + each + after) for each in nothings)
            if holes:
                yield site, name, True
            if holes < text.count(before):
                yield site, name, False


def _parts(node: ast.AST) -> Iterator[str | Field]:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            yield from (*_parts(left), *_parts(right))
        case ast.JoinedStr(values):
            yield from (part for value in values for part in _parts(value))
        case ast.Constant(str(text)):
            for wording, placeholder in zip(PLACEHOLDER.split(text), [*PLACEHOLDER.findall(text), ""], strict=True):
                yield wording
                yield from [Field(placeholder.strip("{ }"))] if placeholder else ()
        case ast.FormattedValue(value) | value:
            # The author of `notes or "None"` has thought of there being none.
            yield Field("" if isinstance(value, ast.IfExp | ast.BoolOp) else ast.unparse(value))


def _squeezed(text: str) -> str:
    return "".join(text.split())
