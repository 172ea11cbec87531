"""Meta-prompting: a conductor consults two experts, then a third, and answers."""

import json

from kit import SRC, prose, serve, stub, turn

EXPERTS = {1: ("Economist", "Engineer"), 2: ("Auditor",)}


def answer(request, text):
    role, number = key = turn("conductor" if "ROUND" in text else "expert")
    if role == "expert":
        return role, prose(key, 6)
    briefs = [f'Expert {name}:\n"""\n{prose([key, name], 5)}\n"""' for name in EXPERTS.get(number, ())]
    return role, "\n\n".join([prose(key, 2), *(briefs or [f">> FINAL ANSWER:\n{prose([key], 2)}"])])


def main():
    serve(answer)
    stub("retry", retry=lambda **_: lambda function: function)
    from utils.language_model import OpenAI_LanguageModel
    from utils.meta_scaffolding import MetaPromptingScaffolding

    settings = json.loads((SRC / "prompts/meta-v0-2023-08-14-baseline.json").read_text())
    own = settings["meta-model"]
    scaffolding = MetaPromptingScaffolding(
        OpenAI_LanguageModel("scripted", "scripted", "openai", "", ""),
        *(settings[name] for name in ("generator", "verifier", "summarizer")),
        own["error-message"],
        own["final-answer-indicator"],
        "",
        "Based on the information given, what are the most logical next steps?",
        fresh_eyes=True,
    )
    asked = [*own["message-list"], {"role": "user", "content": f"Should we build the plant? {prose('request', 3)}"}]
    print(scaffolding.meta_model_generate(asked)[-1]["content"])
