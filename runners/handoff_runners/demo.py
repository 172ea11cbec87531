"""The bundled recordings: a replay file for each pipeline and for one app, made by scripts/record_demo.py."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from handoff_runners.ablation.experiment import Experiment
from handoff_runners.ablation.parent import load_parent
from handoff_runners.ablation.rerun import Rerun
from handoff_runners.ablation.running import Conditions, ExperimentRunner
from handoff_runners.grading import TaskFile, grade_recording
from handoff_runners.harness import Job, Observer
from handoff_runners.models.replay_file import ReplayFile, read_lines
from handoff_runners.models.source import Source
from handoff_runners.pipeline import Pipeline
from handoff_runners.pipelines import PIPELINES
from handoff_tasks import load_tasks
from handoff_trace.errors import ServiceError
from handoff_trace.record.process import ProcessRun
from handoff_trace.record.recorder import recorder_for
from handoff_trace.results.reader import Results
from handoff_trace.runtime.commands import Command, environment_for, seal
from handoff_trace.runtime.interventions.instructions import Instructions
from handoff_trace.runtime.interventions.replay import Replay
from handoff_trace.spans import keys
from handoff_trace.store.location import create_store

RECORDINGS = Path(__file__).parent / "recordings"
# The pipeline whose recording also answers an ablation, and that ablation's arms.
ABLATED = "relay-blind"
ARMS = ("whole:planner-executor", "skip:reviewer")
# An ordinary script, whose recording answers every experiment on it.
APP = "support_bot"
APP_REPLIES = RECORDINGS / "support" / "replies.jsonl"


def recording_of(pipeline: Pipeline) -> Path:
    return RECORDINGS / f"{pipeline.name}.jsonl"


def recorded_pipelines() -> list[Pipeline]:
    return [pipeline for pipeline in PIPELINES.values() if recording_of(pipeline).is_file()]


def recorded_job(pipeline: Pipeline) -> tuple[Job, ReplayFile]:
    """The pipeline on those of its own tasks that its recording holds."""
    path = recording_of(pipeline)
    lines = read_lines(path)
    recorded = {line.task for line in lines}
    tasks = [task for task in load_tasks(pipeline.tasks) if task.id in recorded]
    job = Job(pipeline=pipeline, tasks=tasks, task_file=TaskFile(tasks=pipeline.tasks), replay=str(path))
    return job, ReplayFile(lines, f"The bundled recording of {pipeline.name}")


def run_app(store: Path, *, replayed: bool = True) -> str:
    """Copy the app beside the store's data, run it there as `exec --tasks` would, and return the run's id."""
    create_store(store)
    home = store / "demo"
    shutil.copytree(APP_REPLIES.parent, home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("replies*", "__*"))
    command, task_file = Command((sys.executable, f"{APP}.py"), str(home)), TaskFile(tasks=str(home / "tickets.jsonl"))
    recorder, tasks = recorder_for(store), task_file.load()
    recorder.insists = True
    grading = task_file.settings | ({"replay": str(APP_REPLIES)} if replayed else {})
    sealed = seal(command, grading, store, recorder.journal.recording_id)
    recorder.run_attributes = {keys.RUN_COMMAND: sealed, keys.RUN_REPLAYED: replayed}
    run, replies = ProcessRun(recorder, APP), Replay(read_lines(APP_REPLIES), "The recording") if replayed else None
    with tempfile.TemporaryDirectory() as folder:
        Instructions(inputs={task.id: task.input for task in tasks}, replay=replies).save(path := Path(folder, "demo"))
        ended = subprocess.run(
            command.words, cwd=home, env=environment_for(run, path), capture_output=True, check=False
        )
    run.end()
    recorder.run_attributes = {}
    if ended.returncode:
        raise ServiceError(f"The demo's app failed: {ended.stderr.decode(errors='replace').strip().splitlines()[-1:]}")
    grade_recording(recorder, tasks, task_file.grader)
    return run.run_id


def ablate(
    results: Results, run_id: str, observer: Observer, arms: Sequence[str] = (), live: Source | None = None
) -> Experiment:
    """On the run's recording, unless a `live` source is given."""
    parent = load_parent(results, results.select([run_id])[0])
    experiment = Experiment(results, parent, arms)
    ExperimentRunner(experiment, Rerun(parent, live, {}), observer, Conditions()).run()
    return experiment
