"""Agent Laboratory up to the paper: a literature review, a plan, data, experiments, and their interpretation."""

import collections
import logging
import random
import re
import warnings
from pathlib import Path
from types import SimpleNamespace

from kit import absent, code, fresh, phrase, prose, role_in, serve, stub, turn

SIGNS = {"scorer": "expert reward model", "solver": "Now please enter", "reflector": ""}
SPEAKERS = {"phd": "PhD student", "postdoc": "postdoctoral", "ml": "machine learning", "software": "software"}


def command(name, body):
    return f"```{name}\n{body}\n```"


def program(key):
    return f"{code(key)}\nprint({prose([key, 'output'], 4)!r})"


def answer(request, text):
    if not (phase := re.search(r"Current Step #\S+ Phase: (\w+)", text)):
        role, number = key = turn(role_in(text, SIGNS))
        if role == "scorer":
            return role, command("SCORE", 0.5 + number / 20)
        return role, command("REPLACE", program(key)) if role == "solver" else prose(key, 5)
    speaker = role_in(request["messages"][0]["content"][:70], SPEAKERS | {"other": ""})
    role, number = key = turn(f"{speaker} on {phase[1]}")
    paper = f"2401.0000{number // 2}"
    steps = {
        ("phd on literature", 1): lambda: command("SUMMARY", phrase(key)),
        **{("phd on literature", n): lambda: command("FULL_TEXT", paper) for n in (2, 4)},
        **{("phd on literature", n): lambda: command("ADD_PAPER", f"{paper}\n{prose(key, 6)}") for n in (3, 5)},
        ("postdoc on plan", 3): lambda: command("PLAN", prose(key, 8)),
        ("ml on data", 1): lambda: command("python", program(key)),
        ("software on data", 2): lambda: command("SUBMIT_CODE", program(key)),
        ("postdoc on results", 2): lambda: command("INTERPRETATION", prose(key, 8)),
    }
    return role, steps.get(key, lambda: command("DIALOGUE", prose(key, 5)))()


def papers(search):
    def paper(name):
        found = {"title": phrase(name), "summary": prose(name, 4), "published": "2024-01-05", "pdf_url": f"pdf/{name}"}
        return SimpleNamespace(**found, download_pdf=lambda filename: Path(filename).write_text(name))

    return map(paper, search.get("id_list") or [f"2401.0000{n}" for n in range(1, 6)])


def read_pdf(path):
    texts = [prose([Path(path).read_text(), page], 10) for page in range(3)]
    return SimpleNamespace(pages=[SimpleNamespace(extract_text=text.__str__) for text in texts])


def main():
    serve(answer)
    absent("PyPDF2", "anthropic", "datasets", "huggingface_hub", "psutil", "semanticscholar", "google.generativeai")
    absent("matplotlib", "matplotlib.pyplot", "sklearn", "sklearn.metrics.pairwise", "sklearn.feature_extraction.text")
    absent("psutil._common", "google")
    stub("app")
    stub("common_imports", logging=logging, warnings=warnings, random=random)
    stub("pypdf", PdfReader=read_pdf)
    order = SimpleNamespace(Relevance="relevance")
    stub("arxiv", Client=lambda: SimpleNamespace(results=papers), Search=dict, SortCriterion=order)
    import ai_lab_repo
    import tools

    tools.time = SimpleNamespace(sleep=lambda seconds: None)
    ai_lab_repo.HFDataSearch = object
    fresh("lab/src")
    fresh("state_saves")
    phases = "literature review, plan formulation, data preparation, running experiments, results interpretation"
    models = dict.fromkeys(phases.split(", "), "gpt-4o")
    settings = {"num_papers_lit_review": 2, "max_steps": 8, "mlesolver_max_steps": 2, "except_if_fail": True}
    settings |= {"human_in_loop_flag": collections.defaultdict(bool), "lab_dir": "lab"}
    lab = ai_lab_repo.LaboratoryWorkflow(prose("request", 3), "scripted", agent_model_backbone=models, **settings)
    lab.phases[-1] = "results interpretation", ["results interpretation"]
    lab.perform_research()
    print(lab.phd.interpretation)
