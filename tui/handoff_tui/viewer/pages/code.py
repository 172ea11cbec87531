"""The line of code that lost a value, with the lines around it."""

import linecache
import textwrap
from dataclasses import dataclass
from pathlib import Path

from handoff_tui.viewer.layout.lines import Line, fit, label
from handoff_tui.viewer.layout.stacking import Fixed, Layout, Stack
from handoff_tui.viewer.layout.wrapping import hanging

_LARGEST_FILE = 2**21
_SOURCES = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")


@dataclass(frozen=True, slots=True)
class Code:
    # "file:line"
    source: str
    # When the program ran. A file that has been saved since may have other code at that line.
    ran_ns: int
    # Where they were recorded: the text of the line, and the operation in it.
    text: str | None = None
    expression: str | None = None

    @property
    def place(self) -> tuple[Path, int] | None:
        """The file and line, if the file is source code on this machine."""
        name, _, line = self.source.rpartition(":")
        path = Path(name)
        try:
            # An imported trace can name any path, and asking about a network share would contact its host.
            if line.isdecimal() and path.suffix in _SOURCES and not name.startswith(("//", "\\\\")) and path.is_file():
                return path, int(line)
        except (OSError, ValueError):
            pass
        return None

    def layout(self, width: int, around: int) -> Layout:
        """Where the file is gone or has changed at that line, only the recorded line is shown."""
        number, lines = self.source.rpartition(":")[2], self._lines(around)
        if not any(lines.values()):
            return Fixed()
        edge = max(map(len, lines))
        return Stack(
            hanging([(f"▸ {at:>{edge}}  ", "loss bold")], self._marked(text), width)
            if at == number
            else Fixed(fit([(f"  {at:>{edge}}  ", "faint"), label(text.expandtabs(4), "muted")], width))
            for at, text in lines.items()
        )

    def _lines(self, around: int) -> dict[str, str]:
        """By line number."""
        recorded = {self.source.rpartition(":")[2]: (self.text or "").strip()}
        if (place := self.place) is None or (status := place[0].stat()).st_size > _LARGEST_FILE:
            return recorded
        name, line = str(place[0]), place[1]
        linecache.checkcache(name)
        now = linecache.getline(name, line).strip()
        if not now or (now != self.text.strip() if self.text else status.st_mtime_ns > self.ran_ns):
            return recorded
        first = max(line - around, 1)
        texts = textwrap.dedent("".join(linecache.getlines(name)[first - 1 : line + around])).strip("\n")
        skipped = next(n for n in range(first, line + 1) if linecache.getline(name, n).strip())
        return {str(at): text.rstrip() for at, text in enumerate(texts.split("\n"), skipped)}

    def _marked(self, text: str) -> Line:
        before, found, after = text.partition(self.expression) if self.expression else (text, "", "")
        return [(before, "bold"), (found, "removed bold"), (after, "bold")]
