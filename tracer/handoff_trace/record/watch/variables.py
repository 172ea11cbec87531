"""What a function's source says of its values: which were sorted or split, and which only go to a log."""

import ast
import math
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

SPLITS = frozenset({"split", "rsplit", "splitlines", "partition", "rpartition"})
SORTS = frozenset({"sorted", "nlargest", "nsmallest", "most_common"})
ORDERINGS = (ast.Gt, ast.GtE, ast.Lt, ast.LtE)
_RANKS = re.compile(r"^(sorted|nlargest|nsmallest|most_common|argsort|sort_values|topk|order_by)$|(^|_)(re)?rank")
# They give a query's rows in its order.
_QUERIES = frozenset({"execute", "fetchall", "fetch", "all", "scalars"})
# Calls that only dress their arguments up.
_FORMATS = frozenset({"format", "join", "repr", "str", "len", "dumps", "strip", "rstrip", "replace"})
_LOGS = re.compile(r"_*(p?print|echo|log|debug|info|warn|warning|error|exception|critical)(_\w+)?$")


def name_of(node: ast.AST) -> str:
    """The last name in `name`, `owner.name`, or a call of either."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def is_log(node: ast.AST) -> bool | None:
    """Whether what is inside this node goes to a log. None: that depends on what is around it."""
    if not isinstance(node, ast.Call) or name_of(node) in _FORMATS:
        return None
    return _LOGS.match(name_of(node)) is not None


class Variables:
    """The names of one function, class or module. It is worked out only where a watched operation asks."""

    def __init__(self, scope: ast.AST) -> None:
        self._assigned: dict[str, list[ast.expr]] = {}
        self._sorted: set[str] = set()
        self._templates: list[ast.JoinedStr] = []
        # The names that are read other than for a log.
        self.used: set[str] = set()
        self._scope = scope
        # Those that a loop runs over.
        self.looped = {
            name_of(each) for node in ast.walk(scope) if hasattr(node, "iter") for each in ast.walk(node.iter)
        } - {""}
        # Its variables, each with the first line that gives it a value.
        self.bound: dict[str, int] = {}
        # By variable: the first line that reads it, and each line that adds to it with `+=`.
        self._first_read: dict[str, int] = {}
        self._added_at: dict[str, list[int]] = {}
        for node, logged in _nodes(scope):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
                self.used.update(() if logged else (node.id,))
                self._first_read[node.id] = min(node.lineno, self._first_read.get(node.id, node.lineno))
            elif isinstance(node, ast.Global | ast.Nonlocal):
                self._first_read |= dict.fromkeys(node.names, 0)
            elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                self._added_at.setdefault(node.target.id, []).append(node.lineno)
            elif isinstance(node, ast.JoinedStr) and not logged and is_wordy(node):
                self._templates.append(node)
            elif isinstance(node, ast.Name | ast.arg):
                name = node.id if isinstance(node, ast.Name) else node.arg
                self.bound[name] = min(node.lineno, self.bound.get(name, node.lineno))
            elif isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
                # Its variables have their values before its first line, though they are named last.
                for name in _stored(loop.target for loop in node.generators):
                    self.bound[name] = min(node.lineno - 1, self.bound.get(name, node.lineno))
            elif isinstance(node, ast.Assign):
                for target in node.targets:
                    self._assigned.setdefault(name_of(target), []).append(node.value)
            elif isinstance(node, ast.AnnAssign | ast.NamedExpr) and node.value:
                self._assigned.setdefault(name_of(node.target), []).append(node.value)
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "sort":
                self._sorted.add(name_of(node.func.value))
            elif isinstance(node, ast.Call) and name_of(node) == "shuffle":
                self._sorted.update(map(name_of, node.args[:1]))
        self._assigned.pop("", None)
        self._sorted.discard("")

    @cached_property
    def strings(self) -> set[object]:
        """Its plain strings but the keys of the dicts that it makes, and so the keys that it may read."""
        nodes = list(ast.walk(self._scope))
        written = {key for node in nodes if isinstance(node, ast.Dict) for key in node.keys}
        return {node.value for node in nodes if isinstance(node, ast.Constant) and node not in written}

    def is_ranked(self, node: ast.expr, depth: int = 4) -> bool:
        """Whether the list was sorted or shuffled: `[doc for score, doc in sorted(scored)]` was."""
        if isinstance(node, ast.Name | ast.Attribute):
            values = self._assigned.get(name_of(node), []) if depth else []
            # `hits = sorted(hits[:4])` cuts before it ranks.
            values = [value for value in values if all(each is not node for each in ast.walk(value))]
            return name_of(node) in self._sorted or any(self.is_ranked(value, depth - 1) for value in values)
        if isinstance(node, ast.ListComp | ast.GeneratorExp):
            return self.is_ranked(node.generators[0].iter, depth)
        if isinstance(node, ast.Subscript | ast.Await):
            return self.is_ranked(node.value, depth)
        if isinstance(node, ast.Call):
            passed_on = node.args if name_of(node) in ("list", "tuple", "reversed", "enumerate", "zip") else []
            if name_of(node) in _QUERIES and isinstance(node.func, ast.Attribute):
                passed_on = [node.func.value, *node.args[:1]]
            return bool(_RANKS.search(name_of(node))) or any(self.is_ranked(each, depth) for each in passed_on)
        return isinstance(node, ast.Constant | ast.JoinedStr) and "ORDER BY" in ast.unparse(node).upper()

    def unread_at(self, template: ast.JoinedStr, whole_path: list[Any], function: Any) -> dict[str, bool]:
        """The variables that are sure to have a value at the f-string, and that nothing reads. `whole_path` leads from
        the module down to it. Each has True if the author chose to have it, where a loop or a caller may force one."""
        path = whole_path[whole_path.index(function) :]
        is_inside = path[1] in function.body and not any(isinstance(n, ast.Lambda | ast.ClassDef) for n in path)
        if template not in self._templates or not is_inside:
            return {}
        names = _set_along(path)
        parameters = [each.arg for each in (*function.args.args, *function.args.kwonlyargs)]
        if unread := [name for name in parameters if self._is_unread(name) and name not in ("self", "cls")]:
            names |= dict.fromkeys(unread, _is_only_called(function, whole_path))
        return {name: is_chosen for name, is_chosen in names.items() if self._is_unread(name)}

    def _is_unread(self, name: str, until: float = math.inf) -> bool:
        """Whether no line up to that one reads it."""
        lines = (self._first_read.get(each) for each in (name, "locals", "vars", "eval", "exec"))
        return not name.startswith("_") and all(line is None or line > until for line in lines)

    def passes_on(self, target: ast.expr) -> bool:
        """Whether more is done with each of the target's variables than to count or log it."""
        nodes = list(ast.walk(self._scope))
        counted = {
            each for node in nodes if isinstance(node, ast.Call) and name_of(node) == "len" for each in node.args
        }
        read = {name_of(n) for n in nodes if isinstance(getattr(n, "ctx", None), ast.Load) and n not in counted}
        return (read & self.used).issuperset(_stored([target]))

    def is_added_to(self, name: str) -> bool:
        return name in self._added_at

    def overwrites(self, name: str, path: list[Any], *, is_set: bool) -> bool:
        """Whether the assignment at the end of this path from a function or module stands where `+=` would.

        The variable is set before, and nothing can have read it since. A branch may be meant to replace it, so an
        assignment in one counts only inside a loop that also adds to it.
        """
        node, setters = path[-1], [at for at in range(2, len(path) + 1) if is_set or _set_along(path[:at]).get(name)]
        if not setters or any(isinstance(each, ast.ClassDef) for each in path):
            return False
        around, added = path[setters[0] - 1 : -1], self._added_at.get(name, [])
        loop = next((each for each in around if isinstance(each, ast.For | ast.AsyncFor | ast.While)), None)
        if loop is None:
            return not around and any(line < node.lineno for line in added) and self._is_unread(name, node.end_lineno)
        end = loop.end_lineno or loop.lineno
        is_left = any(isinstance(each, ast.Break | ast.Continue) for each in ast.walk(loop))
        every_time = not is_left and all(isinstance(each, type(loop)) for each in around[around.index(loop) :])
        return (every_time or any(loop.lineno < line <= end for line in added)) and self._is_unread(name, end)

    def varies(self, template: ast.expr, depth: int = 4) -> bool:
        """Whether it may be another template each time, as a parameter or `PROMPTS[kind]` may."""
        if isinstance(template, ast.Name) and template.id in self.bound:
            values = self._assigned.get(template.id, [])
            return (
                len(values) != 1 or mentions(values[0], template) or (depth > 0 and self.varies(values[0], depth - 1))
            )
        if isinstance(template, ast.Subscript):
            return not isinstance(template.slice, ast.Constant)
        if isinstance(template, ast.BinOp) and isinstance(template.op, ast.BitOr):
            return self.varies(template.left, depth)
        if isinstance(template, ast.Call):
            return any(self.varies(each, depth) for each in template.args)
        return isinstance(template, ast.IfExp | ast.BoolOp)

    def comes_from(self, node: ast.expr, calls: frozenset[str]) -> bool:
        """Whether it is a call of one of those names, or a variable that is given such a call's result."""
        values = self._assigned.get(name_of(node), []) if isinstance(node, ast.Name | ast.Attribute) else [node]
        return any(isinstance(value, ast.Call) and name_of(value) in calls for value in values)


