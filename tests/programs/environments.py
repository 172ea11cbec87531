"""Make the environments of real frameworks: `python -m tests.programs.environments FOLDER [lowest]`."""

import json
import subprocess
import sys
import venv
from pathlib import Path


def make(home, packages):
    """It holds nothing of ours. One that already has these packages is kept."""
    stamp = home / "packages.json"
    if stamp.exists() and json.loads(stamp.read_text()) == packages:
        return
    venv.create(home, clear=True, symlinks=True, with_pip=True)
    subprocess.run([home / "bin/pip", "install", "-q", "uv"], check=True)
    subprocess.run([home / "bin/uv", "pip", "install", "-q", "--compile-bytecode", "-p", home, *packages], check=True)
    stamp.write_text(json.dumps(packages))


if __name__ == "__main__":
    listed = Path(__file__).with_name("-".join(["environments", *sys.argv[2:]]) + ".json")
    for name, packages in json.loads(listed.read_text()).items():
        make(Path(sys.argv[1], name).absolute(), packages)
