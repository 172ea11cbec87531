"""The `handoff-trace` entry point."""

import atexit
import gc
import importlib
import io
import sys
from typing import Any

import click

from handoff_trace.errors import HandoffTraceError
from handoff_tui.commands.options import abandon_output, store_option
from handoff_tui.wording import visible

# Summaries live here so that `--help` imports no command.
COMMANDS = {
    "demo": "See the whole product on a recording, with no model and no network.",
    "exec": "Trace an unmodified program and report what it loses.",
    "run": "Run pipelines over a set of tasks.",
    "view": "Inspect runs and their handoff diffs.",
    "check": "Print the findings with their diffs; exit 1 on a loss.",
    "why": "Follow one fact through a run, to where it vanished.",
    "show": "Print one trace as plain text: steps, prompts, replies and findings.",
    "summary": "Print accuracy, tokens and latency, and compare runs.",
    "ablate": "Undo or remove a handoff or step, and measure the change.",
    "audit": "Read a LangGraph graph for hazards, without running it.",
    "import": "Store the spans in OTLP or Jaeger files.",
    "serve": "Receive spans live over OTLP.",
    "export": "Send runs to Jaeger or any OTLP endpoint, or write a file.",
    "ls": "List runs.",
    "rm": "Delete runs.",
    "sql": "Query the store.",
}
# `report` is not listed: `init()` runs it as a program exits.
_MODULES = {"import": "commands.import_", "report": "ending"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS and cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"handoff_tui.{_MODULES.get(cmd_name, f'commands.{cmd_name}')}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            abandon_output(error)
            ctx.exit(3)
        except HandoffTraceError as error:
            click.echo(f"handoff-trace: {visible(str(error))}", err=True)
            ctx.exit(error.exit_status)
        except KeyboardInterrupt:
            click.echo("handoff-trace: interrupted.", err=True)
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="handoff-trace", prog_name="handoff-trace")
@store_option
def cli() -> None:
    """Find what an agent pipeline loses between its steps, why, and whether it mattered."""


def main() -> None:
    # A pipe or a legacy console may not take every character of a payload.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Spans and findings are many objects with few cycles. At the default, collecting takes a fifth of the time.
    gc.set_threshold(100_000)
    # Nor are they worth collecting on the way out.
    atexit.register(gc.freeze)
    cli(prog_name="handoff-trace")
