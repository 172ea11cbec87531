"""A process that makes some of a large run's pages for another. `sharing` starts it."""

import gc
import os
import pickle
import sys
from pathlib import Path

from handoff_trace.results.analysing import Analyser
from handoff_trace.results.cache.refresh import RunPages
from handoff_trace.results.cache.sharing import JOB, Share, taken
from handoff_trace.store.reader import Store


def main(folder: Path, start: int, parent: int) -> None:
    (store_folder, run_id, accepted, keep, measure), numbers = pickle.loads((folder / JOB).read_bytes())
    pages = RunPages(Analyser(Store(store_folder), run_id, accepted, keep), measure)

    def share() -> Share:
        for page in taken(folder, numbers, start):
            if os.getppid() != parent:
                return
            yield page
            pages.forget()

    pages.update(share(), lambda: None)


if __name__ == "__main__":
    gc.set_threshold(100_000)
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
