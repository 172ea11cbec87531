"""The files that `export` writes. Each format is a function that writes a selection of runs to a path."""

import contextlib
import gzip
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from handoff_trace.errors import InputError, ServiceError
from handoff_trace.results.export.files.jaeger_json import write_jaeger_json
from handoff_trace.results.export.files.otlp_json import write_otlp_json
from handoff_trace.results.export.files.parquet import write_parquet
from handoff_trace.results.export.selection import Selection


@dataclass(frozen=True, slots=True)
class FileFormat:
    name: str
    suffixes: tuple[str, ...]
    # Returns how many of `unit` it wrote.
    write: Callable[[Selection, Path], int]
    unit: str = "span"


FORMATS = (
    FileFormat("jaeger-json", (".jaeger.json",), write_jaeger_json),
    FileFormat("otlp-json", (".json", ".jsonl", ".ndjson"), write_otlp_json),
    FileFormat("parquet", (".parquet",), write_parquet),
)


def write_file(selection: Selection, file_format: FileFormat, path: Path) -> int:
    """The file appears whole or not at all, and is gzipped if its name ends in .gz. A new one is private."""
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give -o the name of a file.")
        if path.exists() and not path.is_file():
            with path.open("wb") as device:
                return write_stream(selection, file_format, device)
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".handoff-trace-", dir=target.parent) as scratch:
            draft = Path(scratch, "draft" + Path(path.name.removesuffix(".gz")).suffix)
            count = file_format.write(selection, draft)
            if path.suffix == ".gz":
                with draft.open("rb") as plain, gzip.open(draft := Path(scratch, "packed"), "wb", 6) as packed:
                    shutil.copyfileobj(plain, packed)
            draft.chmod(0o600)
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            draft.replace(target)
        return count
    except (PermissionError, FileNotFoundError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"{path} cannot be written ({error.strerror}). Give -o another path.") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ServiceError(f"{path} was not written ({error.strerror}). Make room, or give -o another path.") from None


def write_stream(selection: Selection, file_format: FileFormat, stream: IO[bytes]) -> int:
    with tempfile.TemporaryDirectory(prefix="handoff-trace-") as scratch:
        count = file_format.write(selection, draft := Path(scratch, "draft"))
        with draft.open("rb") as file:
            shutil.copyfileobj(file, stream)
    stream.flush()
    return count
