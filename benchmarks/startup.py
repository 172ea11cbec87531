"""How soon `--help` and `ls` answer, beside `python -c "import duckdb"`.

python benchmarks/startup.py [--quick]
"""

import statistics
import sys
import tempfile
from collections.abc import Mapping, Sequence

from measuring import COMMAND, cost_of, report

TARGET = 3
PROGRAM = """
import sys
import handoff_trace as ht
for number in range(20):
    with ht.run(str(number), store=sys.argv[1]), ht.step("step"):
        pass
"""


def report_start(commands: Mapping[str, Sequence[object]]) -> None:
    """Medians, taken in turns after one round to warm up."""
    lines = {"": [sys.executable, "-c", "import duckdb"]} | {name: [COMMAND, *rest] for name, rest in commands.items()}
    rounds = [
        {name: cost_of(*line).seconds for name, line in lines.items()}
        for _ in range(4 if "--quick" in sys.argv else 16)
    ]
    medians = {name: statistics.median(times[name] for times in rounds[1:]) for name in lines}
    bare = medians.pop("")
    for name, seconds in medians.items():
        figure = f"{seconds / bare:.2f}× importing DuckDB ({1000 * seconds:.0f} and {1000 * bare:.0f} ms)"
        report(name, figure, f"{TARGET}×", seconds < TARGET * bare)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="handoff-trace-") as store:
        cost_of(sys.executable, "-c", PROGRAM, store)
        report_start({"--help": ["--help"], "ls, 20 runs": ["ls", "--store", store]})


if __name__ == "__main__":
    main()
