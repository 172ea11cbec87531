"""The bundled recordings: a replay file for each pipeline, made from a real model by scripts/record_demo.py."""

from pathlib import Path

from handoff_runners.harness import Job
from handoff_runners.models.replay import Replay
from handoff_runners.models.replay_file import read_lines
from handoff_runners.pipeline import Pipeline
from handoff_runners.pipelines import PIPELINES
from handoff_tasks import load_tasks

RECORDINGS = Path(__file__).parent / "recordings"
# The pipeline whose recording also answers an ablation, and that ablation's arms.
ABLATED = "relay-blind"
ARMS = ("whole", "skip:reviewer")


def recording_of(pipeline: Pipeline) -> Path:
    return RECORDINGS / f"{pipeline.name}.jsonl"


def recorded_pipelines() -> list[Pipeline]:
    return [pipeline for pipeline in PIPELINES.values() if recording_of(pipeline).is_file()]


def recorded_job(pipeline: Pipeline) -> tuple[Job, Replay]:
    """The pipeline on those of its own tasks that its recording holds."""
    path = recording_of(pipeline)
    lines = read_lines(path)
    recorded = {line.task for line in lines}
    tasks = [task for task in load_tasks(pipeline.tasks) if task.id in recorded]
    job = Job(pipeline=pipeline, tasks=tasks, task_source=pipeline.tasks, replay=str(path))
    return job, Replay(lines, f"The bundled recording of {pipeline.name}")
