"""A scripted model: it stands in for a real one, so that a test can force any path."""

import json
import threading

from handoff_runners import Reply
from handoff_runners.harness import Job, Observer, run_job
from handoff_runners.measures import measures_of
from handoff_runners.models.source import Source
from handoff_runners.pipelines import find_pipeline
from handoff_trace.results.reader import Results
from handoff_trace.store.reader import Store


class Scripted(Source):
    """Replies by step name, or under "*" for any step.

    A reply is text, a dict (sent as JSON), a Reply, an exception to raise, or a function from the last message's text
    to one of those. A list gives its replies in turn, and then its last one for ever.
    """

    provider = None

    def __init__(self, script):
        self.script = script
        self.calls = []
        self._lock = threading.Lock()

    def default_model(self, place=None):
        return "scripted"

    def requests(self, step):
        return [request for place, request in self.calls if place.step == step]

    def prompts(self, step):
        return [request["messages"][-1]["content"] for request in self.requests(step)]

    def answer(self, request, place):
        with self._lock:
            turn = len(self.requests(place.step))
            self.calls.append((place, request))
        reply = self.script[place.step] if place.step in self.script else self.script["*"]
        if isinstance(reply, list):
            reply = reply[min(turn, len(reply) - 1)]
        if callable(reply):
            reply = reply(request["messages"][-1]["content"])
        if isinstance(reply, BaseException):
            raise reply
        if isinstance(reply, Reply):
            return reply
        text = reply if isinstance(reply, str) else json.dumps(reply)
        words = sum(len(message["content"].split()) for message in request["messages"])
        return Reply(text, input_tokens=words, output_tokens=len(text.split()), finish_reason="stop", latency_ms=1.0)


class Approver(Observer):
    def __init__(self, answer):
        self.answer, self.questions = answer, []

    def approve(self, question):
        self.questions.append(question)
        return self.answer


def run_scripted(pipeline, tasks, model, *, observer=None, **job):
    """Run a pipeline into the test's store and return its RunSummary. `job` holds Job's fields, such as `options`."""
    source = model if isinstance(model, Source) else Scripted(model)
    ran = run_job(Job(pipeline=find_pipeline(pipeline), tasks=tasks, **job), source, observer or Approver(True))
    results = Results(Store(), measure=measures_of)
    return results.summary(results.select([ran.run_id])[0])
