"""Every benchmark in turn, on Linux or macOS. Keep the machine otherwise idle.

python benchmarks/all.py [--phoenix VENV] [--quick]
"""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--phoenix", metavar="VENV", help="compare with Phoenix, installing it here if need be")
    parser.add_argument("--quick", action="store_true", help="small sizes, to try the benchmarks themselves")
    options = parser.parse_args()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    # An installed program is byte-compiled, so a checkout must be allowed to be.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    failed = []
    for path in sorted(Path(__file__).parent.glob("*.py")):
        # The other files are parts that the benchmarks share.
        if path.name == Path(__file__).name or '__name__ == "__main__"' not in path.read_text(encoding="utf-8"):
            continue
        print(f"\n== {path.stem}", flush=True)
        arguments = ["--quick"] if options.quick else []
        if path.stem == "beside_phoenix":
            if not options.phoenix:
                print("Not run: pass --phoenix VENV.")
                continue
            arguments += ["--phoenix", options.phoenix]
        if subprocess.run([sys.executable, path, *arguments]).returncode:
            failed.append(path.stem)
    sys.exit(f"These did not finish: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
