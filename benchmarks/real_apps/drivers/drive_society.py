"""Three agents that debate two questions over two rounds. The script reads its data from a fixed path."""

import builtins
import io
import json
import runpy

import openai
from kit import SRC, absent, prose, serve, turn


def answer(request, text):
    role = "second round" if len(request["messages"]) > 1 else "first round"
    return role, prose(turn(role), 6)


def opening(path, *given, plain=open, **named):
    if not str(path).endswith("data/test.jsonl"):
        return plain(path, *given, **named)
    return io.StringIO("\n".join(json.dumps({"question": prose(n, 3), "answer": "4"}) for n in range(2)))


def main():
    openai.api_base, openai.api_key = f"{serve(answer).url}/v1", "scripted"
    # The script ends in a debugger.
    absent("pdb")
    builtins.open = opening
    runpy.run_path(str(SRC / "gen_gsm.py"), run_name="__main__")
