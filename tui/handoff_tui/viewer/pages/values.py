"""A payload as text, or as a tree of its keys."""

import json
import re
from collections.abc import Iterable

from handoff_trace.model.payloads import as_text
from handoff_trace.spans.payload import OMITTED, OPAQUE, UNRECORDED, Payload, is_unknown
from handoff_tui.viewer.layout.lines import Line, width_of
from handoff_tui.viewer.layout.stacking import Fixed, Layout, Margin, Stack
from handoff_tui.viewer.layout.wrapping import Wrapped, hanging, paragraph
from handoff_tui.wording import split_code

INDENT: Line = [("  ", "")]
# Past these a tree is too narrow to read or too slow to build, and the value is shown as JSON.
NARROWEST, _MOST_MEMBERS = 20, 2000


def is_tree(value: Payload) -> bool:
    return isinstance(value, dict | list) and bool(value) and not is_unknown(value)


def spelled(value: Payload) -> str:
    """A value as text, where an empty or unrecorded one can be told from nothing."""
    if value is UNRECORDED:
        return "(not recorded)"
    if is_unknown(value):
        reason = f"a {value[OPAQUE]}" if OPAQUE in value else value[OMITTED]
        return f"(not recorded: {reason}) {value.get('text', '')}".rstrip()
    return json.dumps(value) if value == "" else as_text(value, indent=2)


def name_of(member: str | int) -> str:
    return f"[{member}]" if isinstance(member, int) else f"{member}:"


def sentence(text: str, role: str = "") -> Line:
    """One of our own sentences, whose names stand between backticks."""
    return [(part, "accent" if place % 2 else role) for place, part in enumerate(split_code(text))]


def picked_out(text: str, role: str, keywords: re.Pattern[str] | None) -> Line:
    if keywords is None:
        return [(text, role)]
    return [(part, "keyword" if place % 2 else role) for place, part in enumerate(keywords.split(text)) if part]


def keyword_pattern(words: Iterable[str]) -> re.Pattern[str] | None:
    longest_first = sorted(words, key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first))})", re.IGNORECASE) if longest_first else None


def value_layout(value: Payload, width: int, role: str = "", keywords: re.Pattern[str] | None = None) -> Layout:
    if not is_tree(value) or width < NARROWEST or len(value) > _MOST_MEMBERS:
        return Wrapped(picked_out(spelled(value), "muted" if is_unknown(value) else role, keywords), width)
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return Stack(member_layout(name, item, width, role, keywords) for name, item in members)


def member_layout(
    name: str | int, value: Payload, width: int, role: str = "", keywords: re.Pattern[str] | None = None
) -> Layout:
    title, title_role = name_of(name), role or ("muted" if isinstance(name, int) else "accent")
    prefix: Line = [(f"{title} ", title_role)]
    if title.isprintable() and width_of(prefix) <= width // 2:
        if isinstance(name, int):
            return Margin(value_layout(value, width - width_of(prefix), role, keywords), prefix)
        if not is_tree(value) and (len(text := spelled(value)) < width or width_of(prefix) <= width // 4):
            return hanging(prefix, picked_out(text, role, keywords), width)
    inner = value_layout(value, width - width_of(INDENT), role, keywords)
    return Stack([paragraph(title, width, title_role), Margin(inner, INDENT)])


def labelled(rows: Iterable[tuple[str, Line]], width: int) -> Layout:
    """Short facts, each after its label."""
    facts = [(title, line) for title, line in rows if line]
    if not facts:
        return Fixed()
    edge = max(len(title) for title, _ in facts) + 2
    return Stack(hanging([(title.ljust(edge), "muted")], line, width) for title, line in facts)
