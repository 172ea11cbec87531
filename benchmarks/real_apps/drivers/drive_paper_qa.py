"""PaperQA's agent searches three local papers, gathers scored summaries of their chunks, and answers from the best."""

import asyncio
import json
import re
import zlib

from kit import also_post, embeddings, fresh, phrase, prose, report, role_in, serve, stub, turn
from scripted import call

SIGNS = {"agent": "gather_evidence", "citer": "MLA Format", "summariser": "Excerpt from", "answerer": ""}
AUTHORS = ("Norvane", "Teldar", "Quillon")


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    if role == "agent":
        steps = (
            call("paper_search", query=f"units and sites: {phrase(key)}", min_year=None, max_year=None),
            call("gather_evidence", question=f"What explains {phrase(key)}?"),
            call("gen_answer"),
        )
        return role, steps[number - 1] if number <= len(steps) else call("complete", has_successful_answer=True)
    if role == "citer":
        author = next((name for name in AUTHORS if name in text), "Unknown")
        return role, f'{author}, Ada. "On {phrase(author)}." Energy Letters, 2024.'
    if role == "summariser":
        # Calls run side by side, so a reply goes by the end of its excerpt, and not by its turn.
        chunk = zlib.crc32(text.rpartition("\n\n---")[0][-60:].encode())
        return role, json.dumps({"summary": prose(chunk, 4), "relevance_score": 2 + chunk % 9})
    cited = dict.fromkeys(re.findall(r"(pqac-\w+):", text))
    return role, " ".join(f"{prose([key, n], 1)} ({name})" for n, name in enumerate(cited))


def main():
    also_post(serve(answer), "/embeddings", embeddings)
    stub("paperqa.version", __version__="2026.3.18")
    stub("paperqa_pypdf", parse_pdf_to_pages=lambda path, **_: None)
    from paperqa import Settings, agent_query

    papers = fresh("papers")
    for author in AUTHORS:
        (papers / f"{author}.txt").write_text(f"By Ada {author}\n\n{report(author, 5)}")
    settings = Settings(
        # Details would be looked up on the web.
        parsing={"use_doc_details": False, "multimodal": False, "reader_config": {"chunk_chars": 1500, "overlap": 100}},
        agent={"index": {"paper_directory": papers, "index_directory": fresh("index"), "concurrency": 1}},
    )
    response = asyncio.run(agent_query(f"{prose('user', 2)} What explains {phrase('user')}?", settings))
    print(response.session.formatted_answer)
    if response.status != "success":
        raise RuntimeError(response.status)
