"""Trajectories in ATIF, Harbor's format: one document, whose `steps` are the user's, the system's and the agent's."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from handoff_trace.providers.messages import Json, call_part, media_part, text_part
from handoff_trace.transcripts.files import Files, Format
from handoff_trace.transcripts.session import (
    CONTEXT,
    NO_FILE,
    Compaction,
    Event,
    Reply,
    Result,
    Said,
    Session,
    count_of,
    parts_in,
    said,
    text_of,
    time_of,
)

_ADDED = "what the agent adds to each prompt: prompts are rebuilt from its steps"
_STANDS_IN = "all that an agent got from its sub-agents: ATIF lets a summary stand for their reports"


@dataclass(frozen=True, slots=True, eq=False)
class _Trajectory:
    path: Path
    line: int
    fields: Json


def _recognises(value: Any) -> bool:
    return any(_documents(value))


def _documents(value: Any, depth: int = 0) -> Iterator[Json]:
    """A trajectory, or the trajectories in a list or an object."""
    if isinstance(value, dict) and str(value.get("schema_version")).startswith("ATIF"):
        yield value
    elif isinstance(value, dict | list) and not depth:
        for member in value.values() if isinstance(value, dict) else value:
            yield from _documents(member, 1)


def _read(paths: Sequence[Path], files: Files) -> Iterator[Session]:
    """A sub-agent's file is beside its parent's, so each folder is read by itself."""
    folders: dict[Path, list[Path]] = {}
    for path in paths:
        folders.setdefault(path.parent, []).append(path)
    for folder in folders.values():
        values = ((path, line, value) for path in folder for line, value in files.values(path))
        yield from _Folder(
            files, [_Trajectory(p, line, each) for p, line, value in values for each in _documents(value)]
        ).sessions()


class _Folder:
    def __init__(self, files: Files, trajectories: list[_Trajectory]) -> None:
        self._files, self._unread = files, trajectories

    def sessions(self) -> Iterator[Session]:
        self._unread.sort(key=lambda each: "subagent_trajectory_ref" not in str(each.fields.get("steps")))
        while self._unread:
            yield self._session(self._unread.pop(0))

    def _session(self, trajectory: _Trajectory) -> Session:
        fields, path = trajectory.fields, trajectory.path
        session = Session(path=path, unseen=[_ADDED])
        with self._files.row(path, trajectory.line):
            steps, agent = fields["steps"], fields.get("agent") or {}
            # Session ids are neither required nor unique.
            first = next((at for at, step in enumerate(steps) if _is_own_reply(step)), 0)
            named = fields.get("session_id"), fields.get("trajectory_id"), steps[: first + 1]
            session.key = hashlib.sha256(ascii(named).encode()).hexdigest()[:24]
            session.agent = session.title = str(agent.get("name") or "agent")
            self._unread[:0] = [
                _Trajectory(path, trajectory.line, each) for each in _documents(fields.get("subagent_trajectories"))
            ]
            for number, step in enumerate(steps):
                with self._files.row(path, trajectory.line):
                    session.events += self._events(session, step, f"{session.key}.{number}", agent.get("model_name"))
        return session

    def _events(self, session: Session, step: Json, step_id: str, model: object) -> list[Event]:
        observed = (step.get("observation") or {}).get("results") or []
        if step["source"] == "agent":
            reply = _reply(step, step_id, _parts(step.get("message")), model)
            return [reply, *self._results(session, reply, observed)]
        return self._other_events(session, step, step_id, observed)

    def _other_events(self, session: Session, step: Json, step_id: str, observed: list[Json]) -> list[Event]:
        """Those of a step of the user's or the system's."""
        time, parts = time_of(step.get("timestamp")), _parts(step.get("message"))
        seen = [part for result in observed for part in _parts(result.get("content"))]
        management = (step.get("extra") or {}).get("context_management") or {}
        if management.get("boundary") == "replace" and (summary := text_of(seen or parts)):
            kept = [event.message for event in session.events if isinstance(event, Said) and event.role == "system"]
            return [Compaction(id=step_id, summary=summary, history=[*kept, said(CONTEXT, summary).message], time=time)]
        if management or any(result.get("subagent_trajectory_ref") for result in observed):
            session.unseen.append("what a step of the system took out of the history")
        is_late = any(isinstance(event, Reply) and not event.inherited for event in session.events)
        role = "user" if step["source"] == "user" else CONTEXT if is_late else "system"
        return [Said(role=name, parts=each, time=time) for name, each in ((role, parts), (CONTEXT, seen)) if each]

    def _results(self, session: Session, reply: Reply, observed: list[Json]) -> list[Event]:
        """One observation may answer several calls, and need not say which."""
        results = {str(call["id"]): Result(call_id=str(call["id"]), parts=[]) for call in reply.calls}
        events: list[Event] = list(results.values())
        for each in observed:
            unanswered = (result for result in results.values() if not result.parts)
            result = results.get(str(each.get("source_call_id"))) or next(unanswered, None)
            if result is None:
                events.append(Said(role=CONTEXT, parts=_parts(each.get("content"))))
                continue
            result.parts += _parts(each.get("content"))
            for reference in [] if reply.inherited else each.get("subagent_trajectory_ref") or []:
                if child := self._referred(reference):
                    session.subagents.setdefault(result.call_id, []).append(self._session(child))
                    result.unseen = (_STANDS_IN,)
                else:
                    result.unseen = (NO_FILE,)
        return events

    def _referred(self, reference: Json) -> _Trajectory | None:
        name = Path(reference.get("trajectory_path") or "").name
        field = "trajectory_id" if reference.get("trajectory_id") else "session_id"
        by_id = (each for each in self._unread if reference.get(field) and each.fields.get(field) == reference[field])
        found = next((each for each in self._unread if each.path.name == name), None) or next(by_id, None)
        if found:
            self._unread.remove(found)
        return found


def _is_own_reply(step: Any) -> bool:
    return isinstance(step, dict) and step.get("source") == "agent" and not step.get("is_copied_context")


def _reply(step: Json, step_id: str, parts: list[Json], model: object) -> Reply:
    metrics, reasoning = step.get("metrics") or {}, step.get("reasoning_content")
    calls = [call_part(c["tool_call_id"], c["function_name"], c.get("arguments")) for c in step.get("tool_calls") or ()]
    return Reply(
        id=step_id,
        parts=[*([text_part(reasoning, "reasoning")] if reasoning else []), *parts, *calls],
        model=str(step.get("model_name") or model or ""),
        input_tokens=count_of(metrics.get("prompt_tokens")),
        output_tokens=count_of(metrics.get("completion_tokens")),
        cached_tokens=count_of(metrics.get("cached_tokens")),
        counted=step.get("llm_call_count") != 0,
        inherited=not _is_own_reply(step),
        time=time_of(step.get("timestamp")),
    )


def _parts(content: Any) -> list[Json]:
    """An image is a path or a URL, which is kept and not opened."""
    parts = parts_in(content)
    return [media_part("image", None, uri=part["source"].get("path")) if "source" in part else part for part in parts]


ATIF = Format(_recognises, _read)