def filled_from(placeholder: str) -> list[str]:
    """The variables from which an f-string would fill it, as `turn` does `{turn.text[:80]}`."""
    try:
        field: Any = ast.parse(f"f'''{placeholder}'''", mode="eval").body.values[0]  # type: ignore[attr-defined]
    except (SyntaxError, ValueError):
        return []
    # `{"name": value}` and `{name: string}` are examples for the model.
    if not isinstance(field, ast.FormattedValue) or (field.format_spec and ": " in placeholder):
        return []
    return [node.id for node in ast.walk(field.value) if isinstance(node, ast.Name)]


def last_assigned(name: ast.expr, path: list[ast.AST]) -> ast.expr:
    """What a variable was given by a plain statement earlier in the same block, or else the variable."""
    outer, inner = next(pair for pair in reversed([*pairwise(path)]) if isinstance(pair[1], ast.stmt))
    setters = [each for each in _before(outer, inner) if name_of(name) in _stored([each])]
    match name, setters[-1:]:
        case ast.Name(), [ast.Assign([ast.Name()], value)] if not mentions(value, name):
            return value
    return name


def keeps_up(function: ast.AST, mapping: ast.expr, key: str) -> bool:
    """Whether it stores that key in the mapping, or adds to it as in `{"notes": notes + [new]}`."""
    for node in ast.walk(function):
        match node:
            case ast.Subscript(value, ast.Constant(name), ast.Store()) if name == key and mentions(value, mapping):
                return True
            case ast.Dict(keys, values):
                grown = (name for name, value in zip(keys, values, strict=True) if isinstance(value, ast.BinOp))
                if any(getattr(name, "value", None) == key for name in grown):
                    return True
    return False


