"""Opening what `import` is given, as a seekable file that is not compressed and, if it is text, is UTF-8."""

import codecs
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from handoff_trace.otlp import limits
from handoff_trace.otlp.read.compression import DAMAGE, unpacker_for
from handoff_trace.otlp.read.records import BadRecord

STDIN = "-"
_CHUNK = 2**16
_WIDE_TEXT = re.compile(rb"\xff\xfe|\xfe\xff|\x00\x00\xfe\xff|[\s -~]\x00[\s -~]\x00|\x00[\s -~]\x00[\s -~]\x00")


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


@contextmanager
def opened(source: str | Path, report: Callable[[str], object]) -> Iterator[IO[bytes]]:
    """The content of a path, of standard input or of a Jaeger URL. Raises BadRecord if none of it can be read.

    `report` is told if only a part can.
    """
    with ExitStack() as stack:

        def scratch() -> IO[bytes]:
            return stack.enter_context(tempfile.SpooledTemporaryFile(8 * limits.MIB))

        try:
            file = _open(source, stack, scratch)
            for applies, convert in ((unpacker_for, _decompress), (_WIDE_TEXT.match, _transcode)):
                file.seek(0)
                if applies(file.read(8)):
                    original, file = file, scratch()
                    original.seek(0)
                    if damage := convert(original, file):
                        report(damage)
        except OSError as error:
            raise BadRecord(f"it cannot be read: {error.strerror or error}") from None
        file.seek(0)
        yield file


def files_in(folder: Path) -> list[Path]:
    """At any depth. A link is followed only if it stays in the folder."""
    inside = folder.resolve()
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sorted(path for path in paths if path.is_file() and path.resolve().is_relative_to(inside))


def _open(source: str | Path, stack: ExitStack, scratch: Callable[[], IO[bytes]]) -> IO[bytes]:
    if isinstance(source, str) and is_url(source):
        from handoff_trace.otlp.read.jaeger_api import download

        download(source, copy := scratch())
        return copy
    if source == STDIN:
        file: IO[bytes] = sys.stdin.buffer
    else:
        file = stack.enter_context(Path(source).open("rb"))  # noqa: SIM115
        if file.seekable():
            return file
    shutil.copyfileobj(file, copy := scratch())
    return copy


def _decompress(source: IO[bytes], target: IO[bytes]) -> str | None:
    """Returns what went wrong, if only a part could be read."""
    unpack = unpacker_for(source.read(8))
    assert unpack
    source.seek(0)
    try:
        for chunk in unpack(source):
            target.write(chunk)
            if target.tell() > max(limits.EXPANSION_FLOOR, limits.EXPANSION * source.tell()):
                raise BadRecord(
                    f"it expands to over {limits.EXPANSION} times its size, which is the limit. "
                    "If you trust it, decompress it first"
                )
    except EOFError:
        return "the compressed data is cut short, so only its beginning was read"
    except DAMAGE as error:
        # What came out before a failed checksum may be wrong, and a wrong payload would look like a loss.
        raise BadRecord(f"the compressed data is damaged ({error})") from None
    return None


def _transcode(source: IO[bytes], target: IO[bytes]) -> str | None:
    """The first four bytes tell UTF-16 from UTF-32, so a file of any size is converted as it is read."""
    encoding = json.detect_encoding(source.read(4))
    source.seek(0)
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        while chunk := source.read(_CHUNK):
            target.write(decoder.decode(chunk).encode())
        decoder.decode(b"", final=True)
    except UnicodeError:
        return f"it starts as {encoding.upper()} text and does not go on so; only its beginning was read"
    return None
