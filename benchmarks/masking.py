"""How many made-up secrets masking misses, and how much ordinary prose and code it masks.

The ordinary text is what every checkout has: Python's standard library, and the descriptions of the installed packages.

    python benchmarks/masking.py [--quick] [--show]
"""

import argparse
import importlib.metadata
import random
import re
import sys
import sysconfig
from pathlib import Path

from handoff_trace.record.privacy.masker import Masker

# The secrets and their surroundings are those of the tests.
sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.record.privacy import samples

MASK = re.compile("[\u2880-\u28ff]+")


def missed(cases, show):
    count = 0
    for seed in range(cases):
        value, secret = samples.case(random.Random(seed))
        if samples.leak(secret, samples.stored(value)):
            count += 1
            if show:
                print(f"  {secret}  {samples.stored(value)[:160]}")
    return count


def masked_lines(texts, show):
    """Each text is masked alone, as by a new recording."""
    lines = masked = 0
    for text in texts:
        stored = Masker(b"key").text(text)
        lines += text.count("\n")
        for before, after in zip(text.split("\n"), stored.split("\n"), strict=False):
            if before != after:
                masked += 1
                if show:
                    print("  " + MASK.sub(lambda m, line=before: f"«{line[m.start() : m.end()]}»", after).strip()[:160])
    return masked, lines


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--show", action="store_true", help="print each miss and each mask")
    options = parser.parse_args()
    cases, show = 2000 if options.quick else 20_000, options.show
    print(f"made-up secrets with five characters in a row left clear: {missed(cases, show):,} of {cases:,}")
    library = Path(sysconfig.get_path("stdlib"))
    files = [path for path in library.rglob("*.py") if {"test", "site-packages"}.isdisjoint(path.parts)]
    corpora = {
        "Python's standard library": (path.read_text(encoding="utf-8", errors="replace") for path in sorted(files)),
        "package descriptions": (each.read_text("METADATA") or "" for each in importlib.metadata.distributions()),
    }
    for name, texts in corpora.items():
        masked, lines = masked_lines(texts, show)
        print(f"lines with a mask, {name}: {masked:,} of {lines:,}")


if __name__ == "__main__":
    main()
