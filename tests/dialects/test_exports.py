"""One invented trace, in which a report is cut on its way to a scheduler, in the files of each tool."""

import csv
import io
import json

import pytest

from handoff_trace.analysis.analyse import analyse
from handoff_trace.dialects import read_trace
from tests.dialects.samples import EXPORTS, loaded
from tests.otlp.samples import read_source

EXPECTED = json.loads((EXPORTS / "expected.json").read_text())


def lines(items):
    return "\n".join(map(json.dumps, items))


def retitled(row, title):
    return {title(name): cell for name, cell in row.items()}


def queried(run):
    parent = run.pop("parent_run_id", None)
    return run | {
        "run_type": run["run_type"].upper(),
        "dotted_order": None,
        "parent_run_ids": [parent] if parent else [],
    }


def flat(span):
    ids = {name: value.removeprefix("0x") for name, value in span.pop("context").items() if name.endswith("_id")}
    return {"parent_span_id": span.pop("parent_id"), "span_events": span.pop("events")} | span | ids


def table(rows, delimiter=",", quoting=csv.QUOTE_MINIMAL):
    file = io.StringIO()
    writer = csv.DictWriter(
        file, list({name: None for row in rows for name in row}), delimiter=delimiter, quoting=quoting
    )
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def phoenix_frame():
    """As the client's data frame has them: messages in one cell, and counts as floats."""
    for span in loaded("phoenix.json"):
        attributes, context = span.pop("attributes"), span.pop("context")
        row = span | {f"context.{key}": value for key, value in context.items()}
        for key, value in attributes.items():
            name, _, field = key.partition(".0.")
            if field:
                row.setdefault(f"attributes.{name}", [{}])[0][field] = value
            else:
                row[f"attributes.{key}"] = float(value) if isinstance(value, int) else value
        yield row


def langsmith_tree():
    runs = {run["id"]: run for run in loaded("langsmith-runs.jsonl")}
    for run in runs.values():
        runs.get(run["parent_run_id"], {}).setdefault("child_runs", []).append(run)
    return next(iter(runs.values()))


def mlflow_2():
    for span in loaded("mlflow.json")["data"]["spans"]:
        yield {
            "name": span["name"],
            "context": {"trace_id": "0x" + "ab" * 16, "span_id": span["span_id"]},
            "parent_id": span["parent_span_id"],
            "start_time": span["start_time_unix_nano"],
            "end_time": span["end_time_unix_nano"],
            "status_code": "OK",
            "attributes": span["attributes"],
        }


def langfuse_rows():
    for observation in loaded("langfuse.json")["observations"]:
        yield observation | {"usageDetails": json.dumps(observation["usageDetails"])}


OTHER_FORMS = {
    "phoenix api": lambda: json.dumps({"data": loaded("phoenix.json"), "next_cursor": None}),
    "phoenix frame as lines": lambda: lines(phoenix_frame()),
    "phoenix frame as csv": lambda: table(list(phoenix_frame())),
    "phoenix csv from a spreadsheet": lambda: ("Spans, café\r\n" + table(list(phoenix_frame()), ";")).encode("cp1252"),
    "phoenix tsv in utf-16": lambda: table(list(phoenix_frame()), "\t").encode("utf-16"),
    "langsmith api": lambda: json.dumps({"runs": loaded("langsmith-runs.jsonl"), "cursors": {}}, indent=2),
    "langsmith tree": lambda: json.dumps(langsmith_tree()),
    "langsmith patches first": lambda: lines(reversed(loaded("langsmith-operations.jsonl"))),
    "langfuse on one line": lambda: json.dumps(loaded("langfuse.json")),
    "langfuse api": lambda: json.dumps(loaded("langfuse.json")["trace"], indent=2),
    "langfuse observations": lambda: json.dumps({"data": loaded("langfuse.json")["observations"], "meta": {}}),
    "langfuse encoded twice": lambda: lines(
        row | {side: json.dumps(row[side]) for side in ("input", "output")} for row in langfuse_rows()
    ),
    "phoenix csv with CR line ends": lambda: table(list(phoenix_frame())).replace("\r\n", "\r"),
    "phoenix csv with counts as exponents": lambda: table(
        [{name: f"{cell:E}" if isinstance(cell, float) else cell for name, cell in r.items()} for r in phoenix_frame()]
    ),
    "phoenix csv with a header in capitals": lambda: table([retitled(r, str.upper) for r in phoenix_frame()]),
    "phoenix csv with a header in words": lambda: table(
        [retitled(row, lambda name: name.replace("_", " ").title()) for row in phoenix_frame()]
    ),
    "phoenix csv with a space after each comma": lambda: table(list(phoenix_frame()), "¦", csv.QUOTE_ALL).replace(
        "¦", ", "
    ),
    "langfuse csv with a header in capitals": lambda: table([retitled(row, str.upper) for row in langfuse_rows()]),
    "langsmith runs as a query gives them": lambda: lines(map(queried, loaded("langsmith-runs.jsonl"))),
    "flat spans as strands saves them": lambda: json.dumps({"spans": list(map(flat, loaded("console.jsonl")))}),
    "langfuse csv": lambda: table(list(langfuse_rows())),
    "mlflow artifact": lambda: json.dumps(loaded("mlflow.json")["data"]),
    "mlflow 2": lambda: json.dumps({"info": {}, "data": {"spans": list(mlflow_2())}}, indent=2),
    "zipkin search": lambda: json.dumps([loaded("zipkin.json")]),
    "console in a list": lambda: json.dumps({"spans": loaded("console.jsonl")}, indent=2),
}


def figures(path):
    spans = list(read_source(str(path)))
    analysis = analyse(read_trace(spans))
    calls = analysis.trace.calls
    return {
        "traces": len({span.trace_id for span in spans}),
        "spans": len({span.span_id for span in spans}),
        "llm_calls": len(calls),
        "input_tokens": sum(call.input_tokens for call in calls),
        "output_tokens": sum(call.output_tokens for call in calls),
        "losses": [
            {"kind": f.kind, "producer": f.producer, "seen_chars": f.seen_chars} for f in analysis.findings if f.is_loss
        ],
    }


@pytest.mark.parametrize("name", EXPECTED)
def test_each_tools_file_gives_the_traces_totals_and_its_one_loss(name):
    assert figures(EXPORTS / name) == EXPECTED[name]


@pytest.mark.parametrize("form", OTHER_FORMS)
def test_a_tools_other_ways_to_save_a_trace_give_the_same(tmp_path, form):
    data = OTHER_FORMS[form]()
    (tmp_path / "saved").write_bytes(data.encode() if isinstance(data, str) else data)
    assert figures(tmp_path / "saved") == EXPECTED["control.otlp.json"]


def test_langfuses_cached_tokens_are_part_of_the_input():
    call = read_trace(list(read_source(str(EXPORTS / "langfuse.json")))).calls[1]
    assert (call.input_tokens, call.cached_tokens, call.model) == (67, 32, "small-model")
