"""CPU time to diff long texts, beside difflib, and how finding cuts grows with a trace's steps and payloads.

python benchmarks/detection.py [--quick]
"""

import difflib
import json
import random
import sys
import time
from collections.abc import Callable

from measuring import report

from handoff_trace.analysis.analyse import analyse
from handoff_trace.dialects import read_trace
from handoff_trace.spans import keys
from handoff_trace.spans.span import Span
from handoff_tui.reports.word_diff import diff_words

CHANCE = random.Random(0)
WORDS = ["".join(CHANCE.choices("abcdefghijklmnop", k=CHANCE.randint(2, 8))) for _ in range(5000)]
# Four times the input may cost this many times as much; a quadratic stage would cost sixteen.
GROWTH = 6


def prose(characters: int) -> str:
    return " ".join(CHANCE.choices(WORDS, k=characters // 6))


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def chain(steps: int, characters: int) -> float:
    """Each call's prompt holds the reply before it; every tenth holds only its first half."""
    spans, reply = [], "Begin."
    for number in range(steps):
        prompt = f"Go on:\n{reply[: characters // 2 + 1] + '...' if number % 10 == 1 else reply}"
        reply = prose(characters)
        sides = {keys.INPUT_MESSAGES: prompt, keys.OUTPUT_MESSAGES: reply}
        attributes = {key: json.dumps([{"content": text}]) for key, text in sides.items()} | {keys.OPERATION: "chat"}
        times = {"start_ns": 2 * number, "end_ns": 2 * number + 1}
        spans.append(Span(run_id="r", trace_id="t", span_id=str(number), name="chat", attributes=attributes, **times))
    found = []
    seconds = cpu_seconds(lambda: found.extend(analyse(read_trace(spans)).findings))
    if (cuts := sum(finding.is_loss for finding in found)) != len(range(1, steps, 10)):
        sys.exit(f"{cuts} cuts were found in {steps} calls")
    return seconds


def main() -> None:
    steps, characters = (200, 100_000) if "--quick" in sys.argv else (2000, 5_000_000)
    old = prose(min(characters, 1_000_000))
    new = " ".join(word if place % 500 else "changed" for place, word in enumerate(old.split()))
    ours = cpu_seconds(lambda: diff_words(old, new))
    theirs = cpu_seconds(lambda: difflib.SequenceMatcher(None, old.split(), new.split()).get_opcodes())
    report(f"Word diff of {len(old) / 1e6:.1f} MB", f"{ours / theirs:.3f} of difflib's time", "under 1", ours < theirs)
    for what, small, large in (
        (f"{steps:,} to {4 * steps:,} calls in a trace", chain(steps, 1000), chain(4 * steps, 1000)),
        (
            f"{characters / 1e6:g} to {4 * characters / 1e6:g} MB payloads",
            chain(2, characters),
            chain(2, 4 * characters),
        ),
    ):
        report(what, f"{large / small:.1f} times the CPU ({large:.2f} s)", f"under {GROWTH}", large / small < GROWTH)


if __name__ == "__main__":
    main()
