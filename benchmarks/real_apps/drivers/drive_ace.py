"""ACE trains on three questions: a generator answers, a reflector finds fault, and a curator adds to their playbook."""

import json
import re
from types import SimpleNamespace

from kit import fresh, prose, redirect, role_in, serve, turn

SIGNS = {"curator": "master curator", "reflector": "expert analyst and educator", "generator": ""}
REFLECTION = ("reasoning", "error_identification", "root_cause_analysis", "correct_approach", "key_insight")


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    bullets = re.findall(r"\[([a-z]{3,}-\d{5})\] helpful", text)[:2]
    if role == "curator":
        added = [{"type": "ADD", "section": "others", "content": prose([key, n], 1)} for n in range(2)]
        fields = {"reasoning": prose(key, 2), "operations": added}
    elif role == "reflector":
        fields = {name: prose([key, name], 1) for name in REFLECTION}
        fields["bullet_tags"] = [{"id": each, "tag": "helpful"} for each in bullets]
    else:
        fields = {"reasoning": prose(key, 4), "bullet_ids": bullets, "final_answer": "41" if number % 3 == 1 else "42"}
    return role, json.dumps(fields, indent=2)


def main():
    import openai

    redirect(openai.OpenAI, f"{serve(answer).url}/v1")
    from ace import ACE

    tasks = [{"question": prose(["user", n], 2), "context": prose(["file", n], 5), "target": "42"} for n in range(3)]
    grader = SimpleNamespace(answer_is_correct=str.__eq__, evaluate_accuracy=lambda *_: 1.0)
    config = {"json_mode": True, "save_dir": str(fresh("results"))}
    ACE("openai", *["gpt-4o"] * 3).run("offline", tasks, [], None, grader, config)
