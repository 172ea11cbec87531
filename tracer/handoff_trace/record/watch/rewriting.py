"""Putting hooks into a module's tree, and compiling it.

`text[:80]` becomes `hook(text, slice(80))[:80]`. Every new node has the position of the one that it serves, so
tracebacks, debuggers and coverage show the source as it is. A hook is a constant of the compiled code, so the module's
names and the built-in ones stay as they were.
"""

import ast
import functools
import operator
import re
from collections.abc import Callable, Container
from itertools import pairwise, takewhile
from types import CodeType, MethodType
from typing import Any

from handoff_trace.record.watch import buffer, empty_fields, operations, standins, wording
from handoff_trace.record.watch.buffer import Site
from handoff_trace.record.watch.variables import (
    ORDERINGS,
    SORTS,
    SPLITS,
    Variables,
    bound_of,
    filled_from,
    grown_by,
    is_budget,
    is_built,
    is_log,
    is_over_budget,
    is_searched_for,
    is_wordy,
    keeps_up,
    last_assigned,
    measures,
    mentions,
    name_of,
    only_shrinks,
    reads_once,
    replacing_loop,
    returns_too_soon,
)

BRACED = re.compile(r"\{\{[^{}\n]{1,120}\}\}|(?<!\{)\{[^{}\n]{1,300}\}(?!\})")
_FILLS = frozenset(
    {"format", "format_map", "format_messages", "format_prompt", "render", "substitute", "safe_substitute"}
)
_INVOKES = frozenset({"invoke", "ainvoke", "stream", "astream"})
_PERCENT_PRECISION = re.compile(r"%[^%\s]*\.[\d*]+s")
_CUTTING_CALLS = frozenset({"islice", "deque", "shorten", "wrap", "fill"})
# They read a function's bytecode, and would not know what to make of a hook.
_BYTECODE_READERS = frozenset({"numba", "pony"})
# Annotations may be kept as text, and a pattern is no expression.
_LEFT_ALONE = frozenset({"annotation", "returns", "type_params", "pattern", "ctx", "op", "ops"})
# The first of these is taken everywhere, and the rest are no answers that went unused.
_NEVER_ANSWERS = frozenset({"choices", "candidates", "content", "argv", "args", "shape", "tool_calls"})
_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_MARK = b"\0handoff-trace hook "


class Unwatchable(Exception):
    """The module must run as it is. The message says why."""


