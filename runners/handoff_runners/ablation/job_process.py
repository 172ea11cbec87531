"""The program that an experiment starts for a pipeline that `run` called. Its argument is the experiment's folder."""

import pickle
import sys
from pathlib import Path

from handoff_runners.harness import Observer, check_job, run_job
from handoff_tasks import Task
from handoff_trace.errors import HandoffTraceError
from handoff_trace.runtime.interventions.log import ExperimentLog


class _Relay(Observer):
    def __init__(self, log: ExperimentLog) -> None:
        self._log = log

    def finished(self, task: Task, error: Exception | None) -> None:
        if error:
            print(f'Task "{task.id}" failed with {type(error).__name__}: {error}', file=sys.stderr)

    def approve(self, question: str) -> bool:
        return self._log.ask(str(question))


def main(folder: Path) -> None:
    job, source = pickle.loads((folder / "job").read_bytes())
    try:
        check_job(job)
        run_job(job, source, _Relay(ExperimentLog(folder)))
    except HandoffTraceError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
