"""Multi-Agents-Debate: three rounds in which the moderator prefers neither side, and then the judge."""

import json

import openai
from kit import SRC, phrase, prose, serve, turn

ROLES = [*["affirmative", "negative", "moderator"] * 3, "judge", "judge"]


def answer(request, text):
    _, number = key = turn("model")
    role = ROLES[number - 1]
    if role == "moderator":
        verdict = {"Whether there is a preference": "No", "Supported Side": "", "Reason": prose(key, 2)}
        return role, json.dumps(verdict | {"debate_answer": ""})
    if number == len(ROLES):
        return role, json.dumps({"Reason": prose(key, 3), "debate_answer": phrase(key)})
    return role, prose(key, 7)


def main():
    openai.api_base = f"{serve(answer).url}/v1"
    from interactive import Debate

    config = json.loads((SRC / "code/utils/config4all.json").read_text())
    config["debate_topic"] = f"Should we build the plant? {prose('request', 3)}"
    Debate(openai_api_key="scripted", config=config).run()
