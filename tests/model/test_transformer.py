import subprocess
import sys

import keras
import numpy as np
import pytest

import keras_transformer as kt
from tests import numpy_transformer
from tests.models import random_batch, small_model


@pytest.mark.parametrize(
    "changes",
    [
        {"norm": "post"},
        {"norm": "pre", "encoder_layers": 3, "decoder_layers": 1},
        {"norm": "post", "positions": "learned", "heads": 3, "d_k": 4, "d_v": 6},
    ],
)
def test_padded_batches_equal_the_papers_equations_on_single_sentences(changes):
    model, ((source, target), _) = small_model(**changes), random_batch()
    found = model((source, target)).numpy()
    for row, (s, t) in enumerate(zip(source, target, strict=True)):
        expected = numpy_transformer.logits(model, s[s > 0], t[t > 0])
        np.testing.assert_allclose(found[row, t > 0], expected, atol=2e-5)


def test_no_position_sees_the_future():
    model, ((source, target), _) = small_model(), random_batch([(6, 8)])
    before = model((source, target)).numpy()
    for position in range(1, 9):
        changed = target.copy()
        changed[0, position] = 3
        difference = np.abs(model((source, changed)).numpy() - before).max(-1)[0]
        assert not difference[:position].any()
        assert difference[position:].all()


def test_no_position_sees_padding():
    model, (inputs, _) = small_model(), random_batch()
    wider = tuple(np.pad(ids, [(0, 0), (0, 5)]) for ids in inputs)
    np.testing.assert_allclose(model(wider)[:, :-5], model(inputs), atol=1e-5)


@pytest.mark.parametrize(("preset", "count"), [("base", 63_082_496), ("big", 214_245_376)])
def test_the_papers_presets(preset, count):
    model = kt.Transformer.from_preset(preset, vocab_size=37_000)
    assert model.count_params() == count
    assert model.settings.norm == "post"
    assert model.embedding.table.numpy().std() == pytest.approx(model.settings.d_model**-0.5, 0.01)


def test_an_unknown_preset_or_setting_is_named():
    with pytest.raises(kt.UserError, match="'huge'"):
        kt.Transformer.from_preset("huge", 100)
    with pytest.raises(kt.UserError, match="did you mean heads"):
        kt.Transformer.from_preset("tiny", 100, head=2)


def test_dropout_acts_in_training_only():
    model, (inputs, _) = small_model(dropout=0.3), random_batch()
    np.testing.assert_array_equal(model(inputs), model(inputs))
    assert not np.allclose(model(inputs, training=True), model(inputs, training=True))


def test_a_keras_file_restores_weights_and_optimizer(tmp_path):
    model, batch = small_model(dropout=0.2, encoder_layers=1, decoder_layers=1), random_batch()
    model.compile()
    model.train_on_batch(*batch)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    for each in (model, loaded):
        each.train_on_batch(*batch)
    assert loaded.named_weights().keys() == model.named_weights().keys()
    np.testing.assert_array_equal(loaded(batch[0]), model(batch[0]))

    program = (
        "import keras_transformer, keras, sys; print(keras.saving.load_model(sys.argv[1]).d_k)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "model.keras"], capture_output=True
    )
    assert done.stdout == b"8\n", done.stderr
