"""Stored artifacts, read and written through TensorFlow's file layer: local paths or URIs."""

import contextlib
import json
import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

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


def children(directory: Location) -> list[str]:
    """The sorted names in a directory; none if it does not exist."""
    if not tf.io.gfile.isdir(str(directory)):
        return []
    # Object stores end directory names with a slash, and ram:// lists every descendant.
    return sorted({name.strip("/").split("/")[0] for name in tf.io.gfile.listdir(str(directory))})


def files_under(directory: Location) -> Iterator[str]:
    """Every file below a directory, relative to it."""
    for name in children(directory):
        if tf.io.gfile.isdir(join(directory, name)):
            yield from (join(name, inner) for inner in files_under(join(directory, name)))
        else:
            yield name


def remove(path: Location) -> None:
    """Deletes a file or a whole directory, if it is there."""
    if tf.io.gfile.isdir(str(path)):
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


def sync(path: Location) -> None:
    """Waits until a local file is on the disk, so that a power cut cannot empty it."""
    if is_local(path):
        with open(path, "rb") as file:
            os.fsync(file.fileno())


@contextlib.contextmanager
def replacing(path: Location) -> Iterator[IO[bytes]]:
    """Yields a file that takes the place of `path` only once it is whole."""
    partial = f"{path}.{os.getpid()}{PARTIAL}"
    try:
        with failures_named(path):
            tf.io.gfile.makedirs(posixpath.dirname(str(path)) or ".")
            with tf.io.gfile.GFile(partial, "wb") as file:
                file.write(b"")  # GFile opens on the first write
                yield file
            sync(partial)
            tf.io.gfile.rename(partial, str(path), overwrite=True)
    finally:
        remove(partial)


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
    if version > newest_version:
        raise UserError(
            f"{path} has format {version}, but this release reads up to {newest_version}; "
            "upgrade keras-transformer-nmt."
        )
    return record
