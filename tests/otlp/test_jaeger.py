import json
import re
import time

import httpx
import pytest

from handoff_trace.otlp.read.jaeger_api import api_url
from tests.otlp.jaeger_bridge import bridge_to
from tests.otlp.samples import stored

pytestmark = pytest.mark.live


def findings(cli, *arguments):
    found = json.loads(cli("check", "--json", *arguments).stdout)["findings"]
    return [(f["kind"], f["severity"], f["producer"], f["consumer"], f["seen_chars"], f["trace_id"]) for f in found]


def test_a_relay_reads_back_from_jaeger_whole_and_is_found_by_tag(cli, store, other, endpoint, jaeger_server, tmp_path):
    plan = "Look at the connection pool before anything else, and then at the deploy. " + "Élan ✓ [/INST] <b>. " * 5000
    task = {"id": "pool", "input": "The pool ran dry.", "expected": {"cause": ["pool"]}}
    replies = {"planner": plan, "executor": '{"cause": "pool"}', "reviewer": '{"cause": "pool"}'}
    (tmp_path / "tasks.jsonl").write_text(json.dumps(task))
    (tmp_path / "replies.jsonl").write_text(
        "\n".join(json.dumps({"task": "pool", "step": step, "reply": reply}) for step, reply in replies.items())
    )
    cli("run", "relay", "--tasks", tmp_path / "tasks.jsonl", "--replay", tmp_path / "replies.jsonl")
    endpoint.answer = bridge_to(jaeger_server.collector_url)

    exported = cli("export", "--jaeger", endpoint.url)

    assert exported.exit_code == 0
    page, search = (jaeger_server.query_url + path for path in re.findall(r":16686(/\S+)", exported.stdout))
    in_trace = {span.span_id for span in stored(store) if span.trace_id in page}
    deadline, members = time.monotonic() + 30, []
    while len(members) < len(in_trace) and time.monotonic() < deadline:
        time.sleep(0.1)
        members = [member for trace in httpx.get(api_url(search)).json()["data"] for member in trace["spans"]]
    assert {member["spanID"] for member in members} == in_trace
    tagged = [{tag["key"]: tag["value"] for tag in member["tags"]} for member in members]
    (lossy,) = [tags for tags in tagged if tags.get("handoff.loss") is True]
    assert (lossy["handoff.produced"], lossy["handoff.seen"]) == (plan, plan[:60])

    assert cli("import", page, "--store", other.folder).exit_code == 0
    assert findings(cli, "--store", other.folder) == findings(cli) != []
    assert "Stored nothing new" in cli("import", search).stdout
