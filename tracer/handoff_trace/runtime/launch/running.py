"""Running a command in the foreground as a shell would: its streams, signals and exit status are its own."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

from handoff_trace.errors import InputError

_PASSED_ON = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGINT", "SIGQUIT")
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT")


def run_in_foreground(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """The command's exit status, or the negated number of the signal that killed it."""
    process: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        if process is None:
            early.append(number)
        # A terminal sends these to the whole group, and a second Ctrl-C would cut the program's clean-up short.
        elif not (signal.Signals(number).name in _FROM_KEYBOARD and _has_the_terminal()):
            process.send_signal(number)

    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    # One that is ignored, as under nohup, stays ignored for the program too.
    before = {n: signal.signal(n, pass_on) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    try:
        process = _start(command, environment)
        for number in early:
            process.send_signal(number)
        return process.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def exit_like(status: int) -> None:
    """End this process as the command ended, so that a shell's loop stops on Ctrl-C."""
    if status < 0:
        if -status in (signal.SIGINT, signal.SIGTERM):
            sys.stdout.flush()
            signal.signal(-status, signal.SIG_DFL)
            signal.raise_signal(-status)
        status = 128 - status
    sys.exit(status)


def _start(command: Sequence[str], environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        program = command[0]
        advice = f"Try `handoff-trace exec -- python {program}`." if program.endswith(".py") else "Check its name."
        failure = InputError(f'Cannot run "{program}": {error.strerror}. {advice}')
        failure.exit_status = 127 if isinstance(error, FileNotFoundError) else 126
        raise failure from None


def _has_the_terminal() -> bool:
    if sys.platform == "win32":
        return True
    with contextlib.suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
