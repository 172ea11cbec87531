"""PageIndex on six pages with no table of contents: it finds sections, checks them, and summarises each and all."""

import json
from pathlib import Path
from types import SimpleNamespace

from kit import absent, phrase, prose, role_in, serve, stub, turn

SIGNS = {
    "detector": "toc_detected",
    "outliner": "hierarchical tree",
    "aligner": "start_begin",
    "checker": "appears or starts",
    "summariser": "Partial Document",
    "describer": "",
}
# The number of each section, by the page that it starts on.
SECTIONS = {1: "1", 2: "1.1", 4: "2", 6: "3"}
TITLES = {page: phrase(["title", page]).capitalize() for page in SECTIONS}


def answer(request, text):
    key = turn(role := role_in(text, SIGNS))
    verdicts = {"detector": {"toc_detected": "no"}, "aligner": {"start_begin": "yes"}, "checker": {"answer": "yes"}}
    if role in verdicts:
        return role, json.dumps({"thinking": prose(key, 1)} | verdicts[role])
    if role == "outliner":
        found = [
            {"structure": number, "title": TITLES[page], "physical_index": f"<physical_index_{page}>"}
            for page, number in SECTIONS.items()
        ]
        return role, f"```json\n{json.dumps(found, indent=2)}\n```"
    return role, prose(key, 5 if role == "summariser" else 1)


def main():
    serve(answer)
    absent("pymupdf")
    texts = [f"{TITLES.get(page, '')}\n{prose(['page', page], 10)}\n".lstrip() for page in range(1, 7)]
    pages = [SimpleNamespace(extract_text=text.__str__) for text in texts]
    stub("PyPDF2", PdfReader=lambda path: SimpleNamespace(pages=pages))
    from pageindex import page_index

    Path("report.pdf").touch()
    print(json.dumps(page_index("report.pdf", if_add_node_summary="yes"), indent=2))
