"""MAC-SQL on one question: a selector prunes the schema, a decomposer writes SQL, and a refiner mends it twice."""

import json
import sqlite3
import time

from kit import absent, fresh, phrase, prose, role_in, serve, stub, turn

SIGNS = {"selector": "database administrator", "refiner": "errors occurred", "decomposer": "Evidence", "ping": ""}
TABLES = ("incidents", "audits", "permits", "tenders")
COLUMNS = ("id", "site", "topic", "cost", "weeks", "owner", "region", "status")


def query(key, column):
    tests = "\n  AND ".join(f"`{name}` <> '{phrase([key, name])}'" for name in ("topic", "status", "region"))
    return f"```sql\nSELECT `{column}`\n  FROM incidents\n  WHERE {tests}\n```"


def answer(request, text):
    # A request to Azure names its model in the address.
    request.setdefault("model", "gpt-4")
    role, number = key = turn(role_in(text, SIGNS))
    if role == "selector":
        chosen = {"incidents": "keep_all", "audits": ["id", "topic"], "permits": "drop_all", "tenders": "keep_all"}
        return role, f"```json\n{json.dumps(chosen, indent=2)}\n```\nQuestion Solved."
    if role == "decomposer":
        steps = (f"Sub question {n}: {prose([key, n], 1)}\nSQL\n{query([key, n], 'place')}" for n in (1, 2))
        return role, "\n\n".join([*steps, "Question Solved."])
    if role == "refiner":
        return role, f"{prose(key, 2)}\n\n{query(key, 'location' if number == 1 else 'site')}"
    return role, "Hello! How can I help you today?"


def main():
    serve(answer)
    absent("pandas")
    stub("func_timeout", func_set_timeout=lambda seconds: lambda function: function, FunctionTimedOut=TimeoutError)
    time.sleep = lambda seconds: None
    from core.chat_manager import ChatManager

    with sqlite3.connect(fresh("data/sites") / "sites.sqlite") as database:
        for table in TABLES:
            database.execute(f"CREATE TABLE {table} ({', '.join(f'{name} TEXT' for name in COLUMNS)})")
            rows = [(n, f"Site {n}", "recall", 90 - n, n, "Ada", "north", "open") for n in range(4)]
            database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
    columns = [[-1, "*"], *([n, name] for n in range(len(TABLES)) for name in COLUMNS)]
    schema = {"db_id": "sites", "table_names": TABLES, "table_names_original": TABLES, "primary_keys": [1, 9, 17, 25]}
    schema |= {"column_names_original": columns, "column_names": [[n, phrase([n, name])] for n, name in columns]}
    (tables := fresh("schema") / "tables.json").write_text(json.dumps([schema | {"foreign_keys": [[10, 2]]}]))
    message = {"idx": 0, "db_id": "sites", "query": f"{prose('user', 2)} Which sites were hit?", "send_to": "System"}
    message |= {"evidence": prose("evidence", 3), "extracted_schema": {}, "ground_truth": "", "difficulty": "simple"}
    ChatManager("data", tables, fresh("logs") / "log.txt", "gpt-4", "bird", lazy=True).start(message)
    print(message["pred"])
