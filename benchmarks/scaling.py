"""From 100,000 to a million spans in one run: time and memory of import, check and export, then single reads.

python benchmarks/scaling.py [--quick]
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measuring import COMMAND, Cost, cost_of, report
from startup import report_start
from workload import write_spans

MEMORY_MIB = 500


def costs_at(folder: Path, spans: int) -> dict[str, Cost]:
    source, store = folder / "spans.jsonl", ("--store", folder / f"store-{spans}")
    write_spans(source, spans)
    costs = {"import": cost_of(COMMAND, "import", source, *store)}
    source.unlink()
    costs["check"] = cost_of(COMMAND, "check", *store, status=1)
    for name, path in (("export, OTLP/JSON", folder / "out.json"), ("export, Parquet", folder / "out.parquet")):
        costs[name] = cost_of(COMMAND, "export", "-o", path, *store)
        path.unlink()
    return costs


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def report_reads(folder: Path, spans: int) -> None:
    # Imported last, to keep this process small while it measures others.
    import handoff_trace as ht
    from handoff_trace.record.recorder import end_recordings
    from handoff_trace.store.reader import Store

    store = Store(folder)
    (run,) = store.runs()
    if run.spans != spans:
        sys.exit(f"Of {spans:,} spans, the store has {run.spans:,}.")
    chance = random.Random(0)
    entries = [chance.choice(page.entries()) for page in chance.choices(store.index(run.id), k=100)]
    times = [milliseconds(lambda entry=entry: store.trace(run.id, entry.id)) for entry in entries]
    median, p95 = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    report("fetching one trace", f"{median:.0f} ms; p95 {p95:.0f} ms", "50 ms", p95 < 50)
    with ht.run("live", store=folder):
        times = []
        for _ in range(20):
            with ht.step("step"):
                times.append(milliseconds(store.runs))
        idle = statistics.median(milliseconds(store.revision) for _ in range(20))
    end_recordings()
    report("a poll while another run is recorded", f"{statistics.median(times):.0f} ms; {idle:.2f} ms with nothing new")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="from 2,000 to 20,000 spans, to try the benchmark itself")
    small, large = (2_000, 20_000) if parser.parse_args().quick else (100_000, 1_000_000)
    with tempfile.TemporaryDirectory(prefix="handoff-trace-") as scratch:
        folder = Path(scratch)
        before, after = costs_at(folder, small), costs_at(folder, large)
        print(f"From {small:,} to {large:,} spans")
        for name, cost in after.items():
            growth = cost.cpu_seconds / before[name].cpu_seconds
            times = f"{growth:.1f}× ({before[name].cpu_seconds:.1f} to {cost.cpu_seconds:.1f} s"
            report(f"{name}: CPU time", f"{times}; on the clock {cost.seconds:.0f} s)", "10×", growth <= 10)
            memory = f"{before[name].peak_mib:.0f} to {cost.peak_mib:.0f} MiB"
            report(f"{name}: peak memory", memory, f"{MEMORY_MIB} MiB", cost.peak_mib < MEMORY_MIB)
        print(f"At {large:,} spans")
        report_start({"ls": ["ls", "--store", folder / f"store-{large}"]})
        report_reads(folder / f"store-{large}", large)


if __name__ == "__main__":
    main()
