"""Claude Code's transcripts: rows that are chained by `uuid` and `parentUuid`, among many that only keep books."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from handoff_trace.providers.messages import Json, text_part
from handoff_trace.transcripts.files import Files, Format
from handoff_trace.transcripts.session import (
    CONTEXT,
    NO_FILE,
    Clearing,
    Compaction,
    Event,
    Reply,
    Result,
    Rewind,
    Said,
    Session,
    count_of,
    parts_in,
    said,
    text_of,
    time_of,
)

_BOOKKEEPING = frozenset(
    (
        *("summary", "file-history-snapshot", "last-prompt", "ai-title", "custom-title", "tag", "pr-link"),
        *("worktree-state", "file-history-delta", "frame-link", "atis-latch"),
        *("mode", "permission-mode", "agent-name", "agent-color", "agent-setting", "bridge-session"),
    )
)
# How Claude Code's own words begin, in a row of the user's. A plan is the model's words.
_NOT_TYPED = re.compile(
    r"\s*(<(command-|local-command-|bash-|ide_|system-reminder|\w+-notification|teammate-message|user-prompt-submit)"
    r"|\[Request interrupted|Implement the following plan:|Stop hook feedback:|Operation stopped by hook:"
    r"|The user wants to clarify these)"
)
_COMMAND = re.compile(r"\s*<command-.*?(/[^<\s]+)</command-name>.*?<command-args>(.+?)</command-args>", re.DOTALL)
_REFUSAL = re.compile(r"(The user doesn't want to proceed with this tool use\..*?the user said:)\s*(.+)", re.DOTALL)
_SAVED = re.compile(r"<persisted-output>\n.*?saved to: (.+)|(?:Error: )?result \(.*?has been saved to (\S+?)\.?\s")
_CUT = re.compile(r"\.\.\. \[\d+ (?:lines|characters) truncated\] \.\.\.")
_TRAILER = re.compile(r"\nagentId: \w+ \(.*", re.DOTALL)
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_ADDED = "what Claude Code adds to each prompt, such as its instructions and CLAUDE.md: prompts are rebuilt without it"


def _recognises(row: Json) -> bool:
    is_row = "type" in row and "role" not in row
    return is_row and any(name in row for name in ("parentUuid", "sessionId", "leafUuid", "isSnapshotUpdate"))


def _read(paths: Sequence[Path], files: Files) -> Iterator[Session]:
    sidechains: dict[object, list[Path]] = {}
    for path in paths:
        if path.name.startswith("agent-"):
            rows = (row for _, row in islice(files.rows(path), 5) if isinstance(row, dict))
            sidechains.setdefault(next((str(row["sessionId"]) for row in rows if "sessionId" in row), None), []).append(
                path
            )
    for path in paths:
        if not path.name.startswith("agent-"):
            transcript = _Transcript(files, path.parent / path.name.partition(".")[0])
            transcript.read(path)
            for sidechain in [each for name in transcript.session_ids for each in sidechains.pop(name, ())]:
                transcript.read(sidechain)
            yield from transcript.sessions()
    for orphans in sidechains.values():
        transcript = _Transcript(files, orphans[0].parent.parent)
        for path in orphans:
            transcript.read(path)
        yield from transcript.sessions()


class _Transcript:
    """A session's file and its sub-agents'. Their rows are in files of their own, or in the session's."""

    def __init__(self, files: Files, folder: Path) -> None:
        """`folder` holds the session's saved outputs."""
        self.files, self.folder = files, folder
        self.session_ids: dict[str, None] = {}
        # The main agent's has the name "".
        self._chains: dict[str, _Chain] = {}
        # By the id of the tool call: a sub-agent's work as far as the session's `progress` rows show it.
        self._glimpses: dict[str, _Chain] = {}
        # The chain of each sub-agent's row, for versions that do not name the agent.
        self._chain_of: dict[str, str] = {}

    def read(self, path: Path) -> None:
        for line, row in self.files.rows(path):
            with self.files.row(path, line):
                kind = str(row["type"])
                if kind == "progress" and row["data"].get("type") == "agent_progress":
                    self._chain(self._glimpses, row["parentToolUseID"], path).take(row["data"]["message"], line)
                if kind in ("user", "assistant", "system", "attachment", "queue-operation", "progress"):
                    self.session_ids[str(row.get("sessionId"))] = None
                    self._chain(self._chains, self._name(row, path), path).take(row, line)
                elif kind not in _BOOKKEEPING:
                    self.files.unknown[kind] += 1

    def sessions(self) -> Iterator[Session]:
        """The main agent's, and those of sub-agents that no tool call started."""
        loose = dict(self._chains)
        run = next((chain.session.key for name, chain in sorted(loose.items()) if chain.session.key), None)
        for name in sorted(self._chains):
            if chain := loose.pop(name, None):
                self._adopt(chain, loose)
                chain.session.run = run
                chain.session.title = f"claude-code {next(iter(self.session_ids))[:8]}"
                chain.session.unseen.append(_ADDED)
                yield chain.session

    def _name(self, row: Json, path: Path) -> str:
        if not row.get("isSidechain") and not path.name.startswith("agent-"):
            return ""
        name = row.get("agentId") or self._chain_of.get(row.get("parentUuid", "")) or row.get("uuid") or path.name
        return self._chain_of.setdefault(row.get("uuid", ""), str(name))

    def _chain(self, chains: dict[str, "_Chain"], name: str, path: Path) -> "_Chain":
        if name not in chains:
            chains[name] = _Chain(self, Session(path=path, agent="sub-agent" if name else "main"))
        return chains[name]

    def _adopt(self, parent: "_Chain", loose: dict[str, "_Chain"]) -> None:
        """Put each sub-agent under the tool call that started it. Without a result yet, its brief tells which."""
        parent.fill_gaps()
        for call_id, arguments in parent.delegations.items():
            brief, result = arguments.get("prompt"), parent.results.get(call_id)
            name = parent.agent_ids.get(call_id) or next((n for n, c in loose.items() if n and c.brief == brief), None)
            child = loose.pop(name, None) if name else None
            if child is None and (child := self._glimpses.pop(call_id, None)):
                child.complete(result)
            if child:
                child.session.agent = str(arguments.get("subagent_type") or "sub-agent")
                parent.session.subagents[call_id] = [child.session]
                self._adopt(child, loose)
            if result and not result.failed:
                result.brief = brief if isinstance(brief, str) else None
                result.unseen += () if child or name in self._chains else (NO_FILE,)


