"""Bytes and lines from files that may be compressed."""

import contextlib
import lzma
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from xopen import xopen

from keras_transformer.errors import UserError

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")


def uncompressed_name(path: Path) -> str:
    """`train.tsv` for `data/train.tsv.gz`."""
    return path.stem if path.suffix.lower() in COMPRESSIONS else path.name


def require_file(path: Path) -> None:
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    if path.is_dir():
        raise UserError(f"{path} is a folder, not a file.")


def require_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except LookupError:
        raise UserError(f"{encoding!r} is not an encoding; try utf-8, utf-16 or cp1252.") from None


def _read_failures() -> tuple[type[Exception], ...]:
    """Each decompressor that xopen may have loaded raises an error of its own."""
    optional = {
        "isal.igzip_lib": "IsalError",
        "zlib_ng.zlib_ng": "error",
        "compression.zstd": "ZstdError",
        "backports.zstd": "ZstdError",
        "zstandard": "ZstdError",
    }
    loaded = [getattr(sys.modules[m], name) for m, name in optional.items() if m in sys.modules]
    return (OSError, EOFError, UnicodeError, lzma.LZMAError, zlib.error, *loaded)


@contextlib.contextmanager
def failures_named(path: str | Path) -> Iterator[None]:
    try:
        yield
    except _read_failures() as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise UserError(f"Could not read {path}: {reason}.") from error


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file for reading its decompressed content."""
    with failures_named(path), xopen(path, "rb", threads=0) as file:
        yield file


def lines_with_ends(path: Path, encoding: str, newline: str = "\n") -> Iterator[str]:
    """The lines of a file, each with its line end, without a byte-order mark."""
    lines_read = 0
    with failures_named(path), xopen(path, encoding=encoding, newline=newline, threads=0) as file:
        try:
            if first := file.readline().removeprefix("\ufeff"):
                lines_read = 1
                yield first
            for line in file:
                lines_read += 1
                yield line
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                # Files are decoded a block at a time, so the fault may lie some lines ahead.
                lines_read += (
                    error.object[: error.start].decode(error.encoding, "ignore").count("\n")
                )
            raise UserError(
                f"{path}, line {lines_read + 1} is not {encoding} text; give the file's encoding, "
                "such as --encoding cp1252 or --encoding utf-16."
            ) from error


def read_lines(path: str | Path, encoding: str = "utf-8") -> Iterator[str]:
    """The lines of a text file, compressed or not, without their line ends.

    Only LF or CRLF ends a line. Other separators are text, so they cannot shift one file against
    another.
    """
    require_file(Path(path))
    require_encoding(encoding)
    lines = lines_with_ends(Path(path), encoding)
    return (line.removesuffix("\n").removesuffix("\r") for line in lines)
