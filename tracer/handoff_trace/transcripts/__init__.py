"""Agents' transcripts as ordinary spans. `files.Format` says how to add a format."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from handoff_trace.spans.span import Span
from handoff_trace.transcripts.atif import ATIF
from handoff_trace.transcripts.building import spans_of
from handoff_trace.transcripts.claude_code import CLAUDE_CODE
from handoff_trace.transcripts.codex import CODEX
from handoff_trace.transcripts.files import Files as Files
from handoff_trace.transcripts.files import Format as Format
from handoff_trace.transcripts.message_lists import MESSAGE_LISTS

FORMATS = (CLAUDE_CODE, CODEX, ATIF, MESSAGE_LISTS)
KNOWN = "Claude Code's transcripts, Codex's rollouts, ATIF trajectories and lists of OpenAI's or Anthropic's messages"
# One of these is near the start of every transcript. Looking for it spares other files from being parsed twice.
SIGNS = re.compile(rb'"(role|sessionId|parentUuid|leafUuid|isSnapshotUpdate|payload)"\s*:|"ATIF')


def format_of(first_values: Iterable[Any]) -> Format | None:
    for value in first_values:
        while isinstance(value, list) and value:
            value = value[0]
        if found := next((each for each in FORMATS if isinstance(value, dict) and each.recognises(value)), None):
            return found
    return None


def read_transcripts(formats: Mapping[Path, Format], files: Files) -> Iterator[Span]:
    for each in FORMATS:
        for session in each.read([path for path in formats if formats[path] is each], files):
            if lines := files.damaged.get(session.path):
                session.unseen.append(f"damaged lines of {session.path.name}, from line {min(lines)} on")
            # Where a transcript has no times, its file's stands in.
            saved = session.path.stat().st_mtime_ns if session.path.is_file() else time.time_ns()
            yield from spans_of(session, saved)