def replacing_loop(path: list[Any]) -> ast.For | None:
    """The loop in each round of which the assignment at the end of this path replaces a value that nothing has read."""
    node = path[-1]
    loop = next((each for each in reversed(path[:-1]) if not isinstance(each, ast.With | ast.AsyncWith)), None)
    if not isinstance(loop, ast.For) or loop.orelse:
        return None
    match node.targets[0]:
        case ast.Name() as holder:
            own = holder
        case ast.Subscript(ast.Name() | ast.Attribute() as own, ast.Constant()):
            holder = own
        case ast.Attribute(ast.Name() as holder) as own:
            pass
        case _:
            return None
    may_ask = any(isinstance(each, ast.Call | ast.Await | ast.List) for each in ast.walk(node.value))
    if not may_ask or mentions(node.value, own):
        return None
    others = {*ast.walk(loop)} - {*ast.walk(node)}
    if isinstance(node.value, ast.List) and not node.value.elts:
        # To fill a list that was begun afresh is not to read it.
        others -= set(map(grown_by, others))
    is_left = any(isinstance(each, ast.Break | ast.Continue) for each in others)
    is_read = any(name_of(each) in (name_of(holder), "locals") for each in others)
    return None if is_left or is_read else loop


def returns_too_soon(loop: ast.AST, statement: ast.Return) -> bool:
    """Whether a loop that gathers something returns it at the end of its first round."""
    if not isinstance(loop, ast.For) or loop.orelse or loop.body[-1] is not statement or not statement.value:
        return False
    inside = list(ast.walk(loop))
    is_gathered = any(mentions(statement.value, grown) for grown in map(grown_by, inside) if grown)
    return is_gathered and not any(isinstance(each, ast.Break | ast.Continue) for each in inside)


def reads_once(call: ast.Call, path: list[ast.AST]) -> bool:
    """Whether `file.read(4000)` is all that is done with a file, as against one block of several."""
    if not isinstance(call.func, ast.Attribute) or len(call.args) != 1:
        return False
    file = call.func.value
    for outer in reversed(path):
        if isinstance(outer, ast.With) and any(mentions(item, file) for item in outer.items):
            return sum(name_of(node) == name_of(file) for line in outer.body for node in ast.walk(line)) == 1
        if isinstance(outer, ast.For | ast.While | ast.Lambda) or hasattr(outer, "generators"):
            break
    return isinstance(file, ast.Call) and name_of(file) == "open"


