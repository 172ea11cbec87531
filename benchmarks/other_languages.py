"""The time that recording adds to a Node.js program's calls, by the hook and by --proxy, beside Portkey's gateway.

python benchmarks/other_languages.py [--packages FOLDER] [--quick]
"""

import argparse
import json
import os
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from measuring import COMMAND, report

# On the newest release of its server, the gateway fails every stream.
PACKAGES = ("openai@6.49.0", "@portkey-ai/gateway@1.15.2", "@hono/node-server@1.13.8")
GATEWAY = "node_modules/@portkey-ai/gateway/build/start-server.js"
# The gateway has no option for the address that it listens on, or for how long it keeps a connection. It has no
# telemetry, and reaches only the server that a request's headers name.
ON_LOOPBACK = """data:text/javascript,import { Server } from "node:net"; const { listen } = Server.prototype;
Server.prototype.listen = function (port, ...rest) {
  this.keepAliveTimeout = 600000; return listen.call(this, port, "127.0.0.1", rest.at(-1)); };"""
PROGRAM = Path(__file__).with_suffix(".mjs")


def started(stack: ExitStack, *command: str) -> "subprocess.Popen[bytes]":
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    stack.callback(process.terminate)
    return process


def start_gateway(stack: ExitStack) -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
    gateway = started(stack, "node", "--import", ON_LOOPBACK, GATEWAY, "--headless", f"--port={address[1]}")
    while gateway.poll() is None:
        with socket.socket() as probe:
            if not probe.connect_ex(address):
                return f"http://127.0.0.1:{address[1]}/v1"
        time.sleep(0.2)
    raise SystemExit("The gateway did not start.")


def times_of(way: list[str], variables: dict[str, str], calls: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="handoff-trace-") as store:
        environment = os.environ | variables | {"HANDOFF_TRACE_STORE": store}
        command = [*way, "node", PROGRAM.name, "ask", str(calls)]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            said = process.stderr.readline()
            # All is stored by the first line of the closing report. Its analysis is not what is measured here.
            process.terminate()
            if not (line := process.stdout.readline()):
                raise SystemExit(f"{command} failed: {(said + process.stderr.read()).decode()}")
        result = json.loads(line)
        if way:
            counting = [COMMAND, "sql", "SELECT count(*) FROM spans WHERE kind = 'llm'"]
            counted = subprocess.run(counting, env=environment, capture_output=True, text=True, check=True).stdout
            assert str(result["made"]) in counted.replace(",", ""), f"{result['made']} calls were made, and {counted}"
    return result["times"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packages", metavar="FOLDER", help="where npm installs the SDK and the gateway")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(options.packages or stack.enter_context(tempfile.TemporaryDirectory(prefix="handoff-trace-")))
        folder.mkdir(exist_ok=True)
        shutil.copy(PROGRAM, folder)
        os.chdir(folder)
        installing = ["npm", "install", "--prefix", ".", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
        subprocess.run([*installing, *PACKAGES], check=True)
        url = f"http://127.0.0.1:{int(started(stack, 'node', PROGRAM.name, 'serve').stdout.readline())}/v1"
        routing = json.dumps({"x-portkey-provider": "openai", "x-portkey-custom-host": url})
        direct = {"OPENAI_BASE_URL": url}
        ways = {
            "direct": ([], direct),
            "Portkey": ([], {"OPENAI_BASE_URL": start_gateway(stack), "HEADERS": routing}),
            "hook": ([COMMAND, "exec", "--"], direct),
            "--proxy": ([COMMAND, "exec", "--proxy", "OPENAI_BASE_URL", "--", "env", "-u", "NODE_OPTIONS"], direct),
        }
        calls, count = (40, 1) if options.quick else (200, 3)
        rounds = [{name: times_of(*way, calls) for name, way in ways.items()} for _ in range(count)]
    for measure in rounds[0]["direct"]:
        medians = {name: statistics.median(each[name][measure] for each in rounds) for name in ways}
        bare = medians.pop("direct")
        added = {name: milliseconds - bare for name, milliseconds in medians.items()}
        figure = f"{bare:.1f} ms direct; " + ", ".join(f"{name} {more:+.1f}" for name, more in added.items())
        report(measure, figure, "less than Portkey", max(added["hook"], added["--proxy"]) < added["Portkey"])


if __name__ == "__main__":
    main()
