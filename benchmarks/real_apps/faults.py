"""The kinds of one-line fault, and every place where one could be planted in the code that a run executed."""

import ast
import contextlib
import io
import re
import sys
import threading
import tokenize
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType

KINDS = ("slice", "first_n", "only_last", "wrong_key", "missing_f", "forgotten_variable", "split")
# No operation cuts anything in these: a value is empty, or the statement that would keep it does not run.
OTHER_KINDS = ("emptied", "not_kept")
LIMITS = (50, 80, 100, 200, 300, 500, 1000, 2000, 4000)
MARKERS = ("\n\n", "\n", ". ")
PLACEHOLDER = re.compile(r"\{\{ *[\w.]+[^{}\n]*\}\}|(?<!\{)\{[\w.]+\}(?!\})")
# A line's expressions are looked at this many times.
SAMPLES = 30


@dataclass(frozen=True, order=True)
class Edit:
    kind: str
    file: str
    line: int
    before: str
    after: str

    def apply(self, src: Path) -> None:
        lines = (src / self.file).read_text().split("\n")
        if lines[self.line - 1] != self.before:
            raise ValueError(f"{self.file}:{self.line} is not the line that this fault was made for")
        lines[self.line - 1] = self.after
        (src / self.file).write_text("\n".join(lines))


class Module:
    """A source file, with the longest text or list that each of its plain expressions held."""

    def __init__(self, path: Path, name: str) -> None:
        self.name, self.text = name, path.read_text()
        self.lines, self.tree = self.text.split("\n"), ast.parse(self.text)
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}
        self.held: dict[ast.AST, str | list[object]] = {}
        self._visits: dict[int, int] = {}
        self._by_line: dict[int, list[tuple[ast.expr, CodeType]]] = {}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.expr) and _is_plain(node) and not self._is_tested(node):
                code = compile(ast.Expression(node), "<probe>", "eval")
                for line in {node.lineno, *(each.lineno for each in self.around(node, ast.JoinedStr))}:
                    self._by_line.setdefault(line, []).append((node, code))

    def around(self, node: ast.AST, kind: type) -> Iterator[ast.AST]:
        while node := self.parents.get(node):
            if isinstance(node, kind):
                yield node

    def _is_tested(self, node: ast.AST) -> bool:
        """A condition decides the route, and carries nothing."""
        return any(node in ast.walk(each.test) for each in self.around(node, ast.If | ast.While | ast.IfExp))

    def sample(self, frame: FrameType, carries: Callable[[str], object]) -> None:
        visits = self._visits[frame.f_lineno] = self._visits.get(frame.f_lineno, 0) + 1
        for node, code in self._by_line.get(frame.f_lineno, ()) if visits <= SAMPLES else ():
            with contextlib.suppress(Exception):
                value = eval(code, frame.f_globals, dict(frame.f_locals))
                if type(value) in (str, list) and len(value) > len(self.held.get(node, "")) and carries(str(value)):
                    self.held[node] = value[:]

    def edit(self, kind: str, node: ast.AST, change: Callable[[str], str]) -> Iterator[Edit]:
        before = self.lines[node.lineno - 1]
        line, start, end = before.encode(), node.col_offset, node.end_col_offset
        # Python 3.11 gives wrong positions inside some f-strings.
        with contextlib.suppress(SyntaxError, UnicodeError):
            if node.lineno == node.end_lineno and ast.unparse(
                ast.parse(old := line[start:end].decode())
            ) == ast.unparse(node):
                yield Edit(
                    kind, self.name, node.lineno, before, f"{line[:start].decode()}{change(old)}{line[end:].decode()}"
                )


class Probe:
    """Watches one run of the app."""

    def __init__(self, src: Path, carries: Callable[[str], object]) -> None:
        self._src, self._carries = src, carries
        self._modules: dict[str, Module] = {}
        self._templates: set[Path] = set()
        sys.addaudithook(self._opened)
        threading.settrace(self._trace)
        sys.settrace(self._trace)

    def _opened(self, event: str, arguments: tuple[object, ...]) -> None:
        if event == "open" and (name := str(arguments[0])).endswith(".yaml") and name.startswith(str(self._src)):
            self._templates.add(Path(name))

    def _trace(self, frame: FrameType, event: str, _: object) -> object:
        # Jinja compiles a template under the template's own name.
        if not (file := frame.f_code.co_filename).startswith(str(self._src)) or not file.endswith(".py"):
            return None
        if file not in self._modules:
            self._modules[file] = Module(Path(file), str(Path(file).relative_to(self._src)))
        if event == "line":
            self._modules[file].sample(frame, self._carries)
        return self._trace

    def edits(self, prompts: str) -> list[Edit]:
        """`prompts` is all the text that the server got."""
        sys.settrace(None)
        found = set()
        for module in self._modules.values():
            edits = [edit for node, value in module.held.items() for edit in _edits_of(module, node, value)]
            edits += [*_without_f(module), *_without_variable(module.name, module.lines, prompts)]
            found |= {edit for edit in edits if _compiles(module, edit)}
        for path in list(self._templates):
            found |= {*_without_variable(str(path.relative_to(self._src)), path.read_text().split("\n"), prompts)}
        return sorted(found)


