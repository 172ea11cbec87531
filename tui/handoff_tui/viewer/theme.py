"""The colours, and how each role of a piece is painted in dark, in light and without colour."""

import os
from dataclasses import asdict, dataclass, replace
from functools import cache

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.theme import BUILTIN_THEMES, Theme

from handoff_tui.viewer.layout.lines import Line

DARK, LIGHT, PLAIN = "dark", "light", "plain"


@dataclass(frozen=True, slots=True)
class _Colours:
    background: str
    panel: str
    text: str
    muted: str
    faint: str
    accent: str
    good: str
    loss: str
    note: str
    model: str
    cursor: str
    removed: str
    added: str


_COLOURS = {
    DARK: _Colours(
        *("#14161f", "#1f2230", "#d9dce8", "#8d93ad", "#454b66", "#82aaff", "#7fd1a0"),
        *("#ff8591", "#f0c674", "#c3a0f5", "#2b3350", "#552530", "#1d4636"),
    ),
    LIGHT: _Colours(
        *("#fcfcfa", "#ececf0", "#24283a", "#62687f", "#bcc0d0", "#2458c5", "#17733f"),
        *("#b8202f", "#8a5d00", "#7239b8", "#dae4fb", "#fcd5d7", "#cdefd7"),
    ),
}

# The colours of a prompt's sources. None is red, which means a loss.
_SOURCES = {
    DARK: ("#82aaff", "#7fd1a0", "#f0c674", "#c3a0f5", "#5fd4dd", "#f5a97f", "#c5d96d"),
    LIGHT: ("#2458c5", "#17733f", "#8a5d00", "#7239b8", "#00707c", "#a8480a", "#5c6b00"),
}
_ROLES = {
    **{f"source{number}": f"{{{number}}}" for number in range(len(_SOURCES[DARK]))},
    "bold": "bold",
    "step": "bold {text} on {cursor}",
    "italic": "italic",
    "muted": "{muted}",
    "faint": "{faint}",
    "accent": "{accent}",
    "good": "{good}",
    "loss": "{loss}",
    "note": "{note}",
    "model": "{model}",
    "removed": "{text} on {removed}",
    "added": "{text} on {added}",
    "keyword": "bold underline {background} on {note}",
    "cut": "bold {background} on {loss}",
    "gap": "{note} on {cursor}",
    "match": "bold {background} on {note}",
    "chosen": "bold {background} on {accent}",
    "cursor": "on {cursor}",
    "resting": "on {panel}",
}
# The roles that a space does not show.
_INK_ONLY = frozenset({"bold", "muted", "faint", "accent", "good", "loss", "note", "model"})
_PLAIN_ROLES = {
    "bold": "bold",
    "italic": "italic",
    "step": "bold",
    "faint": "dim",
    "loss": "bold",
    "removed": "underline",
    "added": "underline",
    "keyword": "bold reverse",
    "cut": "bold reverse",
    "gap": "underline",
    "match": "reverse",
    "chosen": "reverse",
    "cursor": "reverse",
}


def themes() -> list[Theme]:
    ansi = BUILTIN_THEMES["ansi-dark"]
    uncoloured = dict.fromkeys(("line", "quiet"), "ansi_default")
    return [_theme(DARK), _theme(LIGHT), replace(ansi, name=PLAIN, variables=ansi.variables | uncoloured)]


def _theme(name: str) -> Theme:
    colours = _COLOURS[name]
    scrollbar = {"scrollbar": colours.faint, "scrollbar-background": colours.background}
    return Theme(
        name=name,
        dark=name == DARK,
        primary=colours.accent,
        accent=colours.accent,
        warning=colours.note,
        error=colours.loss,
        success=colours.good,
        foreground=colours.text,
        background=colours.background,
        surface=colours.background,
        panel=colours.panel,
        variables={"line": colours.faint, "quiet": colours.muted, **scrollbar},
    )


def starting_theme() -> str:
    if os.environ.get("NO_COLOR"):
        return PLAIN
    if (chosen := os.environ.get("HANDOFF_TRACE_THEME")) in (DARK, LIGHT):
        return chosen
    # Many terminals state their colours as "foreground;background", where 7 and 15 are white.
    return LIGHT if os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15") else DARK


def _style(theme: str, roles: str) -> Style:
    if theme == PLAIN:
        return Style.parse(" ".join(_PLAIN_ROLES.get(role, "") for role in roles.split()).strip() or "none")
    spelled = " ".join(_ROLES[role] for role in roles.split())
    return Style.parse(spelled.format(*_SOURCES[theme], **asdict(_COLOURS[theme])) or "none")


@cache
def _layered(theme: str, base: Style, row_role: str, roles: str) -> Style:
    return base + _style(theme, row_role) + _style(theme, roles)


def _merged(line: Line) -> Line:
    """The same look in fewer pieces, since Textual's time goes by their number."""
    merged: Line = []
    for text, roles in line:
        if not text:
            continue
        if merged and (roles == merged[-1][1] or (not roles and merged[-1][1] in _INK_ONLY and text.isspace())):
            merged[-1] = merged[-1][0] + text, merged[-1][1]
        else:
            merged.append((text, roles))
    return merged


def paint(line: Line, width: int, theme: str, base: Style, row_role: str = "") -> Strip:
    segments = [Segment(text, _layered(theme, base, row_role, roles)) for text, roles in _merged(line)]
    return Strip(Segment.adjust_line_length(segments, width, _layered(theme, base, row_role, "")), width)
