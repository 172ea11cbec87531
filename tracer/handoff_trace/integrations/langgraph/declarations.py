"""Where a schema and each of its keys are written in the user's source."""

import ast
import functools
import sys

from handoff_trace.integrations.langchain.functions import is_library, package_of
from handoff_trace.record.sources import parse_file


def declared_at(schema: type, key: str | None = None) -> str | None:
    """The "file:line" of the key's annotation, or of the class; None for a library's, or an unreadable file."""
    # A TypedDict forgets its bases in `__mro__`.
    owners = [*getattr(schema, "__mro__", ()), *getattr(schema, "__orig_bases__", ())]
    for owner in owners if key else owners[:1]:
        file = getattr(sys.modules.get(getattr(owner, "__module__", "")), "__file__", None)
        lines = _classes(file).get(getattr(owner, "__qualname__", "")) if file and _is_schema(owner) else None
        if lines and key in lines:
            return f"{file}:{lines[key]}"
    return declared_at(schema) if key else None


def _is_schema(owner: object) -> bool:
    return isinstance(owner, type) and not is_library(owner) and package_of(owner) != "pydantic"


@functools.lru_cache(maxsize=128)
def _classes(file: str) -> dict[str, dict[str | None, int]]:
    """For each class by qualified name, the line of each annotated field, and its own under None."""
    classes: dict[str, dict[str | None, int]] = {}
    pending: list[tuple[ast.AST, str]] = [(parse_file(file), "")]
    for parent, prefix in pending:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.ClassDef):
                fields = [line for line in node.body if isinstance(line, ast.AnnAssign)]
                lines: dict[str | None, int] = {ast.unparse(field.target): field.lineno for field in fields}
                classes[prefix + node.name] = {None: node.lineno, **lines}
                pending.append((node, f"{prefix}{node.name}."))
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                pending.append((node, f"{prefix}{node.name}.<locals>."))
            elif isinstance(node, ast.stmt):
                pending.append((node, prefix))
    return classes
