"""What comes before the cacheable steps: reading the corpora and claiming the attempt.

TFX and Kubeflow cache a step by its parameters. A corpus's path says nothing about its content,
so the steps get the `Plan` instead, which follows from the text itself and holds no password.
"""

import contextlib
import hashlib
import itertools
import json
import os
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet

from keras_transformer import console, storage
from keras_transformer.config import Settings
from keras_transformer.corpus import PreparedData
from keras_transformer.errors import UserError
from keras_transformer.runs.attempt import Attempt, settled
from keras_transformer_pipeline.shards import (
    GATE,
    SOURCE,
    TARGET,
    TRAIN,
    VALID,
    split_directory,
)
from keras_transformer_pipeline.staging import Staging, require_known_scheme

PAIRS_PER_SHARD = 50_000
_RELEASE = version("keras-transformer-nmt")  # an upgrade empties the cache


class Plan(NamedTuple):
    """The parameters of a run's steps. Each changes exactly when its steps must run again."""

    prepared: str  # the directory of the cleaned text, named after its hash
    attempt: str  # JSON for `open_attempt`, whatever the budget
    revision: str  # the same, with the revision of the attempt's settings


def pipeline_directory(home: storage.Location) -> str:
    """Where a home keeps what only the pipeline needs."""
    return storage.join(os.path.abspath(home) if storage.is_local(home) else home, "pipeline")


@contextlib.contextmanager
def planned(settings: Settings, home: storage.Location) -> Iterator[Plan]:
    """Reads, cleans and stores the corpora, and holds the attempt that they lead to."""
    require_known_scheme(str(home))
    settings = settled(settings, home)
    with contextlib.ExitStack() as held:
        with tempfile.TemporaryDirectory() as scratch:
            data, report = Staging(settings.data, Path(scratch)).prepare()
            console.say("\n".join(report.lines()))
            attempt = Attempt(home, settings, report)
            attempt.choose_settings(itertools.chain.from_iterable(data.train))
            held.enter_context(attempt.claimed())
            prepared = _store(data, pipeline_directory(home))
        reference = {"home": attempt.home, "id": attempt.id}
        revised = reference | {"revision": attempt.revision()}
        yield Plan(prepared, json.dumps(reference), json.dumps(revised))


def open_attempt(reference: dict[str, Any]) -> Attempt:
    attempt = Attempt.reopen(reference["home"], reference["id"])
    if reference.get("revision") not in (None, attempt.revision()):
        raise UserError(f"Another run has taken over {attempt.directory} with other settings.")
    return attempt


def _store(data: PreparedData, root: str) -> str:
    hashes = [_RELEASE, data.report.fingerprint, *(gate.sha256 for gate in data.report.gates)]
    digest = hashlib.sha256(" ".join(hashes).encode()).hexdigest()[:16]
    directory = storage.join(root, "prepared", digest)
    complete = storage.join(directory, "complete")
    if storage.exists(complete):
        return directory
    splits = {TRAIN: data.train, VALID: [data.valid], GATE: list(data.gates.values())}
    for split, corpora in splits.items():
        pairs = itertools.chain.from_iterable(corpora)
        for number in itertools.count():
            if not (shard := list(itertools.islice(pairs, PAIRS_PER_SHARD))):
                break
            table = pa.table(list(zip(*shard, strict=True)), names=[SOURCE, TARGET])
            path = storage.join(split_directory(directory, split), f"{number:06}.parquet")
            with storage.replacing(path) as file:
                content = pa.BufferOutputStream()
                pyarrow.parquet.write_table(table, content, compression="zstd")
                file.write(content.getvalue())
    storage.write_bytes(complete, b"\n")
    return directory
