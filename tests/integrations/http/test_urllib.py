import json
import urllib.error
import urllib.request

import pytest

from handoff_trace.providers.api import Recorded
from handoff_trace.record.intervention import Intervention
from handoff_trace.record.scope import current
from tests.integrations.model_server import ASK, gist, ollama_end, ollama_part


def chat(server):
    return urllib.request.urlopen(f"{server.url}/api/chat", json.dumps({"model": "m", "messages": ASK}).encode())


@pytest.mark.parametrize(
    "read", [lambda reply: reply.read(), b"".join, lambda reply: b"".join(iter(lambda: reply.read1(7), b""))]
)
def test_a_reply_is_recorded_however_it_is_read(server, calls, read):
    server.give_lines(ollama_part("In "), ollama_end("transit"))
    assert len(read(chat(server)).splitlines()) == 2
    assert [gist(call) for call in calls()] == [("In transit", "stop", 9, 2)]


def test_a_refusal_reaches_the_program_and_fails_the_call(server, calls):
    server.give({"error": "no such model"}, 404)
    with pytest.raises(urllib.error.HTTPError) as refusal:
        chat(server)
    assert json.load(refusal.value) == {"error": "no such model"}
    assert [call.error for call in calls()] == ["HTTP 404: no such model"]


def test_an_experiment_can_edit_the_request_or_answer_it(server, calls):
    replies = [None, Recorded(ollama_end("From the record"))]

    class Experiment(Intervention):
        def request(self, request, call):
            return request.editing(lambda role, text: f"{text} And order 8?")

        def reply(self, request, call):
            return replies.pop(0)

    current().intervention = Experiment()
    server.give(ollama_end("Live"))
    assert [json.load(chat(server))["message"]["content"] for _ in range(2)] == ["Live", "From the record"]
    [sent] = server.requests
    assert json.loads(sent.body)["messages"][0]["content"].endswith("And order 8?")