def _is_plain(node: ast.AST) -> bool:
    """A name, or fields and keys of one. Evaluating it again changes nothing."""
    match node:
        case ast.Name(ctx=ast.Load()):
            return True
        case ast.Attribute(value=inner, ctx=ast.Load()) | ast.Subscript(inner, ast.Constant(), ast.Load()):
            return _is_plain(inner)
        case ast.Call(ast.Attribute(inner, "get"), [ast.Constant(), *rest]):
            return _is_plain(inner) and all(isinstance(each, ast.Constant | ast.List) for each in rest)
    return False


def _edits_of(module: Module, node: ast.AST, value: str | list[object]) -> Iterator[Edit]:
    parent = module.parents[node]
    yield from module.edit("emptied", node, lambda old: f"type({old})()")
    if _keeps(statement := next(module.around(node, ast.stmt))):
        before, start = module.lines[statement.lineno - 1], statement.col_offset
        yield Edit("not_kept", module.name, statement.lineno, before, f"{before[:start]}if False: {before[start:]}")
    if isinstance(value, str):
        if limits := [limit for limit in LIMITS if limit <= 0.6 * len(value)]:
            yield from module.edit("slice", node, lambda old: f"{old}[:{limits[-1]}]")
        if marker := next((each for each in MARKERS if each in value.strip()), None):
            yield from module.edit("split", node, lambda old: f"{old}.split({marker!r})[0]")
    elif len(value) > 1 and not isinstance(parent, ast.Attribute | ast.Subscript):
        yield from module.edit("first_n", node, lambda old: f"{old}[:{(len(value) + 1) // 2}]")
        yield from module.edit("only_last", node, lambda old: f"{old}[-1:]")
    match node:
        case ast.Subscript(inner, ast.Constant(str(key))) | ast.Call(
            ast.Attribute(inner), [ast.Constant(str(key)), *_]
        ):
            quote = "'" if any(module.around(node, ast.JoinedStr)) else '"'
            wrong = f"{quote}{key}_text{quote}, {quote * 2 if isinstance(value, str) else '[]'}"
            yield from module.edit("wrong_key", node, lambda _: f"{ast.unparse(inner)}.get({wrong})")
    if isinstance(parent, ast.Dict) and node in parent.values and (name := parent.keys[parent.values.index(node)]):
        yield from module.edit("wrong_key", name, lambda old: f"{old[:-1]}_text{old[-1]}")
    for added in module.around(node, ast.AugAssign):
        before = module.lines[added.lineno - 1]
        yield Edit("only_last", module.name, added.lineno, before, before.replace("+=", "=", 1))


def _keeps(statement: ast.AST) -> bool:
    """Whether it adds to a list or a text, or sets a key or an attribute."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(attr=method))):
            return method.startswith(("append", "extend", "add", "update", "insert"))
        case ast.Assign([target]):
            return isinstance(target, ast.Subscript | ast.Attribute)
    return isinstance(statement, ast.AugAssign)


def _without_f(module: Module) -> Iterator[Edit]:
    strings = [each for node in module.held for each in module.around(node, ast.JoinedStr)]
    lines = {line for each in strings for line in range(each.lineno, each.end_lineno + 1)}
    for token in tokenize.generate_tokens(io.StringIO(module.text).readline):
        line, column = token.start
        if line in lines and re.match("f[\"']", token.string) and "{" in token.string:
            before = module.lines[line - 1]
            yield Edit("missing_f", module.name, line, before, before[:column] + before[column + 1 :])


def _without_variable(file: str, lines: list[str], prompts: str) -> Iterator[Edit]:
    """A template is known by the words around its variable, which the server got."""
    for number, before in enumerate(lines, 1):
        for found in PLACEHOLDER.finditer(before):
            near = re.findall(r"[A-Za-z<][\w <>:,.]{7,}", "\n".join(lines[max(number - 3, 0) : number + 2]))
            if any(words.strip() in prompts for words in near):
                yield Edit("forgotten_variable", file, number, before, before[: found.start()] + before[found.end() :])


def _compiles(module: Module, edit: Edit) -> bool:
    with contextlib.suppress(SyntaxError):
        ast.parse("\n".join([*module.lines[: edit.line - 1], edit.after, *module.lines[edit.line :]]))
        return edit.before != edit.after
    return False
