"""Trae Agent on a small project: it lists and views files, thinks, edits one, runs it, and says that it is done."""

import asyncio
import json
import typing
from pathlib import Path

from kit import absent, code, fresh, prose, serve, turn
from scripted import call

PROJECT = Path("project").resolve()


def answer(request, text):
    role, number = key = turn("agent")

    def edit(command, name, **more):
        return call("str_replace_based_edit_tool", command=command, path=str(PROJECT / name), **more)

    thinking = {"thought": prose(key, 4), "thought_number": 1, "total_thoughts": 1, "next_thought_needed": False}
    steps = [
        call("bash", command=f"cat {PROJECT}/NOTES.md"),
        [edit("view", "rates.py"), edit("view", "totals.py")],
        call("sequentialthinking", **thinking),
        edit("str_replace", "rates.py", old_str="units * 3", new_str=f"units * 30  # {prose([key, 'why'], 1)}"),
        call("bash", command=f"grep -n '#' {PROJECT}/checks.py"),
    ]
    return role, steps[number - 1] if number <= len(steps) else call("task_done")


def main():
    import typing_extensions

    server = serve(answer)
    # The app is for Python 3.12.
    typing.override = typing_extensions.override
    absent("docker", "docker.errors", "pexpect", "tree_sitter", "tree_sitter_languages")
    absent("jsonpath_ng", "jsonpath_ng.exceptions", "trae_agent.utils.cli.rich_console")
    from trae_agent.agent import Agent
    from trae_agent.utils.config import Config

    fresh(PROJECT)
    (PROJECT / "NOTES.md").write_text(prose("notes", 10))
    for name in ("rates", "totals", "checks"):
        (PROJECT / f"{name}.py").write_text(code(name, 6))
    tools = ["bash", "str_replace_based_edit_tool", "sequentialthinking", "task_done"]
    sampling = {"max_tokens": 4096, "temperature": 0.5, "top_p": 1, "top_k": 0, "max_retries": 0}
    settings = {
        "agents": {"trae_agent": {"enable_lakeview": False, "model": "main", "max_steps": 10, "tools": tools}},
        "model_providers": {"local": {"api_key": "scripted", "provider": "openai", "base_url": f"{server.url}/v1"}},
        "models": {"main": {"model_provider": "local", "model": "gpt-4o", "parallel_tool_calls": True, **sampling}},
    }
    agent, issue = Agent("trae_agent", Config.create(config_string=json.dumps(settings))), prose("request", 6)
    # The pipes of the agent's shell outlive their loop, and would print a traceback as they are freed.
    asyncio.base_subprocess.BaseSubprocessTransport.__del__ = lambda transport: None
    done = asyncio.run(agent.run(issue, {"project_path": str(PROJECT), "issue": issue}))
    if not done.success:
        raise RuntimeError(done.steps[-1].error)