def is_built(value: ast.expr) -> bool:
    """Whether it puts a text together, as an f-string and `line + "\\n"` do."""
    if isinstance(value, ast.BinOp):
        sides = (value.left, value.right)
        return any(is_built(each) or isinstance(getattr(each, "value", None), str) for each in sides)
    return isinstance(value, ast.JoinedStr) or (isinstance(value, ast.Call) and name_of(value) == "format")


def is_wordy(template: ast.JoinedStr) -> bool:
    """Whether an f-string has enough words of its own for a prompt."""
    return sum(len(str(each.value).split()) for each in template.values if isinstance(each, ast.Constant)) > 3


def _set_along(path: list[Any]) -> dict[str, bool]:
    """The variables that are sure to be set on the way down a path: True by an assignment, and False by a loop."""
    names: dict[str, bool] = {}
    for outer, inner in pairwise(path):
        earlier = (each for each in _before(outer, inner) if isinstance(each, ast.Assign))
        names |= dict.fromkeys(_stored(target for each in earlier for target in each.targets), True)
        loops = outer.generators if getattr(outer, "elt", None) is inner else []
        loops = [outer] if isinstance(outer, ast.For) and inner in outer.body else loops
        names |= dict.fromkeys(_stored(loop.target for loop in loops), False)
    return names


def _before(outer: ast.AST, inner: ast.AST) -> list[Any]:
    """What comes before a node in its block."""
    block = next((each for _, each in ast.iter_fields(outer) if type(each) is list and inner in each), [inner])
    return block[: block.index(inner)]


