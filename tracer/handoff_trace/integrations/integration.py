"""What an integration declares. It is data alone, so a package that the program never imports costs nothing."""

from collections.abc import Mapping
from typing import NamedTuple


class Advice(NamedTuple):
    """What to change in a framework, for findings of these kinds at one of its steps."""

    kinds: tuple[str, ...]
    text: str
    # It applies only where the step recorded this setting, whose value then replaces "{}" in the text.
    setting: str | None = None


class Integration(NamedTuple):
    """One package that is traced. To add one, write the file that hooks it, and list it in a table:

        Integration(
            package="smolagents",
            hooks={"smolagents": "frameworks.smolagents:install"},
            versions=("1.20", "2"),
            advice=(Advice(("truncated",), "Raise max_print_outputs_length, now {}.", "max_print_outputs_length"),),
        )

    Once the program has imported `smolagents`, `install` in `integrations/frameworks/smolagents.py` is called with
    that module. A version outside `versions`, or a hook that fails, gives one warning that names the package.
    """

    # Its name as pip knows it. A step that it records has this as its framework.
    package: str
    # For each module to wait for, the "file:function" under `integrations` that is called with it.
    hooks: Mapping[str, str]
    # The lowest supported version, and the first that is not. Without them, any is hooked.
    versions: tuple[str, str] | None = None
    advice: tuple[Advice, ...] = ()
    # It stores the program's own OpenTelemetry spans, which is done only under `exec`.
    opentelemetry: bool = False
