"""Record pipelines for `handoff-trace demo` on a live Ollama.

    python scripts/record_demo.py single relay --limit 12
    python scripts/record_demo.py relay-blind --limit 30 --model smollm2-360m
    python scripts/record_demo.py support_bot

Each reply to a pipeline is kept as it arrives, and a request that is already recorded is not sent again. So an
interrupted recording resumes, and after a change of prompt only the changed calls are made. Delete a file to record it
afresh. The app is always recorded afresh.
"""

import argparse
import contextlib
import sys
import tempfile
import threading
from pathlib import Path

from handoff_runners.demo import ABLATED, APP, APP_REPLIES, ARMS, ablate, recording_of, run_app
from handoff_runners.grading import TaskFile
from handoff_runners.harness import Job, Observer, check_job, check_models, recording, run_job
from handoff_runners.models.choice import ModelChoice
from handoff_runners.models.ollama import Ollama
from handoff_runners.models.replay_file import dump, line_of, read_lines
from handoff_runners.models.source import Reply
from handoff_runners.models.traced import save_replay
from handoff_runners.pipelines import find_pipeline
from handoff_tasks import load_tasks
from handoff_trace.errors import HandoffTraceError, ServiceError
from handoff_trace.providers import APIS
from handoff_trace.providers.api import ModelRequest, RequestRefused
from handoff_trace.results.reader import Results
from handoff_trace.runtime.interventions.replay import Replay
from handoff_trace.store.reader import Store


class KeepingReplies(Ollama):
    """Asks the model only for what neither the recording nor an interrupted attempt at it holds."""

    def __init__(self, path: Path) -> None:
        super().__init__(timeout=1800)
        self.unfinished = Path(tempfile.gettempdir()) / f"handoff-trace-{path.name}"
        lines = [line for file in (path, self.unfinished) if file.is_file() for line in read_lines(file)]
        self.earlier, self.writing = Replay(lines, str(path)), threading.Lock()

    def answer(self, request, place):
        with contextlib.suppress(RequestRefused):
            asked = ModelRequest(APIS["ollama_chat"], "/api/chat", request)
            known = self.earlier.answer(asked, place.task, place.step)
            return Reply.read(asked.api.read(known.body), known.ms)
        reply = super().answer(request, place)
        with self.writing, self.unfinished.open("a", encoding="utf-8") as file:
            file.write(dump(line_of(place.task, place.step, reply, model=request["model"], request=request)))
        return reply


class Log(Observer):
    def finished(self, task, error):
        print(task.id, f"failed: {error}" if error else "done", file=sys.stderr, flush=True)

    def approve(self, question):
        return True


def record(name: str, results: Results, arguments: argparse.Namespace) -> None:
    pipeline = find_pipeline(name)
    tasks = [task for task in load_tasks(pipeline.tasks) if not arguments.task or task.id in arguments.task]
    step_models = dict(pair.split("=", 1) for pair in arguments.step_model)
    choice = ModelChoice(arguments.model, step_models, {"num_thread": arguments.threads})
    job = Job(
        pipeline=pipeline, tasks=tasks[: arguments.limit], task_file=TaskFile(tasks=pipeline.tasks), choice=choice
    )
    source = KeepingReplies(recording_of(pipeline))
    check_job(job)
    check_models(job, source)
    ran = run_job(job, source, Log())
    # A pipeline that gives up on a task is a result. A server that fails leaves a hole in the recording.
    if holes := [error for error in ran.failures if isinstance(error, ServiceError)]:
        raise ServiceError(f"{holes[0]} Run this script again to resume.")
    if name == ABLATED:
        ablate(results, ran.run_id, Log(), ARMS, Ollama(timeout=1800))
    save(results, ran.run_id, recording_of(pipeline))
    source.unfinished.unlink(missing_ok=True)


def record_app(results: Results) -> None:
    run_id = run_app(results.store.folder, replayed=False)
    ablate(results, run_id, Log(), live=Ollama())
    save(results, run_id, APP_REPLIES)


def save(results: Results, run_id: str, path: Path) -> None:
    runs = results.store.select([run.id for run in results.runs() if run_id in (run.id, run.parent)])
    print(f"{path}: {save_replay(results.store, runs, path)} calls")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pipelines", nargs="+", metavar="PIPELINE")
    parser.add_argument("--limit", type=int, help="only the first N of the pipeline's own tasks")
    parser.add_argument("--task", action="append", metavar="ID", help="only this task; may be repeated")
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--step-model", action="append", default=[], metavar="STEP=MODEL")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = Results(Store(folder))
        try:
            for name in arguments.pipelines:
                with recording(Path(folder)):
                    record_app(results) if name == APP else record(name, results, arguments)
        except HandoffTraceError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
