"""Where in a run a model call goes, from the stack that made it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from handoff_trace.providers.messages import Json
from handoff_trace.record.callers.functions import FunctionStep, arguments_of
from handoff_trace.record.callers.helpers import acting_frames
from handoff_trace.record.callers.stack import (
    CallerFrame,
    outermost_package_frames,
    owners_of,
    source_of_frame,
    user_frames,
)
from handoff_trace.record.callers.strands import Strand, Strands
from handoff_trace.record.scope import Recording, Scope, recording_of
from handoff_trace.record.snapshot import snapshot

# A long history is known by this many messages at each end.
_END_MESSAGES = 4


@dataclass(frozen=True, slots=True)
class Placement:
    parent: Scope | Recording
    # FILE and LINE of the user's line, where there is one.
    source: dict[str, Any]
    step: FunctionStep | None = None
    strand: Strand | None = None


def place_call(place: Scope | Recording, messages: Sequence[Json], continues: object = None) -> Placement:
    """A call in no step gets that of the user's function. `continues` names the reply that the server puts first."""
    kind = place.kind if isinstance(place, Scope) else "run"
    frames = user_frames() or (outermost_package_frames() if kind == "run" else [])
    if not frames:
        return Placement(place, {})
    ends = [*messages[:_END_MESSAGES], *messages[_END_MESSAGES:][-_END_MESSAGES:]]
    prompt = text_in([message["parts"] for message in ends]) + (f"\n{reply_mark(continues)}" if continues else "")
    frames = acting_frames(frames, prompt)
    frame = frames[0].frame
    source = source_of_frame(frame)
    if kind not in ("run", "task"):
        return Placement(place, source)
    strand = _strand(recording_of(place), frames, prompt) if kind == "run" else None
    step = FunctionStep.of(frame, place, strand.trace if strand else None)
    return Placement(step, source, step, strand)


def reply_mark(reply_id: object) -> str:
    """Stands in a prompt's text for a reply that the server keeps."""
    return f"{reply_id!s:#>24}"[-24:]


def text_in(value: Any) -> str:
    if isinstance(value, dict):
        value = [] if value.get("type") == "blob" else [item for key, item in value.items() if key != "type"]
    return "\n".join(map(text_in, value)) if isinstance(value, list) else value if isinstance(value, str) else ""


def _strand(recording: Recording, frames: list[CallerFrame], prompt: str) -> Strand:
    task = None
    if intervention := recording.intervention:
        task = intervention.task_of(prompt) or intervention.task_of(text_in(snapshot(arguments_of(frames[0].frame))))
    site = tuple((each.frame.f_code.co_filename, each.frame.f_lineno) for each in frames)
    return Strands.of(recording).choose(owners_of(frames), site, prompt, task)
