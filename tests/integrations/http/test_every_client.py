import json
import subprocess
from pathlib import Path

from handoff_trace.dialects.native import read_native
from handoff_trace.spans import keys
from tests.record.reading import spans

PROGRAM = Path(__file__).with_name("every_client.py")
TEXT, CALLS = "It left on Monday.", 18


def printed(*command):
    done = subprocess.run(["handoff-trace", "exec", "--", *map(str, command)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_every_client_is_recorded_once_and_can_be_answered_and_edited(framework_python, store):
    python = framework_python("clients")
    first = printed(python, PROGRAM)
    calls = [read_native(span) for span in spans(store, "llm")]
    assert first["replies"] == [call.reply for call in calls] == [TEXT] * CALLS
    assert {(call.status, call.finish_reason, call.messages[0].text) for call in calls} == {
        ("ok", "stop", "Where is order 7?")
    }
    assert [call.request for call in calls] == first["requests"]
    assert not any("traceparent" in map(str.lower, names) for names in first["headers"])
    assert not any("opensesame" in str(dict(span.attributes)) for span in spans(store))
    assert all(keys.KIND in span.attributes for span in spans(store))

    bodies = [json.loads(call.span.attributes[keys.LLM_RESPONSE]) for call in calls]
    second = printed(python, PROGRAM, json.dumps(bodies))
    assert (second["served"], second["sent while served"]) == ([TEXT] * CALLS, 0)
    assert ["And order 8?" in json.dumps(request) for request in second["requests"]] == [True] * CALLS
