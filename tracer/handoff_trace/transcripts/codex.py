"""Codex's rollouts: rows with a `type` and a `payload`. The `response_item`s are the conversation."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path

from handoff_trace.providers.messages import Json, block_part, call_part, text_part
from handoff_trace.transcripts.files import Files, Format
from handoff_trace.transcripts.session import (
    CONTEXT,
    NO_FILE,
    Compaction,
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

_ROWS = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
_BOOKKEEPING = ("world_state", "inter_agent_communication_metadata")
# How Codex's own words begin, in a message of the user's.
_NOT_TYPED = re.compile(
    r"\s*(# AGENTS\.md|Warning: |Another language model started|<(environment_context|user_instructions|turn_aborted"
    r"|subagent_notification|user_shell_command|user_action|recommended_plugins|skill|/?image)\b)"
)
_CUT = re.compile(r"…\d+ \w+ truncated…|\[\.\.\. omitted \d+ of \d+ lines \.\.\.\]")
_TIME_ORDERED_ID = re.compile("[0-9a-f]{8}-[0-9a-f]{4}-7")
_AGENT_ID = re.compile(r'"agent_id": ?"([^"]+)"')
_ADDED = "what Codex adds to each prompt, such as its tools: prompts are rebuilt without it"


def _recognises(row: Json) -> bool:
    return row.get("type") in _ROWS and "payload" in row


def _read(paths: Sequence[Path], files: Files) -> Iterator[Session]:
    """A sub-agent's file names its parent, and is read when the parent's comes to the call that spawned it."""
    heads = {path: _head(path, files) for path in paths}
    unread = dict(heads)
    by_id = {str(head.get("id")): path for path, head in heads.items()}

    def read(path: Path) -> Session:
        rollout = _Rollout(path, unread.pop(path), files)
        for child_id, result in rollout.spawned.items():
            if by_id.get(child_id) in unread:
                child = read(by_id[child_id])
                child.agent = _agent_name(heads[child.path]) or "sub-agent"
                rollout.session.subagents.setdefault(result.call_id, []).append(child)
            elif child_id not in by_id:
                result.unseen = (NO_FILE,)
        return rollout.session

    for path in sorted(paths, key=lambda path: _agent_name(heads[path]) is not None):
        if path in unread:
            yield read(path)


def _head(path: Path, files: Files) -> Json:
    rows = (row for _, row in islice(files.rows(path), 3) if isinstance(row, dict))
    head = next((row.get("payload") for row in rows if row.get("type") == "session_meta"), None)
    return head if isinstance(head, dict) else {}


def _agent_name(head: Json) -> str | None:
    match head.get("source"):
        case {"subagent": {"thread_spawn": dict(spawn)}}:
            return str(spawn.get("agent_role") or spawn.get("agent_nickname") or "sub-agent")
        case {"subagent": name}:
            return name if isinstance(name, str) else "sub-agent"
    return None


class _Rollout:
    def __init__(self, path: Path, head: Json, files: Files) -> None:
        self._id = self._turn = str(head.get("id") or path.resolve())
        title, agent = f"codex {self._id[:13]}", _agent_name(head) or "main"
        self.session = Session(path=path, key=self._id, run=self._id, title=title, agent=agent, unseen=[_ADDED])
        self._files, self._events = files, self.session.events
        # By each sub-agent's id, the result of the call that spawned it.
        self.spawned: dict[str, Result] = {}
        # By a call's id: its whole output, and the sub-agent that it started.
        self._outputs: dict[str, str] = {}
        self._started: dict[str, str] = {}
        self._model: str | None = None
        self._total: object = None
        # The reply that no `token_count` has closed yet.
        self._open: Reply | None = None
        # A fork begins with a copy of its parent's rows. Its own turns have later ids than it has.
        self._is_copy = bool(head.get("forked_from_id") and _TIME_ORDERED_ID.match(self._id))
        instructions = head.get("base_instructions") or head.get("instructions")
        instructions = instructions.get("text") if isinstance(instructions, dict) else instructions
        self._instructions = [Said(role="system", parts=parts_in(instructions))] if instructions else []
        self._events += self._instructions
        for line, row in files.rows(path):
            with files.row(path, line):
                self._take(str(row["type"]), row.get("payload") or {}, line, time_of(row.get("timestamp")))
        if self._total is not None:
            self._leave_out_unmetered()

    def _take(self, kind: str, payload: Json, line: int, time: int) -> None:
        if kind == "response_item":
            self._item(payload, line, time)
        elif kind == "turn_context" or payload.get("type") == "task_started":
            self._turn, self._model = str(payload.get("turn_id") or self._turn), payload.get("model") or self._model
            self._is_copy = self._is_copy and self._turn < self._id and bool(_TIME_ORDERED_ID.match(self._turn))
        elif kind == "compacted":
            self._compaction(payload, line, time)
        elif payload.get("type") == "token_count" and payload.get("info"):
            self._usage(payload["info"], line, time)
        elif payload.get("type") == "exec_command_end":
            self._outputs[str(payload.get("call_id"))] = str(payload.get("aggregated_output") or "")
        elif payload.get("type") == "sub_agent_activity" and payload.get("kind") == "started":
            self._started[str(payload.get("event_id"))] = str(payload.get("agent_thread_id"))
        elif kind not in _ROWS + _BOOKKEEPING:
            self._files.unknown[kind] += 1

    def _item(self, item: Json, line: int, time: int) -> None:
        kind = str(item.get("type"))
        if kind.endswith("_output"):
            self._result(item, line, time)
        elif kind == "message" and item["role"] != "assistant":
            self._open = None
            self._events += _messages(item, line, time)
        elif kind == "agent_message":
            self._open = None
            self._events.append(Said(role=CONTEXT, parts=parts_in(item["content"]), line=line, time=time))
        elif (parts := _reply_parts(item)) is not None:
            # Without token counts, only a result shows where a reply ended.
            if self._open is None or (self._open is not self._events[-1] and kind in ("reasoning", "message")):
                self._open = self._new_reply(item, line)
            if kind == "message" and not self._open.calls:
                # Of several messages in one response, only the last is its answer.
                self._open.parts = [_as_reasoning(part) for part in self._open.parts]
            self._open.parts += parts
            self._open.rows += 1
            self._open.time = time if self._open is self._events[-1] else self._open.time
        elif kind != "ghost_snapshot":
            self._files.unknown[kind] += 1

    def _new_reply(self, first_item: object, line: int) -> Reply:
        """Replies have no ids, and a fork's copies have other times."""
        previous = next((event.id for event in reversed(self._events) if isinstance(event, Reply)), None)
        reply_id = hashlib.sha256(ascii((self._turn, previous, first_item)).encode()).hexdigest()[:24]
        reply = Reply(id=reply_id, model=self._model and str(self._model), line=line, inherited=self._is_copy)
        self._events.append(reply)
        return reply

    def _usage(self, info: Json, line: int, time: int) -> None:
        """The count of the last call is repeated whenever rate limits are reported."""
        if (total := info["total_token_usage"]) == self._total:
            return
        self._total, usage = total, info["last_token_usage"]
        reply, self._open = self._open, None
        if reply is None and (not usage.get("output_tokens") or len(self._events) == len(self._instructions)):
            return
        reply = reply or self._new_reply(total, line)
        reply.input_tokens, reply.output_tokens, reply.cached_tokens = (
            count_of(usage.get(name)) for name in ("input_tokens", "output_tokens", "cached_input_tokens")
        )
        reply.rows, reply.time = reply.rows + 1, reply.time or time

    def _result(self, item: Json, line: int, time: int) -> None:
        result = Result(call_id=str(item.get("call_id")), parts=parts_in(item.get("output")), line=line, time=time)
        self._events.append(result)
        text, whole = text_of(result.parts), self._outputs.pop(result.call_id, "")
        if len(whole) > len(text) and _CUT.search(text):
            result.whole = whole
        named = _AGENT_ID.search(text) if len(text) < 300 else None
        if not self._is_copy and (child_id := named[1] if named else self._started.get(result.call_id)):
            self.spawned[child_id] = result

    def _compaction(self, payload: Json, line: int, time: int) -> None:
        """The user's messages are kept whole. Only a summary that Codex had a model write for it can be read."""
        summary, kept = payload.get("message") or None, payload.get("replacement_history")
        if kept is None:
            history = [event for event in self._events if isinstance(event, Said) and event.role == "user"]
        else:
            history = [message for item in kept if item.get("type") == "message" for message in _messages(item, 0, 0)]
        if summary:
            history = [*(each for each in history if summary not in text_of(each.parts)), said(CONTEXT, summary)]
        previous = next((event.id for event in reversed(self._events) if isinstance(event, Reply)), self._id)
        messages = [each.message for each in (*self._instructions, *history)]
        self._open = None
        self._events.append(Compaction(id=f"after {previous}", summary=summary, history=messages, line=line, time=time))

    def _leave_out_unmetered(self) -> None:
        for event in self._events:
            if isinstance(event, Reply) and event.output_tokens is None and not event.inherited:
                event.counted = False
                self.session.unseen.append("the tokens of replies that were broken off")


