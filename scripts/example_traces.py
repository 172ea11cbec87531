"""Write traces/examples/ from real runs: the relay on its recording, and the LangGraph example."""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMMANDS = {
    "relay": ["run", "relay", "--limit", "2", "--replay", "runners/handoff_runners/recordings/relay.jsonl"],
    "release-vote": ["exec", "--", sys.executable, "examples/langgraph_release.py"],
}


def main() -> None:
    for name, command in COMMANDS.items():
        with tempfile.TemporaryDirectory() as store:
            tool = [sys.executable, "-m", "handoff_tui", "--store", store]
            subprocess.run([*tool, *command], cwd=ROOT, check=True, capture_output=True)
            spans = subprocess.check_output([*tool, "export", "--format", "otlp-json"], encoding="utf-8")
        # Source lines are kept relative to the checkout.
        (ROOT / "traces" / "examples" / f"{name}.json").write_text(spans.replace(f"{ROOT}/", ""), encoding="utf-8")


if __name__ == "__main__":
    main()
