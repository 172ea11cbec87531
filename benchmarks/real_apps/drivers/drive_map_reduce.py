"""LLMxMapReduce answers a question about a long text: it maps over chunks, collapses the notes, and reduces them."""

from kit import SRC, absent, phrase, prose, role_in, serve

SIGNS = {"mapper": "portion of an article", "collapser": "Integrate Extracted", "reducer": ""}


def answer(request, text):
    role = role_in(text, SIGNS)
    # Calls run side by side, so a reply goes by what was asked, and not by its turn.
    key = role, min((n for n, mark in enumerate(MARKS) if mark in text), default=text)
    reasons = f"Rationale: {prose([key, 'why'], 3)}\nAnswer: {prose([key, 'answer'], 1)}"
    noted = f"Extracted Information: {prose(key, 5, 5)}\n{reasons}\nConfidence Score: 4"
    return role, reasons if role == "reducer" else noted


MARKS = [prose(["page", n], 1) for n in range(24)]


def main():
    import yaml

    server = serve(answer)
    absent("vllm", "transformers")
    from pipeline import BasePipeline

    settings = yaml.safe_load((SRC / "config/qa.yaml").read_text())
    settings["openai_api"] |= {"model": "gpt-4", "base_url": f"{server.url}/v1", "api_key": "scripted"}
    settings |= {"use_openai_api": True, "gen_args": {"max_tokens": 400}}
    text = "\n".join(f"{mark} {prose(mark, 5, 5)}" for mark in MARKS)
    print(BasePipeline(settings).run(text, f"{prose('user', 2)} What explains {phrase('user')}?", 1600))
