"""Vanna answers two questions from SQLite: it retrieves its training, looks at the data, summarises and follows up."""

import sqlite3

from kit import absent, fresh, local_embeddings, phrase, prose, role_in, serve, turn

SIGNS = {
    "rewriter": "combine a sequence of questions",
    "follower": "followup questions",
    "summariser": "Briefly summarize",
    "namer": "guess what the business question",
    "writer": "",
}


def query(key):
    return f"SELECT site, remark\nFROM incidents\nWHERE topic <> '{phrase(key)}'\nORDER BY cost DESC;"


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    if role == "writer":
        looking = "```sql\n-- intermediate_sql\nSELECT DISTINCT topic FROM incidents;\n```"
        return role, looking if number == 1 else f"```sql\n{query(key)}\n```"
    if role == "follower":
        return role, "\n".join(f"{n + 1}. What about {phrase([key, n])}?" for n in range(5))
    return role, prose(key, 3) if role == "summariser" else f"Which sites saw {phrase(key)}, and {phrase([key, 2])}?"


def main():
    serve(answer)
    local_embeddings()
    absent("plotly", "plotly.express", "plotly.graph_objs", "plotly.graph_objects")
    from vanna.faiss import FAISS
    from vanna.openai import OpenAI_Chat

    class Vanna(FAISS, OpenAI_Chat):
        def __init__(self, config):
            FAISS.__init__(self, config=config)
            OpenAI_Chat.__init__(self, config=config)

    folder = fresh("data")
    with sqlite3.connect(folder / "sites.db") as database:
        database.execute("CREATE TABLE incidents (site TEXT, topic TEXT, remark TEXT, cost REAL)")
        rows = [(f"Site {n}", phrase(["topic", n]), prose(["remark", n], 1), 90 - n) for n in range(8)]
        database.executemany("INSERT INTO incidents VALUES (?, ?, ?, ?)", rows)
    vanna = Vanna({"api_key": "scripted", "model": "gpt-4o", "path": folder, "embedding_dim": 1536, "n_results": 4})
    vanna.connect_to_sqlite(str(folder / "sites.db"))
    for n, table in enumerate(("incidents", "audits", "permits", "tenders")):
        columns = f"site TEXT, -- {prose(table, 1)}\n  topic TEXT,\n  remark TEXT, -- {prose([table, n], 1)}"
        vanna.train(ddl=f"CREATE TABLE {table} (\n  {columns}\n  cost REAL\n)")
        vanna.train(documentation=prose(["manual", n], 6, 3))
        vanna.train(question=f"Where was there {phrase(['example', n])}?", sql=query(n))
    question = None
    for n in range(2):
        question = vanna.generate_rewritten_question(question, f"{prose(['user', n], 2)} Which sites were hit?")
        sql, table, _ = vanna.ask(question, False, auto_train=False, visualize=False, allow_llm_to_see_data=True)
        print(vanna.generate_summary(question, table), vanna.generate_followup_questions(question, sql, table))
