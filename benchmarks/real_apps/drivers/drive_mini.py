"""mini-swe-agent with its shipped mini.yaml, on a tiny repository in the working folder."""

import os
from pathlib import Path

import yaml
from kit import SRC, prose, serve
from scripted import call

# None stands for a reply with no tool call.
COMMANDS = [
    *("ls", "cat NOTES.md", "cat build.log", None, "cat price.py"),
    "sed -i 's/tax \\* len(items)/tax * subtotal/' price.py && cat price.py",
    "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
]
TASK = "The invoice total is wrong: tax is charged per item. See NOTES.md and build.log, and fix price.py.\n\n"


def main():
    os.environ.update(MSWEA_SILENT_STARTUP="1", MSWEA_COST_TRACKING="ignore_errors", MSWEA_GLOBAL_CONFIG_DIR="cfg")
    os.environ["MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT"] = "1"
    repo = Path("repo").resolve()
    repo.mkdir(exist_ok=True)
    (repo / "NOTES.md").write_text(prose("notes", 10))
    (repo / "build.log").write_text(prose("log", 220, per=1))
    (repo / "price.py").write_text(
        "def total(items, tax):\n    subtotal = sum(i.price for i in items)\n    return subtotal + tax * len(items)\n"
    )
    commands = iter(COMMANDS)
    serve(lambda *_: ("agent", call("bash", command=step) if (step := next(commands)) else prose("think", 5)))
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.environments.local import LocalEnvironment
    from minisweagent.models.litellm_model import LitellmModel

    config = yaml.safe_load((SRC / "minisweagent/config/mini.yaml").read_text())
    config["agent"].pop("mode", None)
    model = LitellmModel(model_name="openai/gpt-4o", **config["model"])
    agent = DefaultAgent(model, LocalEnvironment(cwd=str(repo), **config["environment"]), **config["agent"])
    print(agent.run(TASK + prose("task", 3)))
