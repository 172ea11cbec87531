"""The AI Scientist's review of a paper: three reviews, a meta-review, and two rounds of reflection."""

import json

from kit import absent, prose, report, serve, several_choices, stub, turn

SCORES = "Originality Quality Clarity Significance Soundness Presentation Contribution Overall Confidence"


def review(key):
    lists = {name: [prose([key, name, n], 1) for n in range(2)] for name in ("Strengths", "Weaknesses", "Questions")}
    fields = {"Summary": prose([key], 3), **lists, **dict.fromkeys(SCORES.split(), 3), "Decision": "Reject"}
    return f"THOUGHT:\n{prose(key, 3)}\n\nREVIEW JSON:\n```json\n{json.dumps(fields, indent=2)}\n```"


def answer(request, text):
    role, _ = key = turn("chair" if "Area Chair" in text else "reflector" if "Round " in text else "reviewer")
    return role, "\f".join(review([key, n]) for n in range(request.get("n", 1)))


def main():
    several_choices()
    serve(answer)
    absent("pypdf", "pymupdf", "pymupdf4llm", "google.generativeai", "google.generativeai.types")
    stub("backoff", expo=None, on_exception=lambda *_: lambda function: function)
    import openai
    from ai_scientist.perform_review import perform_review

    counts = {"num_reflections": 3, "num_fs_examples": 0, "num_reviews_ensemble": 3}
    print(perform_review(report("paper", 3), "gpt-4o-2024-05-13", openai.OpenAI(), **counts))