def _reply_parts(item: Json) -> list[Json] | None:
    kind = str(item.get("type"))
    if kind == "message":
        return [each for part in parts_in(item["content"]) for each in _citations_apart(part)]
    if kind == "local_shell_call":
        return [call_part(item.get("call_id"), "shell", item.get("action"))]
    if kind == "tool_search_call" and item.get("call_id"):
        return [call_part(item["call_id"], "tool_search", item.get("arguments"))]
    if kind in ("function_call", "custom_tool_call", "reasoning"):
        return [block_part(item)]
    # The server runs the other tools, such as its web search.
    return [] if kind.endswith("_call") else None


def _as_reasoning(part: Json) -> Json:
    return text_part(text, "reasoning") if (text := text_of([part])) else part


def _citations_apart(part: Json) -> list[Json]:
    """A reply may end with the memories that it used. Codex passes those to nobody, so they count as reasoning."""
    words, tag, rest = text_of([part]).partition("<oai-mem-citation>")
    return [text_part(words.rstrip()), text_part(tag + rest, "reasoning")] if tag else [part]


def _messages(item: Json, line: int, time: int) -> Iterator[Said]:
    def role(part: Json) -> str:
        if item["role"] == "user":
            return CONTEXT if _NOT_TYPED.match(text_of([part])) else "user"
        return "assistant" if item["role"] == "assistant" else "system"

    for name, alike in groupby(parts_in(item["content"]), role):
        yield Said(role=name, parts=list(alike), line=line, time=time)


CODEX = Format(_recognises, _read)
