"""`--proxy NAME[=URL]`: checking the addresses, and running forwarder.py for as long as the program runs."""

import json
import os
import re
import subprocess
import sys
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from handoff_trace.errors import InputError, ServiceError

# -I keeps out PYTHONPATH and the working folder; the path that it needs is handed over instead.
_CHILD = "import sys; sys.path[:] = sys.argv[1:]; from handoff_trace.runtime.proxy.forwarder import main; main()"


@contextmanager
def forwarding(proxies: Sequence[str], link: Mapping[str, object]) -> Iterator[tuple[dict[str, str], dict[str, str]]]:
    """Yields each variable's new value, and by each local "host:port" the origin of its server.

    `link` says how to reach the recorder. On the way out, the recorder has been sent every call.
    """
    servers = {name: (url, _proxy_for(name, url)) for name, url in map(_address_of, proxies)}
    command = [sys.executable, "-I", "-c", _CHILD, *filter(None, sys.path)]
    # In a session of its own it outlives a Ctrl-C, after which the program may still make calls.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdin
        assert process.stdout
        # An address may hold a password, which a command line would show to every user.
        os.write(process.stdin.fileno(), f"{json.dumps({**link, 'servers': servers})}\n".encode())
        if not (ready := process.stdout.readline()):
            raise ServiceError("The forwarder of --proxy did not start, for the reason above. The command was not run.")
        variables, origins = json.loads(ready)
        yield variables | _past_the_proxy(), origins


def _address_of(proxy: str) -> tuple[str, str]:
    name, is_given, url = proxy.partition("=")
    example = "https://api.openai.com/v1"
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise InputError(f"--proxy takes the name of a variable first, as in --proxy OPENAI_BASE_URL={example}.")
    if not (url := (url if is_given else os.environ.get(name, "")).strip()):
        raise InputError(f"{name} is not set, so --proxy has nowhere to forward to. Say where: --proxy {name}=URL.")
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.hostname.encode("idna") and parts.port != 0:
            return name, url
    raise InputError(f"The address for {name} is not a whole URL. Give one like this: --proxy {name}={example}.")


def _proxy_for(name: str, url: str) -> str | None:
    parts = urlsplit(url)
    known = {} if urllib.request.proxy_bypass(parts.netloc.rpartition("@")[2]) else urllib.request.getproxies()
    if not (via := known.get(parts.scheme) or known.get("all")):
        return None
    via = via if "://" in via else f"http://{via}"
    if (scheme := urlsplit(via).scheme) not in ("http", "https"):
        raise InputError(
            f"--proxy {name} cannot reach its server through your {scheme} proxy. "
            f"Set {parts.scheme}_proxy to an HTTP proxy, or add {parts.hostname} to no_proxy."
        )
    return via


def _past_the_proxy() -> dict[str, str]:
    """The user's proxy is the forwarder's to use now, and could not reach it."""
    if not urllib.request.getproxies_environment().keys() - {"no"}:
        return {}
    own = {name: os.environ.get(name, os.environ.get(name.swapcase(), "")) for name in ("no_proxy", "NO_PROXY")}
    return {name: hosts if hosts == "*" else f"{hosts},127.0.0.1".lstrip(",") for name, hosts in own.items()}
