"""What it costs to watch a program's own code: time for each operation, and memory for a million slices.

    python benchmarks/watching.py [PYTHON]

Each loop is in the program twice: as its own code, and compiled from a string, which is not watched. The two run in
turns, since a machine's speed drifts, and the least of the rounds counts. None of them leads to a prompt.
"""

import json
import sys
import tempfile
from pathlib import Path

from measuring import COMMAND, cost_of, report

SLICES = (
    "text[:80]",
    "text[:size]",
    "text[n & 7 : size + 1]",
    "page[-size:]",
    "data[:size]",
    "words[:size]",
    "words[-10:]",
)
OTHERS = ("words[0]", "fields.get('name')", "row.split(',')[0]")
LOOP = """
def loop(text="word " * 100, page="word " * 20_000, data=b"word " * 100, size=80,
         words=[f"word {{n}}" for n in range(100)], fields={{"name": 1}}, row="north,17,open"):
    began = time.process_time()
    for n in range(50_000):
        {0}
    return (time.process_time() - began) / 50_000 * 1e9
"""
TURNS = """
bare = {{"time": time}}
exec({loop!r}, bare)
figures[{operation!r}] = list(map(min, zip(*[(bare["loop"](), loop()) for _ in range(30)])))
"""
MILLION = """
import json, resource, sys
import handoff_trace as ht

def ask(prompt):
    with ht.llm_call({"model": "scripted", "messages": [{"role": "user", "content": prompt}]}) as call:
        call.reply("Noted.")

ask("The import begins.")
for n in range(1_000_000):
    line = f"Row {n} of the import reads as follows. " * 250
    line[:80]
ask("The import has ended.")
with open(sys.argv[1], "w") as out:
    json.dump(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), out)
"""


def result_of(source, folder, *command):
    Path(folder, "app.py").write_text(source)
    cost_of(*command, Path(folder, "app.py"), Path(folder, "result"))
    return json.loads(Path(folder, "result").read_text())


def stored_cuts(folder):
    from handoff_trace.spans import keys
    from handoff_trace.store.reader import Store

    with Store(folder).connect() as connection:
        query = "SELECT count(*) FROM span_rows WHERE contains(events::TEXT, ?)"
        return connection.execute(query, [keys.WATCH_EVENT]).fetchone()[0]


def main():
    python = next((word for word in sys.argv[1:] if word != "--quick"), sys.executable)
    source = "import json, sys, time\nfigures = {}\n"
    for operation in SLICES + OTHERS:
        source += (loop := LOOP.format(operation)) + TURNS.format(loop=loop, operation=operation)
    source += "with open(sys.argv[1], 'w') as out:\n    json.dump(figures, out)\n"
    with tempfile.TemporaryDirectory() as folder:
        traced = (COMMAND, "exec", "--store", Path(folder, "store"))
        for operation, (bare, watched) in result_of(source, folder, *traced, "--", python).items():
            figure = f"{watched / bare:.1f}× ({watched:.0f} ns, {bare:.0f} bare)"
            report(operation, figure, "5×" * (operation in SLICES), watched <= 5 * bare)
        unwatched, watched = (result_of(MILLION, folder, *traced, *off, "--", python) for off in (["--no-watch"], []))
        more = watched - unwatched
        report("A million slices of 10 KB texts hold", f"{more:.1f} MiB more", "50 MB", more * 2**20 < 50e6)
        report("  and store", f"{(stored := stored_cuts(Path(folder, 'store')))} cuts", "0", not stored)


if __name__ == "__main__":
    main()
