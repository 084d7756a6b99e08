"""Stored artifacts, read and written through TensorFlow's file layer: local paths or URIs."""

import contextlib
import io
import json
import os
import posixpath
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import filelock
import tensorflow as tf

from keras_transformer.errors import RunError, UserError

Location = str | Path
PARTIAL = ".partial"


def join(base: Location, *parts: str) -> str:
    return posixpath.join(str(base), *parts)


def is_local(path: Location) -> bool:
    return "://" not in str(path)


def exists(path: Location) -> bool:
    return tf.io.gfile.exists(str(path))


def is_directory(path: Location) -> bool:
    return tf.io.gfile.isdir(str(path))


def children(directory: Location) -> list[str]:
    """The sorted names in a directory; none if it does not exist."""
    if not is_directory(directory):
        return []
    # Object stores end directory names with a slash, and ram:// lists every descendant.
    return sorted({name.strip("/").split("/")[0] for name in tf.io.gfile.listdir(str(directory))})


def files_under(directory: Location) -> Iterator[str]:
    """Every file below a directory, relative to it."""
    for name in children(directory):
        if is_directory(join(directory, name)):
            yield from (join(name, inner) for inner in files_under(join(directory, name)))
        else:
            yield name


def remove(path: Location) -> None:
    """Deletes a file or a whole directory, if it is there."""
    if not is_local(path):  # ram:// cannot delete nested directories in one call
        # Last name first, because it takes `model_run` for a part of its sibling `model`.
        for name in reversed(children(path)):
            remove(join(path, name))
    if is_directory(path):
        tf.io.gfile.rmtree(str(path))
    elif exists(path):
        tf.io.gfile.remove(str(path))


@contextlib.contextmanager
def failures_named(path: Location) -> Iterator[None]:
    """Reports a failed write, such as on a full disk, in one sentence."""
    try:
        yield
    except tf.errors.OpError as error:
        raise RunError(f"Could not write {path}: {error.message.split('; ')[-1]}.") from error
    except OSError as error:
        raise RunError(f"Could not write {path}: {error.strerror or error}.") from error


def locked(path: Location, wait: bool = True) -> contextlib.AbstractContextManager[object]:
    """A lock that the system frees when its holder dies. Object stores have none."""
    if not is_local(path):
        return contextlib.nullcontext()
    return filelock.FileLock(path, blocking=wait)


def sync(path: Location) -> None:
    """Waits until a local file is on the disk, so that a power cut cannot empty it."""
    if is_local(path):
        with open(path, "rb") as file:
            os.fsync(file.fileno())


class _Stream(io.RawIOBase):
    """A GFile with the interface of Python's own files, which `zipfile` relies on."""

    def __init__(self, file: tf.io.gfile.GFile) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self._file.write(bytes(content))
        return len(content)


@contextlib.contextmanager
def replacing_path(path: Location) -> Iterator[str]:
    """Yields the name for a file that takes the place of `path` only once it is whole."""
    partial = f"{path}.{uuid.uuid4().hex[:8]}{PARTIAL}"
    try:
        with failures_named(path):
            tf.io.gfile.makedirs(posixpath.dirname(str(path)) or ".")
            yield partial
            sync(partial)
            tf.io.gfile.rename(partial, str(path), overwrite=True)
    finally:
        remove(partial)


@contextlib.contextmanager
def replacing(path: Location) -> Iterator[IO[bytes]]:
    """`replacing_path`, opened for writing."""
    with replacing_path(path) as partial, tf.io.gfile.GFile(partial, "wb") as file:
        file.write(b"")  # GFile opens on the first write
        with io.BufferedWriter(_Stream(file)) as stream:
            yield stream


def reading(path: Location) -> IO[bytes]:
    if not exists(path):
        raise UserError(f"{path} does not exist.")
    return tf.io.gfile.GFile(str(path), "rb")


def read_bytes(path: Location) -> bytes:
    with reading(path) as file:
        return file.read()


def write_bytes(path: Location, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def copy_file(source: Location, destination: Location) -> None:
    with failures_named(destination):
        tf.io.gfile.makedirs(posixpath.dirname(str(destination)))
        tf.io.gfile.copy(str(source), str(destination), overwrite=True)
        sync(destination)


def copy_whole(source: Location, destination: Location, last: str) -> None:
    """Copies a directory so that nobody finds the file `last` there before all the others.

    On a local disk the whole directory appears at once. Object stores cannot rename one.
    """
    destination = str(destination).rstrip("/")
    staging = f"{destination}.{os.getpid()}{PARTIAL}" if is_local(destination) else destination
    try:
        for name in sorted(files_under(source), key=lambda name: name == last):
            copy_file(join(source, name), join(staging, name))
        if staging != destination:
            with failures_named(destination):
                os.rename(staging, destination)
    except BaseException:
        remove(staging)
        raise


def write_record(path: Location, record: dict[str, Any], version: int) -> None:
    """Writes JSON that carries the version of its format."""
    text = json.dumps({"format_version": version, **record}, indent=2, ensure_ascii=False)
    write_bytes(path, f"{text}\n".encode())


def read_record(path: Location, newest_version: int) -> dict[str, Any]:
    """Reads what `write_record` wrote, refusing a format from a later release."""
    try:
        record = json.loads(read_bytes(path))
        version = record.pop("format_version")
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError) as error:
        raise UserError(f"{path} is damaged, or was not written by keras-transformer.") from error
    check_format(path, version, newest_version)
    return record


def check_format(path: Location, version: int, newest_version: int) -> None:
    if version > newest_version:
        raise UserError(
            f"{path} has format {version}, but this release reads up to {newest_version}; "
            "upgrade keras-transformer-nmt."
        )
