"""Record pipelines for `handoff-trace demo` on a live Ollama.

    python scripts/record_demo.py single relay --limit 12
    python scripts/record_demo.py relay-blind --limit 30 --model smollm2-360m

Each reply is kept as it arrives, and a request that is already recorded is not sent again. So an interrupted
recording resumes, and after a change of prompt only the changed calls are made. Delete a file to record it afresh.
"""

import argparse
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

from handoff_runners.ablation.experiment import Experiment
from handoff_runners.demo import ABLATED, ARMS, recording_of
from handoff_runners.harness import Job, Observer, check_job, recording, run_job
from handoff_runners.models.choice import ModelChoice
from handoff_runners.models.ollama import Ollama
from handoff_runners.models.replay_file import Line, read_lines, write_lines
from handoff_runners.models.reuse import Reusing
from handoff_runners.models.source import request_key
from handoff_runners.pipelines import find_pipeline
from handoff_tasks import load_tasks
from handoff_trace.errors import HandoffTraceError, ServiceError
from handoff_trace.store.reader import Store


class Recorder(Reusing):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.unfinished = Path(tempfile.gettempdir()) / f"handoff-trace-{path.name}"
        self.lines: list[Line] = []
        self.earlier_runs: set[tuple[str, str]] = set()
        self.writing = threading.Lock()
        super().__init__(Ollama(timeout=1800))
        for file in (path, self.unfinished):
            self.remember(read_lines(file) if file.is_file() else ())

    def start_run(self) -> None:
        super().start_run()
        self.earlier_runs = {(line.task, request_key(line.request)) for line in self.lines}

    def answer(self, request, place):
        reply = super().answer(request, place)
        line = Line(place.task, place.step, replace(reply, served=None), request["model"], request)
        with self.writing:
            if (line.task, request_key(request)) not in self.earlier_runs:
                self.lines.append(line)
            if not reply.served:
                with self.unfinished.open("a", encoding="utf-8") as file:
                    file.write(line.dump())
        return reply

    def finish(self) -> None:
        write_lines(self.path, self.lines)
        self.unfinished.unlink(missing_ok=True)


class Log(Observer):
    def finished(self, task, error):
        print(task.id, f"failed: {error}" if error else "done", file=sys.stderr, flush=True)

    def approve(self, question):
        return True


def record(name: str, store: Store, arguments: argparse.Namespace) -> None:
    pipeline = find_pipeline(name)
    tasks = [task for task in load_tasks(pipeline.tasks) if not arguments.task or task.id in arguments.task]
    step_models = dict(pair.split("=", 1) for pair in arguments.step_model)
    choice = ModelChoice(arguments.model, step_models, {"num_thread": arguments.threads})
    job = Job(pipeline=pipeline, tasks=tasks[: arguments.limit], task_source=pipeline.tasks, choice=choice)
    recorder = Recorder(recording_of(pipeline))
    check_job(job, recorder)
    ran = run_job(job, recorder, Log())
    # A pipeline that gives up on a task is a result. A server that fails leaves a hole in the recording.
    if holes := [error for error in ran.failures if isinstance(error, ServiceError)]:
        raise ServiceError(f"{holes[0]} Run this script again to resume.")
    if name == ABLATED:
        experiment = Experiment(store, store.select([ran.run_id])[0], ARMS)
        experiment.run(recorder, Log())
    recorder.finish()
    print(f"{recorder.path}: {len(recorder.lines)} calls, {recorder.passed_on} of them new")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pipelines", nargs="+", metavar="PIPELINE")
    parser.add_argument("--limit", type=int, help="only the first N of the pipeline's own tasks")
    parser.add_argument("--task", action="append", metavar="ID", help="only this task; may be repeated")
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--step-model", action="append", default=[], metavar="STEP=MODEL")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, recording(Path(folder)):
        try:
            for name in arguments.pipelines:
                record(name, Store(folder), arguments)
        except HandoffTraceError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
