"""`handoff-trace serve`"""

import contextlib
import signal
import time

import click

from handoff_trace.phrases import counted
from handoff_tui.commands.import_ import keep_secrets_option
from handoff_tui.commands.options import chosen_folder, store_option
from handoff_tui.wording import one_line

_PORT = click.IntRange(0, 65535)


@click.command("serve")
@click.option("--port", type=_PORT, default=4318, metavar="N", help="The HTTP port.  [default: 4318]")
@click.option(
    "--grpc-port", type=_PORT, metavar="N", help="The gRPC port.  [default: 4317; with another --port, any free one]"
)
@click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", help="Any but loopback needs a token.  [default: 127.0.0.1]"
)
@click.option("--token", metavar="TOKEN", help="Require Authorization: Bearer TOKEN.  [default: $HANDOFF_TRACE_TOKEN]")
@keep_secrets_option
@store_option
def command(port: int, grpc_port: int | None, host: str, token: str | None, keep_secrets: bool) -> None:
    """Receive spans live over OTLP, by HTTP (protobuf or JSON) and gRPC.

    Each sending process becomes a run. Other commands can read the store meanwhile. Ctrl-C stops it.
    """
    from handoff_trace.otlp.receiver import Receiver

    folder = chosen_folder()
    receiver = Receiver(
        folder, host=host, port=port, grpc_port=grpc_port, token=token, keep_secrets=keep_secrets, report=_say
    )
    signals: list[int] = []

    def stop(number: int, _: object) -> None:
        signals.append(number)
        # A second signal does not wait for the last fold. What was acknowledged is in the journal.
        signal.signal(number, signal.SIG_DFL)

    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, stop))
        with receiver:
            _say(f"Listening on {receiver.url} (OTLP/HTTP) and {receiver.grpc_url} (OTLP/gRPC), storing in {folder}.")
            _say(f"Set OTEL_EXPORTER_OTLP_ENDPOINT={receiver.url} in the sender. Ctrl-C stops.")
            while not signals:
                time.sleep(0.1)
    _say(f"Stopped. Received {counted(receiver.spans, 'span')} in {counted(receiver.runs, 'run')}.")


def _say(sentence: str) -> None:
    # A closed terminal or pipe must not fail a request.
    with contextlib.suppress(OSError):
        click.echo(one_line(sentence), err=True)
