"""STORM on DSPy: research, outline, article and polish. Search, Wikipedia and the sentence encoder are stubs."""

import re
import shutil
import sys
import types
from pathlib import Path

import dspy
import numpy as np
import requests
from kit import WORDS, absent, phrase, prose, seed, serve

TOPICS = "find pages.\n\nRelated Topics:\nhttps://wiki.example/Sodium_battery\nhttps://wiki.example/Grid_storage"
OUTLINE = "# History\n## Early cells\n## Launch\n# Economics\n## Cell cost\n## Supply chain\n# Deployment\n## Europe"


class Encoder:
    def __init__(self, *_):
        pass

    def encode(self, text):
        if isinstance(text, str):
            return np.random.default_rng(int(seed(text), 16)).normal(size=16)
        return np.array([self.encode(each) for each in text])


class Search(dspy.Retrieve):
    def forward(self, query_or_queries, exclude_urls=()):
        return [
            {
                "url": f"https://site{n}.example/{seed(query)}",
                "title": phrase([query, n]),
                "description": phrase([n, query]),
                "snippets": [prose([query, n, part], 9, per=9) for part in range(2)],
            }
            for query in sorted(query_or_queries)
            for n in range(self.k)
        ]


def wikipedia(url, **_):
    sections = "".join(f"<h2>{phrase([url, n])}</h2>" for n in range(4))
    return types.SimpleNamespace(content=f"<h1>{phrase(url)}</h1>{sections}")


def personas():
    listed = (f"{n + 1}. {WORDS['Who'][n][:-1]}: {prose(['persona', n], 2)}" for n in range(4))
    return "pick editors. We need several views.\n\nPersonas:\n" + "\n".join(listed)


def question(key):
    asked = f"What is known about {phrase(key)}, and how does it compare with {phrase([key, 1])}?"
    return f"ask well. {prose([key, 'reason'], 1)}\n\nQuestion: {asked}"


def section(key, text):
    title = re.findall(r"section you need to write: *(.*)", text)[-1].strip()
    return f"# {title}\n" + prose(key, 12).replace(". ", ".[1] ", 3)


def answer(request, text):
    key = seed(text)
    replies = {
        "recommend some Wikipedia pages": ("related", lambda: TOPICS),
        "select a group of Wikipedia editors": ("personas", personas),
        "experienced Wikipedia writer": ("asker", lambda: question(key)),
        "Google search": ("queries", lambda: "\n".join(f"- {phrase([key, n])}" for n in range(3))),
        "Gathered information": ("expert", lambda: prose(key, 8).replace(". ", ".[1] ", 2)),
        "Improve an outline": ("outline", lambda: OUTLINE),
        "Write an outline": ("draft outline", lambda: "# Overview\n## Chemistry\n# Uses\n## Grid\n# Outlook"),
        "Write a Wikipedia section": ("section", lambda: section(key, text)),
        "": ("lead", lambda: prose(key, 5)),
    }
    role, reply = next(each for sign, each in replies.items() if sign in text)
    return role, reply()


def main():
    for folder in (".storm_local_cache", "out"):
        shutil.rmtree(folder, ignore_errors=True)
    absent("transformers", "sentence_transformers")
    sys.modules["sentence_transformers"].SentenceTransformer = Encoder
    requests.get = wikipedia
    address = f"{serve(answer).url}/v1"
    from knowledge_storm import STORMWikiLMConfigs, STORMWikiRunner, STORMWikiRunnerArguments
    from knowledge_storm.lm import LitellmModel

    models = STORMWikiLMConfigs()
    for role in ("conv_simulator", "question_asker", "outline_gen", "article_gen", "article_polish"):
        model = LitellmModel(model="openai/gpt-4o", api_key="dummy", api_base=address, max_tokens=700)
        getattr(models, f"set_{role}_lm")(model)
    # With more threads STORM orders its conversations by which ends first, and no two runs send the same prompts.
    arguments = STORMWikiRunnerArguments(output_dir="out", max_conv_turn=2, max_perspective=2, max_thread_num=1)
    STORMWikiRunner(arguments, models, Search(k=3)).run(topic="Sodium-ion grid storage")
    print(next(Path("out").glob("*/storm_gen_article_polished.txt")).read_text())
