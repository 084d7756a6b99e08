import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_transformer as kt
from keras_transformer.corpus.synthetic import generate_pairs
from tests.models import random_batch, small_model, small_vocabulary

SHALLOW = {"encoder_layers": 1, "decoder_layers": 1}
pytestmark = pytest.mark.filterwarnings("ignore:`shuffle=True` was passed")


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16", "mixed_float16"])
def test_fit_learns_with_callbacks_and_validation(policy):
    pairs, vocabulary = generate_pairs(130, seed=1), small_vocabulary()
    model = small_model(len(vocabulary), policy, dropout=0.1, **SHALLOW)
    model.compile(keras.optimizers.Adam(0.02))
    seen = []
    history = model.fit(
        kt.make_dataset(pairs[10:], vocabulary, batch_tokens=300),
        validation_data=kt.make_dataset(pairs[:10], vocabulary, training=False),
        epochs=3,
        verbose=0,
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=lambda n, logs: seen.append(n))],
    ).history
    assert seen == [0, 1, 2]
    assert history["val_loss"][-1] < history["val_loss"][0] < np.log(len(vocabulary))


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_bfloat16_gives_nearly_the_gradient_of_float32(norm):
    gradients = []
    for policy in ("float32", "mixed_bfloat16"):
        model = small_model(dtype=policy, norm=norm, **SHALLOW)
        model.compile()
        parts, _ = model.batch_gradients(random_batch())
        gradients.append(np.concatenate([np.ravel(part) for part in parts]))
    exact, rounded = gradients
    assert 0 < np.linalg.norm(rounded - exact) < 0.1 * np.linalg.norm(exact)


def test_stock_losses_and_metrics_ignore_padding():
    model, (inputs, labels) = small_model(**SHALLOW), random_batch()
    model.compile(
        "sgd",
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        metrics=[keras.metrics.SparseTopKCategoricalAccuracy(k=20, name="top")],
    )
    logits, real = model.predict(inputs, verbose=0), labels > 0
    right = np.take_along_axis(logits, labels[..., None], -1)
    losses = np.log(np.exp(logits).sum(-1)) - right[..., 0]
    in_top = (logits > right).sum(-1) < 20
    result = model.evaluate(inputs, labels, batch_size=2, verbose=0, return_dict=True)
    assert result == pytest.approx({"loss": losses[real].mean(), "top": in_top[real].mean()}, 1e-4)


@pytest.mark.parametrize("weighted_by", [None, "sentence", "token"])
def test_the_chunked_loss_trains_as_the_plain_one_does(weighted_by):
    inputs, labels = random_batch()
    shape = {None: None, "sentence": labels.shape[:1], "token": labels.shape}[weighted_by]
    weights = shape and np.random.default_rng(0).random(shape, np.float32)
    results = []
    for metrics in (None, ["sparse_categorical_accuracy"]):
        model = small_model(**SHALLOW)
        model.compile(keras.optimizers.SGD(1.0), metrics=metrics, run_eagerly=True)
        assert model._needs_no_logits == (metrics is None)
        loss = model.train_on_batch(inputs, labels, weights, return_dict=True)["loss"]
        results.append(np.concatenate([[loss], *(w.ravel() for w in model.get_weights())]))
    np.testing.assert_allclose(*results, atol=1e-5)


def test_a_step_that_is_not_finite_changes_nothing():
    model, (inputs, labels) = small_model(**SHALLOW), random_batch()
    model.compile()
    before = model.weight_values()
    model.train_on_batch(inputs, labels, np.full(5, np.inf, "float32"))
    assert int(model.optimizer.iterations) == 0
    np.testing.assert_equal(model.weight_values(), before)
    model.train_on_batch(inputs, labels, np.ones(5, "float32"))
    assert int(model.optimizer.iterations) == 1
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_batches_of_many_shapes_are_traced_once(monkeypatch):
    model, shapes = small_model(encoder_layers=1, decoder_layers=1), []
    model.compile()
    update = model.update
    monkeypatch.setattr(model, "update", lambda data: shapes.append(data[1].shape) or update(data))
    batches = [random_batch([(n, n + 1)] * n) for n in (2, 3, 4)]
    ids = tf.TensorSpec([None, None], tf.int32)
    dataset = tf.data.Dataset.from_generator(lambda: batches, output_signature=((ids, ids), ids))
    model.fit(dataset, epochs=2, shuffle=False, verbose=0)
    assert int(model.optimizer.iterations.numpy()) == 6
    assert [list(shape) for shape in shapes] == [[None, None]]


def test_frozen_layers_stay_as_they_are():
    model = small_model(**SHALLOW)
    model.embedding.trainable = False
    model.compile(run_eagerly=True)
    before = model.weight_values()
    model.train_on_batch(*random_batch())
    same = {name for name, value in model.weight_values().items() if (value == before[name]).all()}
    assert "embedding/table" in same
    assert "encoder_0/feed_forward/inner/kernel" not in same


def test_each_epoch_of_a_dataset_is_shuffled_anew():
    dataset = kt.make_dataset(generate_pairs(200, seed=1), small_vocabulary(), batch_tokens=300)
    first, second = ([labels.numpy().tolist() for _, labels in dataset] for _ in range(2))
    assert len(first) == len(second) == int(tf.data.experimental.cardinality(dataset))
    assert sum(map(len, first)) == sum(map(len, second)) == 200
    assert first != second
