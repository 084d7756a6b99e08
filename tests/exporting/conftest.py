import pytest

import keras_transformer as kt
from keras_transformer.session import ModelSession
from tests.models import small_model, small_vocabulary


@pytest.fixture(scope="session")
def trained(trained_home):
    return kt.Translator(trained_home)


@pytest.fixture(scope="session")
def session(trained_home):
    return ModelSession(trained_home / "serving" / "1")


@pytest.fixture(scope="session")
def untrained_model():
    """Random weights that favour bytes, slots and spaces: the worst that a model could say."""
    vocabulary = small_vocabulary()
    shape = {"encoder_layers": 1, "decoder_layers": 1, "d_ff": 512, "positions": "learned"}
    model = small_model(len(vocabulary), **shape)
    table = model.embedding.table.numpy()
    table[:266] *= 4
    table[vocabulary.pieces.index("▁")] *= 8
    model.embedding.table.assign(table)
    return model


@pytest.fixture(scope="session")
def untrained(untrained_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("untrained") / "model"
    kt.export(untrained_model, small_vocabulary(), path, extra_length=6, beam_size=2)
    return kt.Translator(path)


@pytest.fixture(scope="session")
def test_pairs(demo_corpus):
    return list(kt.read_corpus(demo_corpus / "test", "en-de"))
