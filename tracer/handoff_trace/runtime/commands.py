"""The command that `exec` ran, kept with its runs so that `ablate` can run it again.

A trace is someone's word, and must not be able to start a program. So the command is stored with a seal, which needs
a key that stays in the user's home folder and holds for one recording, in one store's folder, on one machine.
"""

import hmac
import json
import os
import platform
import secrets
import shlex
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from handoff_trace.errors import InputError
from handoff_trace.record.intervention import Intervention
from handoff_trace.record.process import ProcessRun, ticket_for
from handoff_trace.record.watch import WATCH_VARIABLE
from handoff_trace.runtime.interventions import INSTRUCTIONS_VARIABLE
from handoff_trace.runtime.joining import TICKET_VARIABLE
from handoff_trace.runtime.launch import SITE, lending_environment
from handoff_trace.runtime.launch.overrides import overrides_in, sandbox_in, with_launchers
from handoff_trace.runtime.proxy import listening, node_option
from handoff_trace.spans.masks import holds_mask
from handoff_trace.spans.payload import read_json


@dataclass(frozen=True, slots=True)
class Command:
    words: tuple[str, ...]
    folder: str
    # Each `--proxy`, as it was given.
    proxies: tuple[str, ...] = ()
    # The packages of `--watch` with commas between them, or "off".
    watch: str = ""

    @classmethod
    def here(cls, words: Sequence[str], proxies: Sequence[str] = (), watch: str = "") -> "Command":
        """With the program that the first word names now: on another day, `python` may be another environment's."""
        found = shutil.which(words[0])
        return cls(
            (str(Path(found).absolute()) if found else words[0], *words[1:]), str(Path.cwd()), tuple(proxies), watch
        )

    @property
    def line(self) -> str:
        return shlex.join(self.words)


def environment_for(run: ProcessRun, instructions: Path | None) -> dict[str, str]:
    """This process's environment, with what makes each Python started in it record into the run."""
    environment = lending_environment() | {TICKET_VARIABLE: json.dumps(ticket_for(run) | {"python": sys.executable})}
    environment.pop(INSTRUCTIONS_VARIABLE, None)
    return environment | ({INSTRUCTIONS_VARIABLE: str(instructions)} if instructions else {})


@contextmanager
def recording_environment(run: ProcessRun, command: Command, instructions: Path | None) -> Iterator[dict[str, str]]:
    """The environment in which the command records into the run, in any language. Wait for it inside the block."""
    environment = environment_for(run, instructions)
    environment |= {WATCH_VARIABLE: command.watch} if command.watch else {}
    if instructions:
        run.intervention = _following(instructions)
    overrides, sandbox = overrides_in(command.words, command.folder), sandbox_in(command.words, command.folder)
    for phrase in filter(None, (sandbox, *(each.unseen for each in overrides))):
        run.note_unseen(phrase)
    with (
        tempfile.TemporaryDirectory(prefix="handoff-trace-") as folder,
        listening(run, command.proxies, Path(folder)) as variables,
    ):
        ours = {"PYTHONPATH": SITE, "NODE_OPTIONS": node_option()}
        if sandbox:
            del ours["NODE_OPTIONS"], variables["NODE_OPTIONS"]
        # site/sitecustomize.py adds a line for each Python that it cannot trace.
        (untraced := Path(folder, "untraced")).touch()
        environment["HANDOFF_TRACE_UNTRACED"] = str(untraced)
        yield environment | variables | with_launchers(overrides, ours, Path(folder, "launchers"))
        for phrase in untraced.read_text(encoding="utf-8", errors="replace").splitlines():
            run.note_unseen(phrase)


def _following(path: Path) -> Intervention:
    """For the calls that this process records on the program's behalf."""
    from handoff_trace.runtime.interventions.following import Following
    from handoff_trace.runtime.interventions.instructions import Instructions

    return Following(Instructions.load(str(path)))


def seal(command: Command, grading: Mapping[str, Any], store: Path, recording_id: str) -> str:
    """The value of RUN_COMMAND. `grading` is sealed apart, so that it is still trusted when an argument is masked."""
    given = {"line": command.line, "folder": command.folder, "proxies": command.proxies, "watch": command.watch}
    parts = {"command": {name: value for name, value in given.items() if value}, "grading": grading}
    return json.dumps(parts | {"seals": [_seal_of(part, store, recording_id, create=True) for part in parts.values()]})


@dataclass(frozen=True, slots=True)
class StoredCommand:
    """What `seal` wrote, as far as it can be trusted."""

    command: Command | None = None
    masked: bool = False
    grading: Mapping[str, Any] = field(default_factory=dict)
    grading_is_trusted: bool = False

    @classmethod
    def read(cls, stored: str | None, store: Path, recordings: Collection[str]) -> "StoredCommand":
        parts = read_json(stored)
        if not isinstance(parts, dict) or not isinstance(seals := parts.get("seals"), list):
            return cls()

        def holds(part: Any) -> bool:
            made = [_seal_of(part, store, recording_id) for recording_id in recordings]
            return bool(made) and all(each and each in seals for each in made)

        given, grading = parts.get("command"), parts.get("grading")
        command = None
        if given and holds(given):
            words, proxies = tuple(shlex.split(given["line"])), tuple(given.get("proxies", ()))
            command = Command(words, given["folder"], proxies, given.get("watch", ""))
        return cls(command, holds_mask(given), grading if isinstance(grading, dict) else {}, holds(grading))

    def or_refuse(self, run_name: str, how: str) -> Command:
        if self.command:
            return self.command
        why = (
            f"An argument of the command that made {run_name} is masked, so it cannot be run as stored."
            if self.masked
            else f"{run_name} was not recorded into this store by your `exec` or `run` on this machine."
        )
        raise InputError(
            f"{why} Give the command yourself: {how}. `ablate --call` needs none, and sends one call again."
        )


def _seal_of(part: Any, store: Path, recording_id: str, *, create: bool = False) -> str | None:
    if (key := _key(create=create)) is None:
        return None
    message = json.dumps([part, str(store.resolve()), recording_id, platform.node()], sort_keys=True)
    # In groups, or it would be taken for a secret and masked.
    return hmac.digest(key, message.encode(), "sha256")[:16].hex(":", 4)


def _key(*, create: bool) -> bytes | None:
    """None where the home folder cannot hold one. The command must then be given to `ablate`."""
    try:
        path = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "handoff-trace", "key")
        if create and not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Linked into place whole, since another `exec` may be making or reading it too.
            draft = path.with_suffix(f".{os.getpid()}")
            draft.touch(0o600)
            draft.write_bytes(secrets.token_bytes(32))
            try:
                path.hardlink_to(draft)
            except FileExistsError:
                pass
            finally:
                draft.unlink()
        return path.read_bytes() or None
    except (OSError, RuntimeError):
        return None