class _Chain:
    """One agent's rows."""

    def __init__(self, transcript: _Transcript, session: Session) -> None:
        self._transcript, self.session = transcript, session
        self._events = session.events
        self._replies: dict[str, Reply] = {}
        self._latest: str | None = None
        # By each row's uuid: the latest reply on the way to it, and how many events there were before it.
        self._rows: dict[str | None, tuple[str | None, int]] = {None: (None, 0)}
        self._kept: list[Json] = []
        self._queue: list[object] = []
        self.brief: str | None = None
        # These are by the id of the tool call.
        self.results: dict[str, Result] = {}
        self.delegations: dict[str, Json] = {}
        self.agent_ids: dict[str, str] = {}

    def take(self, row: Json, line: int) -> None:
        kind, uuid, time = row["type"], row.get("uuid"), time_of(row.get("timestamp"))
        if uuid and uuid in self._rows:
            return
        before, place = self._rows.get(row.get("parentUuid", ""), (self._latest, 0))[0], len(self._events)
        if kind == "assistant":
            before = self._reply(row["message"], str(uuid), line, time) or before
        elif kind == "user" and row.get("isCompactSummary"):
            self._compaction(row, line, time)
            before = self._latest
        elif kind == "user":
            self._user(row, before, line, time)
        elif kind == "system":
            self._boundary(row, line)
        elif kind in ("queue-operation", "attachment"):
            self._queued(row, line, time)
        if uuid:
            self._rows[uuid] = before if row.get("parentUuid") or kind == "assistant" else self._latest, place
            self.session.key = self.session.key or (str(uuid) if self._events else "")

    def complete(self, result: Result | None) -> None:
        """`progress` rows leave out all that a sub-agent says, so its last call is known only from its report."""
        self.session.unseen.append("some of sub-agents' calls and tokens: only their tool calls are in the transcript")
        self.fill_gaps()
        if result and result.report:
            parts = [text_part(result.report)]
            self._events.append(
                Reply(id=result.call_id, parts=parts, counted=False, line=result.line, time=result.time)
            )

    def fill_gaps(self) -> None:
        """Claude Code answers every tool call, so a missing result is a gap in the record, not in the prompt.

        A quick tool's result may be written before the row that asks for it.
        """
        filled: list[Event] = []
        unasked = {str(call.get("id")) for reply in self._replies.values() for call in reply.calls}
        early: dict[str, Result] = {}
        for event in self._events:
            if isinstance(event, Result) and event.call_id in unasked:
                early[event.call_id] = event
                continue
            filled.append(event)
            for call in event.calls if isinstance(event, Reply) else ():
                unasked.discard(call_id := str(call.get("id")))
                filled += [early.pop(call_id)] if call_id in early else []
            if isinstance(event, Reply) and event.id != self._latest:
                missing = (str(call.get("id")) for call in event.calls if str(call.get("id")) not in self.results)
                unseen = ("tools' results that the transcript lacks",)
                filled += (Result(call_id=call_id, parts=[], line=event.line, unseen=unseen) for call_id in missing)
        self._events[:] = filled

    def _reply(self, message: Json, uuid: str, line: int, time: int) -> str | None:
        """A reply has a row for each of its blocks. Each repeats the usage, and the last has the most output."""
        if message.get("model") == "<synthetic>":
            return None
        reply_id, parts, usage = (
            str(message.get("id") or uuid),
            parts_in(message["content"]),
            message.get("usage") or {},
        )
        if (reply := self._replies.get(reply_id)) is None:
            reply = self._replies[reply_id] = Reply(
                id=reply_id, model=str(message.get("model") or ""), line=line, rows=0
            )
            self._events.append(reply)
            self._latest = reply_id
        reply.parts += [part for part in parts if part not in reply.parts]
        reply.rows += 1
        reply.time = time if self._events[-1] is reply else reply.time
        reply.finish_reason = str(message.get("stop_reason") or "") or reply.finish_reason
        if (output := count_of(usage.get("output_tokens"))) is not None and output >= (reply.output_tokens or 0):
            reply.output_tokens, reply.cached_tokens = output, count_of(usage.get("cache_read_input_tokens"))
            reply.input_tokens = sum(count_of(usage.get(name)) or 0 for name in _INPUT_TOKENS)
        for part in parts:
            if part.get("name") in ("Task", "Agent") and isinstance(part.get("arguments"), dict):
                self.delegations[str(part["id"])] = part["arguments"]
        return reply_id

    def _user(self, row: Json, before: str | None, line: int, time: int) -> None:
        content = row["message"]["content"]
        blocks = content if isinstance(content, list) else [content]
        results = [block for block in blocks if isinstance(block, dict) and block.get("type") == "tool_result"]
        for block in results:
            self._result(block, row.get("toolUseResult") if len(results) == 1 else None, line, time)
        is_typed = not row.get("isMeta") and (row.get("origin") or {}).get("kind", "human") == "human"
        messages = list(_messages(parts_in([block for block in blocks if block not in results]), is_typed, line, time))
        if typed := [message for message in messages if message.role == "user"]:
            self.brief = self.brief or text_of(typed[0].parts)
            if before != self._latest and not results:
                self._events.append(Rewind(reply_id=before))
                self._latest = before
        self._events += messages

    def _result(self, block: Json, details: Any, line: int, time: int) -> None:
        call_id, details = str(block["tool_use_id"]), details if isinstance(details, dict) else {}
        result = self.results[call_id] = Result(
            call_id=call_id, parts=parts_in(block.get("content")), line=line, time=time
        )
        self._events.append(result)
        text = text_of(result.parts)
        refusal = _REFUSAL.match(text)
        if (saved := _SAVED.match(text)) or _CUT.search(text):
            result.whole = self._whole(text, details, saved and (saved[1] or saved[2]))
        elif refusal:
            result.parts = [text_part(refusal[1])]
            self._events += _messages([text_part(refusal[2])], True, line, time)
        # An output that was too long is flagged as an error too.
        result.failed, result.is_saved = bool(block.get("is_error")) and not (refusal or saved), bool(saved)
        if call_id in self.delegations:
            if details.get("agentId"):
                self.agent_ids[call_id] = str(details["agentId"])
            if not (result.failed or details.get("isAsync") or self.delegations[call_id].get("run_in_background")):
                result.report = _TRAILER.sub("", text)

    def _whole(self, shown: str, details: Json, saved_as: str | None) -> str | None:
        """A saved output is looked for by its name too, since its folder may have been copied from another machine."""
        transcript = self._transcript
        if saved_as:
            name = re.split(r"[\\/]", saved_as.strip())[-1]
            for path in (transcript.folder / "tool-results" / name, Path(saved_as.strip())):
                if whole := transcript.files.text(path):
                    return whole
        texts = (details.get(name) for name in ("stdout", "stderr", "content"))
        whole = "\n".join(text for text in texts if text and isinstance(text, str))
        return whole if len(whole) > len(shown) + 100 else None

    def _boundary(self, row: Json, line: int) -> None:
        if row.get("subtype") == "microcompact_boundary":
            self._events.append(
                Clearing(call_ids=frozenset(row["microcompactMetadata"]["compactedToolIds"]), line=line)
            )
        elif row.get("subtype") == "compact_boundary":
            segment = (row.get("compactMetadata") or {}).get("preservedSegment") or {}
            head, tail = (self._rows.get(segment.get(name, "")) for name in ("headUuid", "tailUuid"))
            kept = self._events[head[1] : tail[1] + 1] if head and tail else []
            self._kept = [event.message for event in kept if isinstance(event, Said | Reply | Result)]

    def _compaction(self, row: Json, line: int, time: int) -> None:
        summary = text_of(parts_in(row["message"]["content"]))
        history, self._kept = [said(CONTEXT, summary).message, *self._kept], []
        self._events.append(Compaction(id=str(row["uuid"]), summary=summary, history=history, line=line, time=time))

    def _queued(self, row: Json, line: int, time: int) -> None:
        """What is typed while the model works waits in a queue. "remove" delivers it; new versions say so twice."""
        operation, attachment = row.get("operation"), row.get("attachment") or {}
        content = attachment.get("prompt") if attachment.get("type") == "queued_command" else None
        if operation == "enqueue":
            self._queue.append(row.get("content"))
        elif operation == "popAll":
            self._queue.clear()
        elif operation and self._queue:
            first = self._queue.pop(0)
            content = first if operation == "remove" else None
        self.session.has_queued = bool(self._queue)
        if (parts := parts_in(content)) and (text := text_of(parts)) not in self._recent_texts():
            self._events += _messages(parts, not text.startswith('{"task_id"'), line, time)

    def _recent_texts(self) -> Iterator[str]:
        for event in reversed(self._events):
            if isinstance(event, Reply):
                return
            if isinstance(event, Said):
                yield text_of(event.parts)


def _messages(parts: list[Json], is_typed: bool, line: int, time: int) -> Iterator[Said]:
    """What the person typed, apart from what Claude Code put beside it."""
    if is_typed and (command := _COMMAND.match(text_of(parts))):
        parts = [text_part(f"{command[1]} {command[2]}")]
    for typed, alike in groupby(parts, lambda part: is_typed and not _NOT_TYPED.match(text_of([part]))):
        yield Said(role="user" if typed else CONTEXT, parts=list(alike), line=line, time=time)


CLAUDE_CODE = Format(_recognises, _read)
