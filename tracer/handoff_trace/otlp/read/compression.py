"""Compressed files and request bodies, opened as streams so that the reader decides how far they may expand."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from typing import IO

import zstandard

from handoff_trace.otlp import limits

_CHUNK = 2**16
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# Data that ends too soon raises EOFError instead.
DAMAGE = (zlib.error, gzip.BadGzipFile, zstandard.ZstdError)


def _gzip(source: IO[bytes]) -> Iterator[bytes]:
    with gzip.GzipFile(fileobj=source, mode="rb") as file:
        yield from iter(lambda: file.read1(_CHUNK), b"")


def _deflate(source: IO[bytes]) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    while not stream.eof:
        if not (data := source.read(2**12)):
            raise EOFError
        yield stream.decompress(data)


def _zstd(source: IO[bytes]) -> Iterator[bytes]:
    """The library's own reader takes a frame that is cut short for a whole one."""
    # Four bytes can stand for 128 KiB, so it is fed few at a time.
    frames, stream = zstandard.ZstdDecompressor(), None
    while data := source.read(2**9):
        while data:
            stream = frames.decompressobj() if stream is None or stream.eof else stream
            yield stream.decompress(data)
            data = stream.unused_data
    if stream and not stream.eof:
        raise EOFError


def _framed_zstd(source: IO[bytes]) -> Iterator[bytes]:
    """The Collector's file export compresses each message by itself, after its length."""
    while length := source.read(4):
        yield from _zstd(io.BytesIO(source.read(min(int.from_bytes(length, "big"), limits.SPAN_BYTES))))


Unpack = Callable[[IO[bytes]], Iterator[bytes]]
BY_ENCODING: dict[str, Unpack] = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "zstd": _zstd}


def unpacker_for(head: bytes) -> Unpack | None:
    """By a file's first eight bytes."""
    if head.startswith(b"\x1f\x8b"):
        return _gzip
    return _zstd if head[:4] == _ZSTD_MAGIC else _framed_zstd if head[4:8] == _ZSTD_MAGIC else None
