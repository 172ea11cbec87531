"""What users can write programs against, as sets of lines. `python -m tests.released.surface` prints today's."""

import importlib
import inspect
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PACKAGES = ("handoff_trace", "handoff_trace.contracts", "handoff_runners", "handoff_tasks")
EXAMPLE = Path(__file__).parents[2] / "examples" / "langgraph_release.py"


def flags():
    from handoff_tui.main import COMMANDS, cli

    for name in COMMANDS:
        yield f"command {name}"
        for parameter in cli.get_command(None, name).params:
            for flag in (*parameter.opts, *parameter.secondary_opts):
                if flag.startswith("-"):
                    yield f"flag {name} {flag}"


def _parameters(name, function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return
    for position, parameter in enumerate(parameters):
        place = "" if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD) else f" at {position}"
        need = "required" if parameter.default is parameter.empty else "optional"
        yield f"argument {name}({parameter.name}){place} {need}"


def names():
    for package in map(importlib.import_module, PACKAGES):
        for short in package.__all__:
            name, value = f"{package.__name__}.{short}", getattr(package, short)
            yield f"name {name}"
            if callable(value):
                yield from _parameters(name, value)
            for member, held in inspect.getmembers(value) if inspect.isclass(value) else ():
                if not member.startswith("_") and not hasattr(Exception, member):
                    yield f"name {name}.{member}"
                    if inspect.isfunction(held):
                        yield from _parameters(f"{name}.{member}", held)


def _paths(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _paths(item, f"{path}.{key}")


def fields():
    with tempfile.TemporaryDirectory() as store:

        def call(*args):
            environment = os.environ | {"HANDOFF_TRACE_STORE": store}
            command = [sys.executable, "-m", "handoff_tui", *args]
            return subprocess.run(command, env=environment, cwd=EXAMPLE.parent, capture_output=True, text=True).stdout

        call("demo")
        for command in (["summary"], ["check"], ["ls"], ["ablate", "--arm", "whole"], ["sql", "select 1 as n"]):
            yield from _paths(json.loads(call(*command, "--json")), f"json {command[0]} ")
        yield from _paths(
            json.loads(call("audit", f"{EXAMPLE.stem}:buggy", "--python", sys.executable, "--json")), "json audit "
        )
        query = "select column_name, data_type from information_schema.columns where table_name = 'spans'"
        for row in json.loads(call("sql", query, "--json"))["rows"]:
            yield f"column spans.{row['column_name']} {row['data_type']}"


def surface():
    return {*flags(), *names(), *fields()}


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
