"""MedAgents: analyses by five experts, a report, a vote that one of them objects to, a revision and the answer."""

import re
from types import SimpleNamespace

from kit import absent, phrase, prose, role_in, serve, stub, turn

SIGNS = {
    "question router": "categorizing a specific medical scenario",
    "options router": "two most relevant fields",
    "question expert": "scrutinize and diagnose",
    "options expert": "nexus between questions and choices",
    "synthesiser": "medical decision maker",
    "adviser": "propose revisions",
    "voter": "Here is a medical report",
    "reviser": "Here is the original report",
    "decider": "Here is a synthesized report",
}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    replies = {
        "question router": "Medical Field: Cardiology | Neurology | Radiology",
        "options router": "Medical Field: Pharmacology | Surgery",
        "voter": "NO" if number == 2 else "YES",
        "decider": "Option: B",
    }
    if role in ("synthesiser", "reviser"):
        return role, f"Key Knowledge: {prose([key], 3)}\nTotal Analysis: {prose(key, 6)}"
    return role, replies.get(role) or prose(key, 5)


def main():
    absent("jsonlines", "rouge_score", "nltk")
    stub("nltk.tokenize", sent_tokenize=lambda text: re.split(r"(?<=\.)\s+", text))
    stub("wrapt_timeout_decorator", timeout=lambda seconds: lambda function: function)
    import openai
    from api_utils import api_handler
    from utils import fully_decode

    openai.api_base, openai.api_key, openai.api_version = serve(answer).url, "scripted", "2023-05-15"
    plain = openai.ChatCompletion.create
    # The scripted model echoes the request's model, which Azure's requests lack.
    openai.ChatCompletion.create = lambda **options: plain(model="gpt-4", **options)
    settings = SimpleNamespace(method="syn_verif", max_attempt_vote=3)
    options = {letter: phrase(letter) for letter in "ABCD"}
    print(fully_decode(0, 0, prose("request", 4), options, "B", api_handler("gpt4"), settings, None)["pred_answer"])