# It is `bytes` so that code which holds one can be pickled or marshalled, and run where handoff-trace is not. It
# arrives there as plain bytes. Those have a docstring and this class has none, which is how the code tells them apart.
class Hook(bytes):
    # The name is in every function that has a hook, where it must not pass for a call of the program's own.
    hooked: Callable[..., Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr(self.hooked, "pickled_as", (bytes, ()))


def with_hooks(code: CodeType, hooks: dict[bytes, Callable[..., Any]]) -> CodeType:
    """The code with a Hook in place of each constant that stands for one."""

    def swapped(constant: object) -> object:
        if type(constant) is bytes and constant in hooks:
            hook = Hook()
            hook.hooked = hooks[constant]
            return hook
        return with_hooks(constant, hooks) if type(constant) is CodeType else constant

    return code.replace(co_consts=tuple(map(swapped, code.co_consts)))


class Rewriter:
    """Rewrites one tree in place. `finish` takes the code that was compiled from it."""

    def __init__(self, tree: ast.AST, file: str, source: str, already_set: Container[str]) -> None:
        self._file, self._lines, self._already_set = file, re.split(r"\r\n?|\n", source), already_set
        self._hooks: dict[bytes, Callable[..., Any]] = {}
        self._literals: list[tuple[str, buffer.Literal]] = []
        self._fields: list[tuple[Site, empty_fields.Field]] = []
        self._templates: set[ast.AST] = set()
        self._aliases = set(_CUTTING_CALLS)
        self._has_windows = "deque" in source
        self._has_slice_objects = "slice(" in source
        # From the module down to the node in hand.
        self._path: list[ast.AST] = []
        self._known: dict[ast.AST, Variables] = {}
        # By function and variable, the latest comparison of that variable's length, and its statement.
        self._measures: dict[tuple[object, str], tuple[ast.Compare, ast.AST]] = {}
        # The tree is read whole before it is changed, since a hook hides what a rule looks for. Inner nodes come first.
        self._changes: list[tuple[ast.AST, str, int | None, Callable[[], ast.AST | None]]] = []
        self._read(tree)
        for parent, field, index, rewrite in self._changes:
            if (new := rewrite()) and index is None:
                setattr(parent, field, new)
            elif new:
                getattr(parent, field)[index] = new

    def finish(self, code: CodeType) -> CodeType:
        buffer.sources[self._file] = "\n".join(self._lines)
        for placeholder, literal in self._literals:
            buffer.literals.setdefault(placeholder, []).append(literal)
        for site, field in self._fields:
            empty_fields.note(site, field)
        return with_hooks(code, self._hooks)

    def _read(self, node: ast.AST) -> "_Rewrite":
        """A rule returns how to rewrite its node: a function that changes it, or gives a node to put in its place."""
        self._path.append(node)
        rule = _RULES.get(type(node))
        rewrite = rule(self, node) if rule else None
        for field in node._fields if not isinstance(node, _LEAVES) else ():
            value = None if field in _LEFT_ALONE else getattr(node, field, None)
            for index, child in enumerate(value) if type(value) is list else ((None, value),):
                if isinstance(child, ast.AST) and (change := self._read(child)):
                    self._changes.append((node, field, index, change))
        self._path.pop()
        return rewrite

    # What is around the node in hand

    def _variables(self, scope: ast.AST | None = None) -> Variables:
        """By default, that of the innermost function."""
        scope = scope or self._function() or self._path[0]
        return self._known.get(scope) or self._known.setdefault(scope, Variables(scope))

    def _function(self) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
        return next((n for n in reversed(self._path) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)), None)

    def _loop(self) -> ast.AST | None:
        return next((node for node in reversed(self._path) if isinstance(node, _LOOPS)), None)

    def _statement(self) -> Any:
        return next((node for node in reversed(self._path) if isinstance(node, ast.stmt)), self._path[-1])

    def _is_explained(self) -> bool:
        """Whether pytest would show the parts of this call, should its assertion fail."""
        for node in reversed(self._path[:-1]):
            if not isinstance(node, _EXPLAINED):
                return isinstance(node, ast.Assert)
        return False

    def _is_tested(self) -> bool:
        """Whether the value is only compared, as in `line[:3] == "```"`."""
        parent = self._path[-2]
        return isinstance(parent, ast.Compare) or getattr(parent, "test", None) is self._path[-1]

    def _is_logged(self) -> bool:
        for node in reversed(self._path[:-1]):
            if (logs := is_log(node)) is not None:
                return logs
            if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name) and self._function():
                return target.id not in self._variables().used
        return False

    def _is_looped(self) -> bool:
        """Whether it is in what a loop runs over, or is assigned to a variable that one runs over."""
        if any(getattr(outer, "iter", None) is inner for outer, inner in pairwise(self._path)):
            return True
        around = self._path[-2]
        return isinstance(around, ast.Assign) and name_of(around.targets[0]) in self._variables().looped

    def _site(self, node: Any, line: int | None = None, cuts: ast.expr | None = None) -> Site:
        """`cuts` is the list or text that the operation cuts."""
        line, statement = line or node.lineno, self._statement()
        ends = [
            line,
            node.end_lineno,
            *(() if hasattr(statement, "body") else (statement.lineno, statement.end_lineno)),
        ]
        accepted = next(filter(None, (buffer.ACCEPTED.search(self._lines[number - 1]) for number in ends)), None)
        function = self._function()
        code = self._lines[line - 1].strip()
        site = Site(
            self._file,
            line,
            function.name if function else "<module>",
            code,
            self._text_of(node),
            accepted[1] if accepted else None,
        )
        if cuts:
            site.ranked, site.logged = self._variables().is_ranked(cuts), self._is_logged()
            site.looped, site.is_set_aside = self._is_looped(), self._is_set_aside(node, cuts)
            site.is_passed_on = site.is_set_aside and self._variables().passes_on(statement.targets[0])
        if cuts and site.undone:
            self._end_loop(site, cuts, is_removal=isinstance(node, ast.stmt))
        return site

    def _is_set_aside(self, node: ast.AST, cuts: ast.expr) -> bool:
        """Whether the part gets a name of its own, as in `kept, dropped = text[:n], text[n:]`."""
        statement = self._statement()
        if not isinstance(statement, ast.Assign) or mentions(statement.targets[0], cuts):
            return False
        is_unpacked = isinstance(statement.targets[0], ast.Tuple)
        return node is statement.value or (is_unpacked and node in getattr(statement.value, "elts", ()))

    def _end_loop(self, site: Site, cuts: ast.expr, *, is_removal: bool) -> None:
        """`while len(history) > 10: history.pop(0)` would never end with its cut undone, so it does not begin."""
        loop, statement = self._loop(), self._statement()
        if not isinstance(loop, ast.While):
            return
        # A slice shortens nothing unless it is assigned back, as in `text = text.strip()[:-20]`.
        shortened = next((each for each in getattr(statement, "targets", ()) if mentions(cuts, each)), None)
        cuts, is_trimming = shortened or cuts, only_shrinks(loop, shortened or cuts)
        site.is_in_trimming_loop = is_trimming and (is_removal or shortened is not None)
        tested: list[Any] = [loop] if is_trimming or is_over_budget(loop, cuts) else []
        tested += [each for each in ast.walk(loop) if isinstance(each, ast.If) and is_trimming]
        for each in tested:
            leads_here = not {*each.body}.isdisjoint(self._path)
            # `while True:` is left by `if fits(history): break`.
            is_exit = not leads_here and isinstance(each.body[-1], ast.Break | ast.Return)
            if (leads_here or is_exit) and measures(each.test, loop, cuts):
                self._changes.append((each, "", None, functools.partial(self._settle, site, each, is_exit)))

    def _settle(self, site: Site, statement: ast.If | ast.While, outcome: bool) -> None:
        """Give a test the same outcome every time."""

        def settled(found: object) -> bool:
            if bool(found) is not outcome:
                site.is_undone()
            return outcome

        statement.test = self._through(statement.test, settled, statement.test)

    def _text_of(self, node: Any) -> str:
        """As it is written, on one line. Python 3.11 does not know the columns inside an f-string."""
        if node.lineno != node.end_lineno or any(isinstance(each, ast.JoinedStr) for each in self._path):
            return ast.unparse(node)
        line: bytes = self._lines[node.lineno - 1].encode(errors="replace")
        return line[node.col_offset : node.end_col_offset].decode(errors="replace")

    # New nodes

    def _hook(self, at: ast.AST, run: Callable[..., Any], otherwise: str) -> ast.expr:
        """`otherwise` is the source of what stands in for the hook where the code was sent to another process."""
        self._hooks[mark := _MARK + b"%d" % len(self._hooks)] = run
        here = _position(at)
        test, hook = (
            ast.Attribute(ast.Constant(mark, **here), name, ast.Load(), **here) for name in ("__doc__", "hooked")
        )
        fallback = ast.parse(otherwise, mode="eval").body
        for node in ast.walk(fallback):
            vars(node).update(here)
        return ast.IfExp(test, fallback, hook, **here)

    def _through(self, at: ast.AST, run: Callable[..., Any], value: ast.expr, *more: ast.expr) -> ast.expr:
        """The value, passed through a hook that returns it."""
        return ast.Call(self._hook(at, run, "lambda value, *_: value"), [value, *more], [], **_position(at))

    def _applied(self, at: ast.AST, name: str, run: Callable[..., Any], *operands: ast.expr) -> ast.Call:
        """A function of `operator`, applied to what the hook makes of the operands. It adds no frame to the stack."""
        here = _position(at)
        given = ast.Call(self._hook(at, run, "lambda *given: given"), list(operands), [], **here)
        function = self._hook(at, getattr(operator, name), f"__import__('operator').{name}")
        return ast.Call(function, [ast.Starred(given, ast.Load(), **here)], [], **here)

    def _shown_call(self, node: ast.Call, run: Callable[..., Any]) -> ast.Call:
        """The same call, whose function and arguments the hook sees first."""
        call = self._applied(ast.Pass(**_position_of_call(node)), "call", run, node.func, *node.args)
        call.keywords = node.keywords
        return call

    def _skipped(self, statement: ast.stmt, site: Site, items: ast.expr) -> ast.stmt:
        return ast.Expr(self._through(statement, MethodType(operations.sparing, site), items), **_position(statement))

    # The rules

    def _subscript(self, node: ast.Subscript) -> "_Rewrite":
        if not isinstance(node.ctx, ast.Load) or self._is_tested():
            return None
        if (index := _number(node.slice)) is not None:
            return self._pick(node, index)
        part = node.slice
        if not (_has_bounds(part) or self._may_be_slice(part)) or is_searched_for(part, self._path):
            return None
        site = self._site(node, part.lineno, node.value)
        if isinstance(part, ast.Slice) and _is_limit(part):
            self._watch_measure(site, node.value, part.upper or part.lower)
        if isinstance(node.value, ast.Name) and not site.undone:
            hook = self._hook(node, operations.slicing(site, gives_part=True), "lambda _, part: part")
            return lambda: setattr(node, "slice", ast.Call(hook, [node.value, node.slice], [], **_position(node)))
        if isinstance(part, ast.Slice) and all(map(_is_simple, ast.iter_child_nodes(part))) and not site.undone:
            note = operations.slicing(site, gives_part=False)
            return lambda: setattr(node, "value", self._through(node, note, node.value, part))
        return lambda: self._applied(node, "getitem", operations.slicing_both(site), node.value, node.slice)

    def _comparison(self, node: ast.Compare) -> None:
        measured = node.left.args if isinstance(node.left, ast.Call) and name_of(node.left) == "len" else []
        if len(measured) == len(node.ops) == 1 and isinstance(node.ops[0], ORDERINGS) and not self._is_explained():
            self._measures[self._function(), ast.dump(measured[0])] = node, self._statement()

    def _watch_measure(self, site: Site, value: ast.expr, bound: ast.expr | None) -> None:
        """Under `if len(text) > 4000:` a short text never meets the slice, so its limit is seen at the comparison."""
        found = self._measures.pop((self._function(), ast.dump(value)), None) if self._measures else None
        if not found or site.undone:
            return
        test, statement = found
        # After `if len(steps) > 50: return`, it is the short ones that meet the slice.
        is_over = isinstance(statement, ast.If) and statement.test is test and type(test.ops[0]) in (ast.Gt, ast.GtE)
        if is_over and statement not in self._path:
            return
        most = _number(test.comparators[0])
        if most is not None and most < max(abs(_number(bound) or 0), 2):
            return

        def rewrite() -> None:
            measured: Any = test.left
            measured.args[0] = self._through(measured, operations.taking, measured.args[0])
            hook = MethodType(operations.comparing, site)
            test.comparators[0] = self._through(test.comparators[0], hook, test.comparators[0])

        self._changes.append((test, "", None, rewrite))

    def _may_be_slice(self, part: ast.expr) -> bool:
        if not self._has_slice_objects:
            return False
        return any(
            each.comes_from(part, frozenset({"slice"})) for each in (self._variables(), self._variables(self._path[0]))
        )

    def _pick(self, node: ast.Subscript, index: int) -> "_Rewrite":
        is_end = index in (0, -1) and name_of(node.value) not in _NEVER_ANSWERS and not self._is_explained()
        if not is_end and not self._variables().comes_from(node.value, SPLITS):
            return None
        site = self._site(node, node.slice.lineno, node.value)
        if index == -1 and (loop := self._loop()):
            exits = (each for each in ast.walk(loop) if isinstance(each, ast.Break | ast.Return))
            site.may_retry = isinstance(loop, ast.While) or any(exits)
        hook = MethodType(operations.picking, site)
        return lambda: setattr(node, "value", self._through(node, hook, node.value, node.slice))

    def _assignment(self, node: ast.Assign) -> "_Rewrite":
        target, value = node.targets[0], node.value
        if len(node.targets) > 1:
            return None
        if isinstance(target, ast.Subscript) and isinstance(value, ast.List | ast.Tuple) and not value.elts:
            return self._removal(node, target, value)
        if not isinstance(target, ast.Tuple | ast.List):
            is_gathered = isinstance(target, ast.Name) and is_built(value)
            return (is_gathered and self._overwriting(node, name_of(target))) or self._replacing(node)
        has_rest = len(target.elts) == 2 and any(isinstance(each, ast.Starred) for each in target.elts)
        return self._unpacking(node, target.elts) if has_rest or self._variables().comes_from(value, SPLITS) else None

    def _overwriting(self, node: ast.Assign, name: str) -> "_Rewrite":
        """`notes = f"{reply}\\n"` in a loop, where `notes +=` would keep every reply."""
        function, variables = self._function(), self._variables()
        path = self._path[self._path.index(function) :] if function else self._path
        if not variables.overwrites(name, path, is_set=not function and name in self._already_set):
            return None
        hook = functools.partial(operations.overwriting, self._site(node), variables.is_added_to(name))
        old = ast.Name(name, ast.Load(), **_position(node.value))
        return lambda: setattr(node, "value", self._through(node.value, hook, node.value, old))

    def _replacing(self, node: ast.Assign) -> "_Rewrite":
        """`notes["research"] = research(topic)` for each topic leaves the last, as `results[-1]` would."""
        if not (loop := replacing_loop(self._path)):
            return None
        site = self._site(node)

        def rewrite() -> None:
            loop.iter = self._through(loop.iter, MethodType(operations.beginning, site), loop.iter)
            node.value = self._through(node.value, MethodType(operations.replacing, site), node.value)
            here = _position(loop.iter)
            ending = self._through(loop.iter, MethodType(operations.ending, site), ast.Constant(None, **here))
            loop.orelse.append(ast.Expr(ending, **here))

        return rewrite

    def _return(self, node: ast.Return) -> "_Rewrite":
        if returns_too_soon(self._path[-2], node):
            return self._early_return(node, self._path[-2])
        value: Any = node.value
        # A list that was made from a ranking is one for the caller too.
        if isinstance(value, ast.Name | ast.ListComp | ast.Subscript) and self._variables().is_ranked(value):
            return lambda: setattr(node, "value", self._through(value, operations.ranking, node.value or value))
        return None

    def _early_return(self, node: ast.Return, loop: Any) -> "_Rewrite":
        """A `return notes` that is indented too far makes its loop take only the first item."""
        site = self._site(node)

        def rewrite() -> ast.stmt | None:
            loop.iter = self._through(loop.iter, MethodType(operations.leaving, site), loop.iter)
            loop.orelse += [node] if site.undone else []
            return ast.Pass(**_position(node)) if site.undone else None

        return rewrite

    def _f_string(self, node: ast.JoinedStr) -> "_Rewrite":
        """`notes = research()` or `def write(notes):`, and then `f"Write up these notes:"`, with no use of `notes`."""
        function, around = self._function(), self._path[-2]
        if not function or not is_wordy(node) or isinstance(around, ast.FormattedValue) or self._is_explained():
            return None
        if not (names := self._variables().unread_at(node, self._path, function)):
            return None
        hook, here = functools.partial(operations.ignoring, self._site(node), names), _position(node)
        return lambda: self._through(node, hook, node, *(ast.Name(name, ast.Load(), **here) for name in names))

    def _unpacking(self, node: ast.Assign, targets: list[ast.expr]) -> "_Rewrite":
        """`first, *_ = results`, or `head, _, _ = text.partition(marker)`, whose middle is the marker and no piece."""
        names = [each.value if isinstance(each, ast.Starred) else each for each in targets]
        read = self._variables().used - {"_"}
        used = [at for at, name in enumerate(names) if not isinstance(name, ast.Name) or name.id in read]
        if name_of(node.value).endswith("partition") and len(names) == 3:
            used = [at for at in used if at != 1]
        if len(used) != 1 or isinstance(targets[used[0]], ast.Starred):
            return None
        from_end = any(isinstance(each, ast.Starred) for each in targets[: used[0]])
        index = ast.Constant(used[0] - len(targets) * from_end, **_position(node.value))
        hook = MethodType(operations.picking, self._site(node.value))
        return lambda: setattr(node, "value", self._through(node.value, hook, node.value, index))

    def _deletion(self, node: ast.Delete) -> "_Rewrite":
        target = node.targets[0]
        if len(node.targets) > 1 or not isinstance(target, ast.Subscript):
            return None
        if _number(target.slice) not in (0, 1, -1):
            return self._removal(node, target, None)
        return self._popping(node, target, target.slice)

    def _removal(self, node: ast.stmt, target: ast.Subscript, empty: ast.expr | None) -> "_Rewrite":
        if not _has_bounds(target.slice):
            return None
        site = self._site(node, cuts=target.value)
        self._watch_measure(site, target.value, None)

        def rewrite() -> ast.stmt:
            hook = MethodType(operations.removing, site)
            call = self._applied(target, "setitem" if empty else "delitem", hook, target.value, target.slice)
            call.args += [empty] if empty else []
            return self._skipped(node, site, target.value) if site.undone else ast.Expr(call, **_position(node))

        return rewrite

    def _is_trimming(self, items: ast.expr, *, at_front: bool) -> bool:
        """Whether an item that is thrown away here goes for the list's length, and not for what the item is.

        That is under `while len(history) > 10:` and its kind, or at a list's front in a loop that only shortens it.
        """
        guard = next((each for each in reversed(self._path) if isinstance(each, ast.If | ast.While)), None)
        tests = [each for each in ast.walk(guard.test) if isinstance(each, ast.Compare)] if guard else []
        if any(isinstance(test.ops[0], ORDERINGS) and not _peeks(test, items) for test in tests):
            return True
        loop = self._loop()
        if not (loop and at_front and only_shrinks(loop, items)) or any(_is_item_of(n, items) for n in ast.walk(loop)):
            return False
        return isinstance(loop, ast.While) or name_of(loop.iter) == "range"  # type: ignore[attr-defined]

    def _popping(self, node: ast.stmt, owner: ast.Subscript | ast.Attribute, index: ast.expr) -> "_Rewrite":
        if not self._is_trimming(owner.value, at_front=_number(index) != -1):
            return None
        site = self._site(node, cuts=owner.value)
        self._watch_measure(site, owner.value, None)
        if site.undone:
            return lambda: self._skipped(node, site, owner.value)
        hook = MethodType(operations.popping, site)
        return lambda: setattr(owner, "value", self._through(owner.value, hook, owner.value, index))

    def _break(self, node: ast.Break) -> "_Rewrite":
        """`for doc in docs:` that gathers them until `if used > most: break`."""
        guard, loop = self._path[-2], self._loop()
        if not isinstance(loop, ast.For) or not isinstance(guard, ast.If) or guard not in loop.body:
            return None
        tests = guard.test.values if isinstance(guard.test, ast.BoolOp) else [guard.test]
        test = next((each for each in tests if is_budget(each, loop)), None)
        additions = [each.lineno for each in ast.walk(loop) if isinstance(each, ast.stmt | ast.expr) and grown_by(each)]
        # A loop that is left in another way would keep its list alive.
        exits = [each for each in ast.walk(loop) if isinstance(each, ast.Return | ast.Raise | ast.Yield)]
        if not test or not additions or exits or node not in guard.body:
            return None
        site = self._site(test, cuts=loop.iter)
        took_last = max(additions) < node.lineno or any(map(grown_by, ast.walk(ast.Module(guard.body, []))))

        def rewrite() -> ast.stmt | None:
            here = _position(node)
            if site.undone:
                self._settle(site, guard, False)
                return None
            loop.iter = self._through(loop.iter, MethodType(operations.looping, site), loop.iter)
            note = self._through(node, MethodType(operations.breaking, site), ast.Constant(took_last, **here))
            return ast.If(ast.Constant(True, **here), [ast.Expr(note, **here), node], [], **here)

        return rewrite

    def _expression_statement(self, node: ast.Expr) -> "_Rewrite":
        call = node.value
        if not isinstance(call, ast.Call) or not isinstance(method := call.func, ast.Attribute):
            return None
        if index := _popped(call):
            return self._popping(node, method, index)
        if method.attr == "sort" and isinstance(method.value, ast.Name) and self._function():
            here = _position(node)
            after = self._through(node, operations.ranking, ast.Name(method.value.id, ast.Load(), **here))
            return lambda: setattr(node, "value", ast.Tuple([node.value, after], ast.Load(), **here))
        if method.attr == "append" and self._has_windows:
            return lambda: setattr(method, "value", self._through(method.value, standins.appending, method.value))
        return None

    def _call(self, node: ast.Call) -> "_Rewrite":
        name, is_method = name_of(node), isinstance(node.func, ast.Attribute)
        if name in ("pop", "popleft") and not isinstance(self._path[-2], ast.Expr):
            return self._used_pop(node)
        if name == "read":
            return self._own_call(node) if reads_once(node, self._path) and not self._is_explained() else None
        if (name not in _CALLS and name not in self._aliases) or self._is_explained():
            return None
        is_plain = not any(isinstance(each, ast.Starred) for each in node.args)
        if name == "get":
            return self._get(node) if is_method and is_plain else None
        if name in _INVOKES:
            return self._invocation(node) if is_method and is_plain else None
        if name in SORTS:
            return lambda: self._through(node, operations.ranking, node)
        if name in ("encode", "decode"):
            return self._tokens(node) if node.args and is_plain and not isinstance(node.args[0], ast.Constant) else None
        if name in SPLITS:
            return self._split(node) if is_plain and all(each.arg for each in node.keywords) else None
        return self._template(node) if name in _FILLS and is_method else self._own_call(node)

    def _used_pop(self, node: Any) -> "_Rewrite":
        """`text.split(marker).pop()`, or `while total > most: total -= count(history.pop(0))`."""
        if not (index := _popped(node)) or self._is_explained():
            return None
        items, loop = node.func.value, self._loop()
        if isinstance(items, ast.Call) and name_of(items) in SPLITS:
            hook = operations.picking
        elif isinstance(loop, ast.While) and is_over_budget(loop, items) and only_shrinks(loop, items):
            hook = operations.popping
        else:
            return None
        note = MethodType(hook, self._site(node, cuts=items))
        return lambda: setattr(node.func, "value", self._through(node.func.value, note, node.func.value, index))

    def _counting(self, node: Any) -> "_Rewrite":
        """A loop or a comprehension that takes only a list's first few items."""
        loop = node if isinstance(node, ast.For) else node.generators[0]
        body = node.body if loop is node else [getattr(node, "elt", None) or node.value]
        if not (found := bound_of(loop, body)) or any(isinstance(each, ast.ClassDef) for each in self._path[-3:]):
            return None
        most, items, count = found
        site = self._site(loop.iter, most.lineno, items)
        parent = next(each for each in ast.walk(node) if most in ast.iter_child_nodes(each))
        places = parent.comparators if isinstance(parent, ast.Compare) else parent.args  # type: ignore[attr-defined]
        at, hook = places.index(most), MethodType(operations.bounding, site)
        more = [ast.Name(each.id, ast.Load(), **_position(most)) for each in (items, count) if each]

        def rewrite() -> None:
            places[at] = self._through(most, hook, places[at], *more)

        return rewrite

    def _own_call(self, node: ast.Call) -> Callable[[], None]:
        """It may be one of Python's own functions that cut, which shows only when it runs."""
        site = self._site(node, node.func.end_lineno, node.args[0] if node.args else None)

        def rewrite() -> None:
            vars(node).update(_position_of_call(node))
            node.func = self._through(node.func, MethodType(standins.calling, site), node.func)

        return rewrite

    def _template(self, node: Any) -> "_Rewrite":
        """`PROMPT.format(notes=notes)` may have a precision, or no place for an argument."""
        template = node.func.value
        may_cut = not isinstance(template, ast.Constant) or "." in str(template.value)
        cutting = self._own_call(node) if may_cut and node.func.attr in ("format", "format_map") else None
        arguments = [each for each in node.keywords if not isinstance(each.value, ast.Constant)]
        has_mapping = len(node.args) == 1 and node.func.attr != "format" and not isinstance(node.args[0], ast.Starred)
        # One of several templates may well leave an argument out.
        if not (arguments or has_mapping) or self._variables().varies(last_assigned(template, self._path)):
            return cutting
        site = self._site(node, node.func.end_lineno)
        from_mapping = functools.partial(operations.filling_from, site)

        def rewrite() -> ast.expr:
            if cutting:
                cutting()
            for each in arguments:
                hook = functools.partial(operations.filling, site, each.arg) if each.arg else from_mapping
                each.value = self._through(each, hook, each.value)
            if has_mapping:
                node.args[0] = self._through(node.args[0], from_mapping, node.args[0])
            return self._through(node, MethodType(operations.filled, site), node)

        return rewrite

    def _invocation(self, node: Any) -> "_Rewrite":
        """`chain.invoke({"notes": notes})` may begin with a template that has no place for an argument."""
        is_spelt_out = node.args and isinstance(node.args[0], ast.Dict) and all(node.args[0].keys)
        if not is_spelt_out or self._variables().varies(last_assigned(node.func.value, self._path)):
            return None
        hook = MethodType(operations.invoking, self._site(node, node.func.end_lineno))
        return lambda: self._shown_call(node, hook)

    def _split(self, node: ast.Call) -> "_Rewrite":
        """Only where one of the pieces may then be taken."""
        holders = ast.Subscript | ast.Assign | ast.AnnAssign | ast.NamedExpr | ast.Return
        if not isinstance(self._path[-2], holders) and name_of(self._path[-2]) != "pop":
            return None
        return lambda: self._through(node, operations.split, self._shown_call(node, operations.splitting))

    def _get(self, node: Any) -> "_Rewrite":
        is_default = isinstance(self._statement(), ast.FunctionDef | ast.AsyncFunctionDef)
        if is_default or node.keywords or len(node.args) not in (1, 2):
            return None
        function, key, default = self._function(), getattr(node.args[0], "value", None), node.args[-1]
        if function and type(key) is str and isinstance(default, ast.List) and keeps_up(function, node.func.value, key):
            # A list that the function gathers is absent only the first time.
            operations.found_keys.add(key)
        site = self._site(node, node.func.end_lineno)
        site.strings = self._variables().strings if type(key) is str and len(node.args) == 2 else ()
        return lambda: self._shown_call(node, MethodType(operations.getting, site))

    def _tokens(self, node: ast.Call) -> "_Rewrite":
        if name_of(node) == "decode":
            return lambda: self._through(node, operations.decoded, node)

        def rewrite() -> ast.expr:
            node.args[0] = self._through(node.args[0], operations.taking, node.args[0])
            return self._through(node, operations.encoded, node)

        return rewrite

    def _interpolation(self, node: ast.BinOp) -> "_Rewrite":
        if not isinstance(node.op, ast.Mod) or self._is_explained():
            return None
        if isinstance(node.left, ast.Constant):
            may_cut = isinstance(node.left.value, str) and bool(_PERCENT_PRECISION.search(node.left.value))
        else:
            may_cut = name_of(node.left).isupper() and not isinstance(node.right, ast.Constant)
        if not may_cut:
            return None
        hook = MethodType(standins.interpolating, self._site(node, cuts=node.right))
        return lambda: self._applied(node, "mod", hook, node.left, node.right)

    def _field(self, node: ast.FormattedValue) -> "_Rewrite":
        """`f"{text:.80}"` or `f"{text:.{size}}"`."""
        parts = getattr(node.format_spec, "values", [])
        spec = "".join(str(part.value) if isinstance(part, ast.Constant) else "0" for part in parts)
        inner = [part.value for part in parts if isinstance(part, ast.FormattedValue)]
        if not (found := standins.PRECISION.search(spec)) or not all(map(_is_simple, inner)):
            return None
        whole = next(each for each in self._path if isinstance(each, ast.JoinedStr))
        line = self._line_with(whole, ".{" if inner else f":{spec}")
        site = self._site(ast.JoinedStr([node], **_position(whole)), line, node.value)
        size = inner[-1] if inner and found[1] == "0" else ast.Constant(int(found[1]), **_position(node))

        def rewrite() -> None:
            if convert := _CONVERSIONS.get(node.conversion):
                # The precision counts what the conversion gives.
                function = self._hook(node, convert, convert.__name__)
                node.value, node.conversion = ast.Call(function, [node.value], [], **_position(node)), -1
            node.value = self._through(node, MethodType(standins.formatting, site), node.value, size)
            node.format_spec = None if site.undone else node.format_spec

        return rewrite

    def _line_with(self, node: Any, *texts: str) -> int:
        """A place inside a string, which has no position of its own. The first text that is on a line decides."""
        numbers = range(node.lineno, node.end_lineno + 1)
        return next((n for text in texts for n in numbers if text in self._lines[n - 1]), node.lineno)

    def _literal(self, node: ast.Constant) -> None:
        parent = self._path[-2]
        # A docstring, the text to look for or replace, and an f-string's doubled braces are no templates.
        if type(node.value) is not str or isinstance(parent, ast.Expr | ast.Compare):
            return
        wording.note_string(node.value)
        self._note_fields(node)
        if "{" not in node.value:
            return
        written = "\n".join(self._lines[node.lineno - 1 : node.end_lineno]) if isinstance(parent, ast.JoinedStr) else ""
        site = f_site = None
        for found in dict.fromkeys(BRACED.findall(node.value)):
            if f"{{{found}}}" in written or (name_of(parent) == "replace" and found == node.value):
                continue
            # An API's route is written so: "/users/{user_id}".
            names = filled_from(found) if f"/{found}" not in node.value else []
            bound = self._variables().bound if names and self._function() else {}
            lacks_f = any(bound.get(name, node.lineno) < node.lineno for name in names)
            if names or empty_fields.PLACEHOLDER.fullmatch(found):
                place = ast.Constant(found, **_position(node))
                # Of strings that are written side by side, another may have its `f` and the same placeholder.
                before, _, after = node.value.partition(found)
                site = site or self._site(place, self._line_with(node, before[-8:] + found, found + after[:8], found))
                # The `f` of a string that runs over several lines belongs on its first.
                is_long = re.search("\"{3}|'{3}", self._lines[node.lineno - 1])
                f_site = f_site or (self._site(place) if is_long else site)
                plain = site if empty_fields.PLACEHOLDER.fullmatch(found) else None
                self._literals.append((found, buffer.Literal(node.value, plain, f_site, lacks_f, names)))

    def _note_fields(self, string: ast.Constant) -> None:
        """Those of the template that this string is a part of."""
        *_, template = string, *takewhile(empty_fields.is_template, reversed(self._path[:-1]))
        if template in self._templates or (template is string and "{" not in str(string.value)) or self._is_logged():
            return
        self._templates.add(template)
        for field in empty_fields.fields_of(template):
            written = f"{{{field.name}}}"
            line = self._line_with(template, field.before[-8:] + written, written, f"{{ {field.name}", field.name)
            self._fields.append((self._site(ast.Name(field.name, ast.Load(), **_position(template)), line), field))

    def _definition(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> "_Rewrite":
        at = ast.Pass(lineno=node.lineno, end_lineno=node.lineno, col_offset=0, end_col_offset=0)
        return lambda: node.decorator_list.append(self._hook(at, operations.defining, "lambda function: function"))

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            package = (getattr(node, "module", None) or alias.name).partition(".")[0]
            if package in _BYTECODE_READERS:
                raise Unwatchable(f"{package} reads its bytecode")
            if alias.name in _CUTTING_CALLS and alias.asname:
                self._aliases.add(alias.asname)


_Rewrite = Callable[[], ast.AST | None] | None
_RULES: dict[type, Callable[[Rewriter, Any], _Rewrite]] = {
    ast.Subscript: Rewriter._subscript,
    ast.Compare: Rewriter._comparison,
    ast.Assign: Rewriter._assignment,
    ast.Delete: Rewriter._deletion,
    ast.Break: Rewriter._break,
    ast.Return: Rewriter._return,
    **dict.fromkeys((ast.For, ast.ListComp, ast.GeneratorExp, ast.DictComp), Rewriter._counting),
    ast.Expr: Rewriter._expression_statement,
    ast.Call: Rewriter._call,
    ast.BinOp: Rewriter._interpolation,
    ast.JoinedStr: Rewriter._f_string,
    ast.FormattedValue: Rewriter._field,
    ast.Constant: Rewriter._literal,
    ast.FunctionDef: Rewriter._definition,
    ast.AsyncFunctionDef: Rewriter._definition,
    ast.Import: Rewriter._import,
    ast.ImportFrom: Rewriter._import,
}
_CALLS = SPLITS | SORTS | _FILLS | _INVOKES | {"get", "encode", "decode"}
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_LEAVES = (ast.Name, ast.Constant, *filter(None, [getattr(ast, "TypeAlias", None)]))
_EXPLAINED = (ast.Call, ast.keyword, ast.Starred, ast.Attribute, ast.Compare, ast.BoolOp, ast.BinOp, ast.UnaryOp)


def _position(node: Any) -> dict[str, Any]:
    return {name: getattr(node, name) for name in ("lineno", "col_offset", "end_lineno", "end_col_offset")}


def _position_of_call(node: ast.Call) -> dict[str, Any]:
    """Python puts a method's call on the line of the method's name."""
    method = node.func
    if not isinstance(method, ast.Attribute) or method.end_lineno == node.lineno:
        return _position(node)
    return _position(node) | {
        "lineno": method.end_lineno,
        "col_offset": (method.end_col_offset or 0) - len(method.attr),
    }


def _peeks(test: ast.expr, items: ast.expr) -> bool:
    """`level <= stack[-1].level` looks at an item, and measures nothing."""
    inside = list(ast.walk(test))
    return any(_is_item_of(each, items) for each in inside) and not any(isinstance(each, ast.Call) for each in inside)


def _is_item_of(node: ast.AST, items: ast.expr) -> bool:
    is_read = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load)
    return is_read and ast.dump(node.value) == ast.dump(items)  # type: ignore[attr-defined]


def _popped(call: ast.Call) -> ast.expr | None:
    """The place that `items.pop(0)`, `items.pop()` or `items.popleft()` takes from."""
    if not isinstance(method := call.func, ast.Attribute) or method.attr not in ("pop", "popleft") or call.args[1:]:
        return None
    index = _number(call.args[0]) if call.args else -(method.attr == "pop")
    return ast.Constant(index, **_position(call)) if index in (0, 1, -1) else None


def _number(node: ast.expr | None) -> int | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return None if (number := _number(node.operand)) is None else -number
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def _has_bounds(part: ast.expr) -> bool:
    return isinstance(part, ast.Slice) and bool(part.lower or part.upper)


def _is_limit(part: ast.Slice) -> bool:
    """`[:n]` or `[-n:]`, as far as the source shows."""
    is_negative = any(isinstance(node, ast.USub) for node in ast.walk(part))
    return part.upper is None if is_negative else not part.lower or _number(part.lower) == 0


def _is_simple(node: Any) -> bool:
    """Whether working it out twice runs none of the program's code."""
    return isinstance(node, ast.Name | ast.Constant) or _number(node) is not None
