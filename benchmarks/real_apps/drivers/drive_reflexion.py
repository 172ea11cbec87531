"""Reflexion on one programming task: a test, two wrong functions that are each reflected on, and a right one."""

import ast

from kit import absent, prose, serve, stub, turn


def answer(request, text):
    instructions = request["messages"][0]["content"]
    if "write unique, diverse" in instructions:
        return "tester", "assert double(4) == 8"
    if "programming assistant" in instructions:
        return "reflector", prose(turn("reflector"), 5)
    role, number = key = turn("coder")
    return role, f'```python\ndef double(n):\n    """{prose(key, 5)}"""\n    return n * {5 - number}\n```'


def main():
    absent("jsonlines")
    stub("astunparse", unparse=ast.unparse)
    address = f"{serve(answer).url}/v1"
    import openai
    from reflexion import run_reflexion

    openai.api_base = address
    signature = f'def double(n):\n    """{prose("request", 5)}"""\n'
    task = {"prompt": signature, "entry_point": "double", "test": "def check(f): assert f(3) == 6"}
    run_reflexion([task], "gpt-4", "py", 3, 1, "log.jsonl", False)
