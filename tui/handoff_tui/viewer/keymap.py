"""The keys as the help, the command palette and the manual list them, all read from the real bindings."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import key_to_character
from textual.screen import Screen

from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.screens.compare import CompareScreen
from handoff_tui.viewer.screens.diff import DiffScreen
from handoff_tui.viewer.screens.limits import LimitsScreen
from handoff_tui.viewer.screens.pair import PairScreen
from handoff_tui.viewer.screens.prompt import PromptScreen
from handoff_tui.viewer.screens.replay import ReplayScreen
from handoff_tui.viewer.screens.run import RunScreen
from handoff_tui.viewer.screens.runs import RunsScreen
from handoff_tui.viewer.screens.search import SearchScreen
from handoff_tui.viewer.screens.timeline import TimelineScreen
from handoff_tui.viewer.screens.trace import TraceScreen
from handoff_tui.viewer.screens.why import WhyScreen
from handoff_tui.viewer.widgets.flow_map import FlowMap
from handoff_tui.viewer.widgets.pane import Pane
from handoff_tui.viewer.widgets.trace_view import TraceView

# Each title, the screens that it applies to, and the classes whose bindings it lists.
SECTIONS: tuple[tuple[str, tuple[type[ViewerScreen], ...], tuple[type[DOMNode], ...]], ...] = (
    ("Everywhere", (ViewerScreen,), (ViewerScreen,)),
    ("Any pane", (ViewerScreen,), (Pane,)),
    ("Runs", (RunsScreen,), (RunsScreen,)),
    ("A run", (RunScreen,), (RunScreen,)),
    ("The flow", (RunScreen, CompareScreen), (FlowMap,)),
    ("A trace", (TraceScreen, PairScreen), (TraceView, TraceScreen)),
    ("A diff", (DiffScreen,), (DiffScreen,)),
    ("Why", (WhyScreen,), (WhyScreen,)),
    ("Prompts", (TimelineScreen,), (TimelineScreen,)),
    ("A prompt", (PromptScreen,), (PromptScreen,)),
    ("Limits", (LimitsScreen,), (LimitsScreen,)),
    ("A replay", (ReplayScreen,), (ReplayScreen,)),
    ("A comparison", (CompareScreen,), (CompareScreen,)),
    ("Search", (SearchScreen,), (SearchScreen,)),
)
_ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}


def keys_of(owners: tuple[type[DOMNode], ...]) -> list[tuple[list[str], str]]:
    """Each binding's keys, and what they do."""
    bindings = [binding for owner in owners for binding in owner.BINDINGS if isinstance(binding, Binding)]
    return [(list(map(_spelled, b.key.split(","))), b.tooltip or b.description) for b in bindings]


def help_sections(about: type[ViewerScreen]) -> list[tuple[str, list[tuple[str, str]]]]:
    """Each title with its keys, those of the given screen first."""
    ordered = sorted(SECTIONS, key=lambda each: (not issubclass(about, each[1]), ViewerScreen in each[1]))
    return [(title, [(" ".join(keys), what) for keys, what in keys_of(owners)]) for title, _, owners in ordered]


def palette_commands(app: App[None], screen: Screen[Any]) -> Iterator[SystemCommand]:
    offered = {"app.command_palette"}
    for node, binding, enabled, _ in screen.active_bindings.values():
        if enabled and binding.action not in offered and not isinstance(node, Pane | App):
            offered.add(binding.action)
            run = partial(app.run_action, binding.action, node)
            yield SystemCommand(binding.tooltip or binding.description, f"Key: {_spelled(binding.key)}", run)


def _spelled(key: str) -> str:
    character = "/" if key == "slash" else key_to_character(key)
    return _ARROWS.get(key) or (character if character and character.isprintable() and character != " " else key)
