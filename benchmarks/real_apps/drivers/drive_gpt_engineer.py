"""gpt-engineer's `tdd+` steps: specification, tests, code, fixes and an entry point, which is not run."""

import io
import os
import sys
import tempfile
from pathlib import Path

import openai
import scripted
from kit import prose, report, serve, turn

ROLES = ("specifier", "test writer", "coder", "fixer", "entry point")


def source_file(key, name):
    return f'{name}.py\n```python\n"""{prose([key, name], 5)}"""\n\n\ndef {name}(order):\n    return order\n```'


def answer(request, text):
    _, number = key = turn("model")
    role = ROLES[number - 1]
    if role == "specifier":
        return role, report(key, 3)
    if role == "entry point":
        return role, "```sh\npython billing.py\n```"
    names = ("test_billing", "test_rates") if role == "test writer" else ("billing", "rates")
    return role, "\n\n".join([prose(key, 3), *(source_file(key, name) for name in names)])


def without_usage(*reply, plain=scripted.ROUTES["/chat/completions"]):
    """The app does not ask for a closing chunk of usage, and fails on one."""
    return "\n\n".join(event for event in plain(*reply).split("\n\n") if '"choices": []' not in event)


def main():
    scripted.ROUTES["/chat/completions"] = without_usage
    os.environ["COLLECT_LEARNINGS_OPT_OUT"] = "true"
    server = serve(answer, pages=lambda _: {"id": "gpt-4", "object": "model"})
    openai.api_base, openai.api_key = f"{server.url}/v1", "scripted"
    project = Path(tempfile.mkdtemp(dir="."))
    (project / "prompt").write_text(f"Write a billing tool. Background:\n\n{prose('request', 6)}")
    # Do not run the code; it ran; it was perfect; do not store the prompts.
    sys.stdin = io.StringIO("no\ny\ny\nn\n")
    from gpt_engineer import main as app
    from gpt_engineer.steps import Config

    app.main(str(project), "gpt-4", 0.1, Config.TDD_PLUS, verbose=False)
