"""Commands that replace the variable by which tracing loads, as `PYTHONPATH=src python app.py` in a Makefile does.

For these alone, a folder of launchers goes first on the PATH. Each puts our entry back, and starts the real program.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_SETTING = re.compile(r"\b(PYTHONPATH|NODE_OPTIONS)\s*(?:[:?]?=|: )(?!.*\$[({]?\1\b)")
_BY_PATH = {
    "PYTHONPATH": re.compile(r"/(?:python[\d.]*|pytest)(?![\w./-])|/activate\b"),
    "NODE_OPTIONS": re.compile(r"/node(?![\w./-])"),
}
_SANDBOX = re.compile(r"(?:\bnode|NODE_OPTIONS)\b[^\n;&|]*?(--(?:experimental-)?permission)(?![\w=-])")
_RECIPES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    **dict.fromkeys(("npm", "pnpm", "yarn"), ("package.json",)),
}
_READ_BYTES = 2**18
_LAUNCHER = """#!/bin/sh
ours={ours} here={here}
case "${{{variable}-}}" in *"$ours"*) ;; *) export {variable}="$ours${{{variable}:+{separator}${variable}}}" ;; esac
real=$(IFS=:; set -f; for folder in $PATH; do
  [ "$folder" != "$here" ] && [ -f "$folder/{name}" ] && [ -x "$folder/{name}" ] && echo "$folder/{name}" && break
done)
exec "${{real:?{name}: not found}}" "$@"
"""


class Override(NamedTuple):
    variable: str
    # "the command", or a file and line.
    place: str
    # All of that command or file.
    text: str

    @property
    def unseen(self) -> str | None:
        """What no launcher can reach, if the text seems to start it."""
        language, separator = ("Python", ":") if self.variable == "PYTHONPATH" else ("Node.js", " ")
        if os.name == "posix" and not _BY_PATH[self.variable].search(self.text):
            return None
        return (
            f"any {language} that is started by its path, since {self.place} replaces {self.variable}, by which "
            f'tracing loads: keep the old value, as in {self.variable}="yours{separator}${self.variable}"'
        )


def overrides_in(words: Sequence[str], folder: str) -> list[Override]:
    found: dict[str, Override] = {}
    # A program's own arguments are its business.
    for name, text in () if re.fullmatch(r"python[\d.]*|node", Path(words[0]).stem) else _texts(words, Path(folder)):
        for setting in _SETTING.finditer(text):
            line = text.count("\n", 0, setting.start()) + 1
            found.setdefault(setting[1], Override(setting[1], f"{name}:{line}" if name else "the command", text))
    return list(found.values())


def sandbox_in(words: Sequence[str], folder: str) -> str | None:
    """A phrase for "Not seen", if the command starts a Node.js that would fail on being told to read the hook."""
    own = f"NODE_OPTIONS={os.environ.get('NODE_OPTIONS', '')}"
    found = _SANDBOX.search("\n".join([own, *(text for _, text in _texts(words, Path(folder)))]))
    return found and f"calls that Node.js makes without --proxy, since {found[1]} keeps tracing from loading"


def with_launchers(overrides: Sequence[Override], ours: Mapping[str, str], folder: Path) -> dict[str, str]:
    """The new PATH, if one is needed. `ours` gives each variable's entry."""
    overrides = [each for each in overrides if each.variable in ours]
    if not overrides or os.name != "posix":
        return {}
    folder.mkdir()
    for variable, _, text in overrides:
        words = {"python", "python3", "pytest", *re.findall(r"[\w.-]+", text)}
        names = filter(_starts_python, words) if variable == "PYTHONPATH" else ["node"]
        fields = {"ours": shlex.quote(ours[variable]), "here": shlex.quote(str(folder)), "variable": variable}
        for name in filter(shutil.which, names):
            separator = ":" if variable == "PYTHONPATH" else " "
            (folder / name).write_text(_LAUNCHER.format(name=name, separator=separator, **fields))
            (folder / name).chmod(0o700)
    return {"PATH": f"{folder}:{os.environ.get('PATH', os.defpath)}"}


def _texts(words: Sequence[str], folder: Path) -> Iterator[tuple[str, str]]:
    """The command, and each script or file of recipes that it names."""
    yield "", (line := " ".join(words))
    parts = line.split()
    names = [recipe for part in parts for recipe in _RECIPES.get(Path(part).name, ())]
    for name in names + [part for part in parts if part.endswith((".sh", ".bash", ".mk"))]:
        yield Path(name).name, _start_of(folder / name, _READ_BYTES)
    if re.match(r"#!.*sh\b", _start_of(folder / words[0], 80)):
        yield Path(words[0]).name, _start_of(folder / words[0], _READ_BYTES)


def _starts_python(name: str) -> bool:
    path = shutil.which(name)
    return bool(
        path and (re.fullmatch(r"python[\d.]*|uv", name) or re.match(r"#!.*python", _start_of(Path(path), 256)))
    )


def _start_of(path: Path, size: int) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open(encoding="utf-8", errors="replace") as file:
                return file.read(size)
    return ""
