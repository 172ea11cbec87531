"""How the two sides of a diff share the width: beside each other, or one above the other."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from handoff_tui.viewer.layout.lines import Styled, fit
from handoff_tui.viewer.layout.stacking import Beside, Fixed, Layout, Margin, Stack

REMOVED: Styled = ("− ", "loss bold")
ADDED: Styled = ("+ ", "good bold")
Side = Callable[[int], Layout]


@dataclass(frozen=True, slots=True)
class Sides:
    width: int
    unified: bool = False
    collapsed: bool = True
    # The expected keywords that were lost.
    keywords: re.Pattern[str] | None = None
    indent: int = 0

    @property
    def column(self) -> int:
        return self.width if self.unified else (self.width - 3) // 2

    @property
    def room(self) -> int:
        return self.column - self.indent

    def deeper(self) -> "Sides":
        return replace(self, indent=self.indent + 2)

    def differing(self, produced: Side | None, seen: Side | None) -> Layout:
        left, right = (self._placed(side) if side else Fixed() for side in (produced, seen))
        return Stack([left, right]) if self.unified else Beside(left, right, self.column)

    def same(self, side: Side) -> Layout:
        layout = self._placed(lambda width: Margin(side(width - 2), [("  ", "")]))
        return layout if self.unified else Beside(layout, layout, self.column)

    def skipped(self, what: str) -> Layout:
        text = f" {what} the same · f expands "
        rule = "┄" * max((self.width - len(text)) // 2, 0)
        return Fixed(fit([(rule, "faint"), (text, "muted"), (rule, "faint")], self.width))

    def _placed(self, side: Side) -> Layout:
        return Margin(side(self.room), [(" " * self.indent, "")]) if self.indent else side(self.room)
