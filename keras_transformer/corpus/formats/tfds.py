"""Corpora from tensorflow-datasets: `tfds:NAME[/CONFIG][:VERSION][:SPLIT]`."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from keras_transformer.console import say
from keras_transformer.corpus.formats.columns import require_columns
from keras_transformer.corpus.pairs import Pair, ReadOptions
from keras_transformer.errors import UserError

_LOCATION = re.compile(r"tfds:(?P<dataset>[^:]+(:\d[\d.*]*)?)(:(?P<split>.+))?")
_BATCH = 2048


def open_tfds(location: str, options: ReadOptions) -> Callable[[], Iterator[Pair]]:
    """Checks the dataset's name and languages now. It is downloaded when it is first read."""
    import tensorflow_datasets as tfds

    if not (parts := _LOCATION.fullmatch(location)):
        raise UserError(f"{location} should look like tfds:wmt14_translate/de-en:validation.")
    name, _, config = parts["dataset"].partition(":")[0].partition("/")
    with _failures_named(location):
        # A dataset that was prepared elsewhere can be read without its builder's code.
        has_code = name in tfds.list_builders(with_community_datasets=False)
        configs = tfds.builder_cls(name).builder_configs if has_code else {}
        if config and configs and config not in configs:
            raise ValueError(f"its configs are {', '.join(configs)}")
        builder = tfds.builder(parts["dataset"])
    paths = _feature_paths(builder.info.features)
    columns = require_columns([".".join(path) for path in paths], location, options)
    wanted = [paths[at] for at in columns.positions]
    rows = partial(_rows, builder, parts["split"] or "train", wanted, location)
    return lambda: columns.pairs(rows(), location, options.langs)


@contextlib.contextmanager
def _failures_named(location: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # tensorflow-datasets and its downloaders raise many kinds
        reason = " ".join(str(error).partition("Available datasets")[0].split())[:300].rstrip(".")
        raise UserError(f"Could not load {location}: {reason}.") from error


def _feature_paths(features: Any, parents: tuple[str, ...] = ()) -> list[tuple[str, ...]]:
    if not hasattr(features, "items"):
        return [parents]
    return [
        path for key, inner in features.items() for path in _feature_paths(inner, (*parents, key))
    ]


def _rows(
    builder: Any, split: str, wanted: list[tuple[str, ...]], location: str
) -> Iterator[list[str]]:
    def select(example: Any) -> tuple[Any, ...]:
        return tuple(_feature_at(example, path) for path in wanted)

    with _failures_named(location):
        if not builder.is_prepared():
            say(f"Downloading and preparing {location} in {builder.data_dir}")
            with contextlib.redirect_stdout(sys.stderr):  # standard output is for results
                builder.download_and_prepare()
        dataset = builder.as_dataset(split=split, shuffle_files=False)
        for batch in dataset.map(select).batch(_BATCH).as_numpy_iterator():
            for row in zip(*batch, strict=True):
                yield [cell.decode() for cell in row]


def _feature_at(example: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        example = example[key]
    return example
