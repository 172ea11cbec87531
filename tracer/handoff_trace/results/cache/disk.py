"""Pages on disk. A file that is missing, damaged or cannot be written costs only the time to analyse its traces."""

import contextlib
import hashlib
import os
from pathlib import Path

from handoff_trace.results.cache.pages import Page, pack, unpack
from handoff_trace.store.location import cached_run


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def source_digest(*folders: Path) -> str:
    """Of the source rather than its version number, so that an edit or a branch never meets another's results."""
    paths = sorted(path for folder in folders for path in folder.rglob("*.py"))
    return digest(b"".join(path.read_bytes() for path in paths) if paths else os.urandom(16))


# Taken as the code is loaded, since the files may change while a process runs.
CODE = source_digest(
    *(
        Path(__file__).parents[2] / part
        for part in ("results", "analysis", "dialects", "integrations", "providers", "model", "spans")
    )
)


class PageFiles:
    def __init__(self, store_folder: Path, run_id: str) -> None:
        self._folder = cached_run(store_folder, run_id)

    def load(self, number: int) -> Page | None:
        try:
            page: Page = unpack(Page, (self._folder / str(number)).read_bytes())
        except (OSError, ValueError):
            return None
        return page

    def can_save(self) -> bool:
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return os.access(self._folder, os.W_OK)

    def save(self, number: int, page: Page) -> None:
        draft = self._folder / f"{number}.{os.urandom(4).hex()}"
        if not self.can_save():
            return
        try:
            draft.write_bytes(pack(page))
            draft.replace(self._folder / str(number))
        except OSError:
            with contextlib.suppress(OSError):
                draft.unlink()
