"""Aider on three requests: an architect plans, an editor edits, changes are committed, the chat is summarised."""

import contextlib
import json
from pathlib import Path

from kit import absent, code, commit, fresh, phrase, prose, role_in, serve, turn

SIGNS = {
    "summariser": "summarize this partial conversation",
    "committer": "one-line Git commit messages",
    "architect": "expert architect engineer",
    "editor": "",
}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    if role == "editor":
        # The first edit matches no line, so it is asked for again.
        old = f"    return units * {number if number > 1 else 99}"
        new = f"    # {prose(key, 1)}\n    return abs(units) * {number}"
        return (
            role,
            f"{prose([key, 0], 1)}\n\nrates.py\n```python\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```",
        )
    return role, f"fix: Cover {phrase(key)}" if role == "committer" else prose(key, 6, 3)


def main():
    serve(answer)
    absent("mixpanel", "posthog", "pypandoc", "pyperclip", "pydub", "pydub.exceptions", "watchfiles")
    absent("grep_ast", "grep_ast.tsl", "tree_sitter", "configargparse", "shtab", "sounddevice", "soundfile")
    # With a fresh list of models in its cache, the app does not download one.
    known = {"gpt-4o": {"max_input_tokens": 128000, "litellm_provider": "openai", "mode": "chat"}}
    (fresh(".aider/caches") / "model_prices_and_context_window.json").write_text(json.dumps(known))
    files = {"rates.py": code("rates", 4), "totals.py": code("totals", 3), "CONVENTIONS.md": prose("rules", 6)}
    commit(project := fresh("project"), "Begin", files)
    with contextlib.chdir(project):
        work()


def work():
    from aider.coders import Coder
    from aider.history import ChatSummary
    from aider.io import InputOutput
    from aider.models import Model
    from aider.repo import GitRepo

    model, io = Model("gpt-4o", weak_model=False), InputOutput(pretty=False, yes=True, fancy_input=False)
    repository = GitRepo(io, [], str(Path.cwd()), models=[model])
    chat = {"fnames": ["rates.py", "totals.py"], "read_only_fnames": ["CONVENTIONS.md"], "repo": repository}
    quiet = {"map_tokens": 0, "auto_lint": False, "detect_urls": False, "suggest_shell_commands": False}
    coder = Coder.create(model, "architect", io, summarizer=ChatSummary([model], 400), **chat, **quiet)
    for n in range(3):
        coder.run(with_message=prose(["user", n], 3))
        coder.summarize_end()
