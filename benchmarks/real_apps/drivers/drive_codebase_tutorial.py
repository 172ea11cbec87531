"""PocketFlow's codebase tutorial on a folder of four files, through its plain `requests` client."""

import os
import sys
from pathlib import Path

import yaml
from kit import absent, phrase, prose, report, role_in, serve, stub, turn

SIGNS = {
    "chapter writer": "Write a very beginner-friendly",
    "orderer": "what is the best order",
    "relater": "Based on the following abstractions",
    "identifier": "Analyze the codebase context",
}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    if role == "chapter writer":
        return role, f"# Chapter {number}: {report(key, 2).removeprefix('# ')}"
    if role == "identifier":
        reply = [
            {"name": phrase([key, n]), "description": prose([key, n], 4), "file_indices": [n, n + 1]} for n in range(3)
        ]
    elif role == "relater":
        links = [{"from_abstraction": n, "to_abstraction": (n + 1) % 3, "label": phrase([key, n])} for n in range(3)]
        reply = {"summary": prose(key, 5), "relationships": links}
    else:
        reply = [1, 0, 2]
    return role, f"```yaml\n{yaml.safe_dump(reply, sort_keys=False, width=1000)}```"


def main():
    (project := Path("ledger")).mkdir(exist_ok=True)
    for name in ("accounts", "billing", "exports", "rates"):
        (project / f"{name}.py").write_text(
            f'"""{prose(name, 8)}"""\n\n\ndef load_{name}(path):\n    return open(path)\n'
        )
    os.environ.update(LLM_PROVIDER="LOCAL", LOCAL_MODEL="gpt-4o", LOCAL_BASE_URL=serve(answer).url)
    absent("git")
    stub("google", genai=None)
    from flow import create_tutorial_flow

    shared = {"local_dir": str(project), "include_patterns": {"*.py"}, "exclude_patterns": set(), "use_cache": False}
    create_tutorial_flow().run(shared | {"max_file_size": sys.maxsize})
