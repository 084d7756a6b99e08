"""The models that translating is timed with. Each is made once, under `out/bench`."""

import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import keras

import keras_transformer as kt
from benchmarks.side_by_side.contest import FOLDER
from keras_transformer.config import DecodeSettings
from keras_transformer.decoding.beam_search import Shortcuts
from keras_transformer.decoding.shortlist import Shortlist
from keras_transformer.exporting.graph import TranslationGraph
from keras_transformer.exporting.saved_model import write_graph

FORCED_PIECES = 28


def trained(name: str, arguments: Sequence[str]) -> str:
    """A model of the recipe `<name>.toml` beside this file."""
    home, recipe = FOLDER / name, Path(__file__).with_name(f"{name}.toml")
    if not (home / "serving").exists():
        command = [sys.executable, "-m", "keras_transformer", "train", recipe, *arguments]
        subprocess.run([*command, "--out", home], check=True)
    return str(home)


def forced_base(corpus: Iterable[tuple[str, str]]) -> str:
    """Base with 32,000 pieces, whose random weights find all pieces alike.

    So no beam ever ends, and each translation is `FORCED_PIECES` long. No beam is pruned either.
    """
    path = FOLDER / "base-32000"
    if not path.exists():
        vocabulary = kt.Vocabulary.learn(corpus, 32_000)
        vocabulary.length_ratio = 0.0
        keras.utils.set_random_seed(1)
        model = kt.Transformer.from_preset("base", len(vocabulary), dtype="float32")
        model.embedding.table.assign(model.embedding.table / 100)
        settings = DecodeSettings(extra_length=FORCED_PIECES)
        graph = TranslationGraph(model.decoding_copy(), vocabulary, settings)
        graph.search.output.use(Shortlist.from_text(corpus, vocabulary))
        graph.shortcuts = Shortcuts(shortlist=True)
        write_graph(graph, path)
    return str(path)