def _stored(targets: Iterable[ast.AST]) -> list[str]:
    names = (node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _is_only_called(function: Any, path: list[Any]) -> bool:
    """A function that is handed to other code, or only to a decorator, has the parameters that its callers expect. So
    has a method, unless it is a helper: one that its class calls, and that no other class here can have given it."""
    owner, nodes = path[path.index(function) - 1], list(ast.walk(path[0]))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    uses = [node for node in nodes if isinstance(node, ast.Name | ast.Attribute) and name_of(node) == function.name]
    if isinstance(owner, ast.ClassDef):
        namesakes = [node for node in nodes if isinstance(node, type(function)) and node.name == function.name]
        if owner.bases or len(namesakes) > 1 or not any(name_of(getattr(use, "value", use)) == "self" for use in uses):
            return False
    return bool(uses or not function.decorator_list) and all(id(use) in called for use in uses)


def is_budget(test: ast.expr, loop: ast.For) -> bool:
    """Whether a comparison measures how much a loop has taken so far: `used + len(doc) > most`, or `index == 3`."""
    if not isinstance(test, ast.Compare) or isinstance(test.ops[0], ast.In | ast.NotIn | ast.Is | ast.IsNot):
        return False
    counters = {name_of(node.target) for node in ast.walk(loop) if isinstance(node, ast.AugAssign)}
    if name_of(loop.iter) == "enumerate" and isinstance(loop.target, ast.Tuple):
        counters.add(name_of(loop.target.elts[0]))
    grown = {name_of(each) for each in map(grown_by, ast.walk(loop)) if each}
    lengths = [node.args for node in ast.walk(test) if isinstance(node, ast.Call)]
    measured = {name_of(node) for args in lengths for each in args for node in ast.walk(each)}
    return bool((counters & {name_of(node) for node in ast.walk(test)} | grown & measured) - {""})


def is_searched_for(part: ast.expr, path: list[Any]) -> bool:
    """Whether a slice begins where a loop found something, as in `if "def " in line: return lines[at:]`."""
    guard = next((each for each in reversed(path) if isinstance(each, ast.If | ast.For)), None)
    if not (isinstance(part, ast.Slice) and isinstance(part.lower, ast.Name) and isinstance(guard, ast.If)):
        return False
    is_index = part.lower.id in _stored(each.target for each in path if isinstance(each, ast.For))
    return is_index and not any(isinstance(node, ORDERINGS) for node in ast.walk(guard.test))


def only_shrinks(loop: ast.AST, cut: ast.expr) -> bool:
    """Whether a loop adds nothing to this list or text, as an agent's loop does to its history."""
    name = name_of(cut)
    if any(name_of(grown) == name for grown in map(grown_by, ast.walk(loop)) if grown):
        return False
    values = [n.value for n in ast.walk(loop) if isinstance(n, ast.Assign) and name_of(n.targets[0]) == name]
    return all(_is_part_of(value, cut) for value in values)


def _is_part_of(value: ast.expr, whole: ast.expr) -> bool:
    """`text[:-20] + "..."` and `[history[0], *history[2:]]` are, and `history[-9:] + [reply]` is not."""
    if isinstance(value, ast.BinOp | ast.List | ast.Starred):
        parts = [each for each in ast.iter_child_nodes(value) if isinstance(each, ast.expr)]
        is_mark = isinstance(value, ast.BinOp)
        return all((is_mark and isinstance(each, ast.Constant)) or _is_part_of(each, whole) for each in parts)
    return mentions(value, whole)


def measures(test: ast.expr, loop: ast.While, cut: ast.expr) -> bool:
    """Whether a test in a loop asks if this list or text is short enough: of it, or of a count that is made from it."""
    assignments: list[Any] = [each for each in ast.walk(loop) if isinstance(each, ast.Assign | ast.AugAssign)]
    counts = [cut]
    for each in assignments:
        if any(mentions(each.value, count) for count in counts):
            counts += getattr(each, "targets", None) or [each.target]
    asking = [each for each in ast.walk(test) if isinstance(each, ast.Compare | ast.Call)]
    return any(mentions(each, count) for each in asking for count in counts)


def is_over_budget(loop: ast.While, cut: ast.expr) -> bool:
    """Whether a loop runs while this list or text is too long. `while len(queue) > 0:` uses one up instead."""
    tests = [n for n in ast.walk(loop.test) if isinstance(n, ast.Compare) and isinstance(n.ops[0], ast.Gt | ast.GtE)]
    return any(getattr(n.comparators[0], "value", None) not in (0, 1) and measures(n, loop, cut) for n in tests)


def bound_of(loop: Any, body: list[Any]) -> tuple[ast.expr, ast.Name, ast.Name | None] | None:
    """For a loop or comprehension that takes a list's first few items by counting: the number, the list, and the count.

    That is `zip(range(3), items)`, `items[n]` for `n` in `range(min(3, len(items)))`, or `enumerate(items)` under
    `if n < 3`. `body` is what it does with each.
    """
    tests = getattr(loop, "ifs", None) or [each.test for each in body if isinstance(each, ast.If) and not each.orelse]
    match loop.iter, loop.target, tests if len(body) == 1 else None:
        case ast.Call(ast.Name("zip"), [ast.Call(ast.Name("range"), [most]), ast.Name() as items]), _, _:
            return most, items, None
        case ast.Call(ast.Name("range"), [ast.Call(ast.Name("min"), [one, other])]), ast.Name(index), _:
            most, length = (other, one) if name_of(one) == "len" else (one, other)
            taken = [n.value for each in body for n in ast.walk(each) if _is_item(n, index)]  # type: ignore[attr-defined]
            match length:
                case ast.Call(ast.Name("len"), [ast.Name() as items]) if items.id in map(name_of, taken):
                    return (most, items, None) if name_of(most) != "len" else None
        case (
            ast.Call(ast.Name("enumerate"), [ast.Name() as items], []),
            ast.Tuple([ast.Name(index), _]),
            [ast.Compare(ast.Name() as count, [ast.Lt()], [most])],
        ) if count.id == index:
            return most, items, count
    return None


def _is_item(node: ast.AST, index: str) -> bool:
    return isinstance(node, ast.Subscript) and name_of(node.slice) == index


def mentions(node: ast.AST, variable: ast.expr) -> bool:
    return bool(name := name_of(variable)) and any(name_of(each) == name for each in ast.walk(node))


def grown_by(node: ast.AST) -> ast.expr | None:
    """What `parts.append(...)` or `text += ...` adds to."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return node.func.value if node.func.attr in ("append", "appendleft", "insert", "extend") else None
    return node.target if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add) else None


def _nodes(scope: ast.AST) -> Iterator[tuple[ast.AST, bool]]:
    """Each node inside it, and whether it goes to a log."""
    waiting = [(scope, False)]
    while waiting:
        node, logged = waiting.pop()
        yield node, logged
        logged = logged if (own := is_log(node)) is None else own
        waiting += [(child, logged) for child in ast.iter_child_nodes(node)]
