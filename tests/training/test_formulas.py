import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

import keras_transformer as kt
from keras_transformer.training.optimizer import FusedAdam, make_optimizer


@pytest.mark.parametrize("step", [1, 2, 3999, 4000, 4001, 100_000])
def test_the_schedule_equals_the_formula(step):
    expected = 512**-0.5 * min(step**-0.5, step * 4000**-1.5)
    assert float(kt.TransformerSchedule(512)(step - 1)) == pytest.approx(expected, rel=1e-5)


def test_a_peak_rate_scales_the_schedule():
    schedule = kt.TransformerSchedule(128, warmup_steps=100, peak_rate=0.005)
    assert [float(schedule(n - 1)) for n in (50, 100, 400)] == pytest.approx(
        [0.0025, 0.005, 0.0025]
    )


def smoothed(logits, labels, weights, smoothing):
    """The summed loss and its gradient, from the target distribution written out in full."""
    target = np.full(logits.shape, smoothing / logits.shape[-1])
    target += (1 - smoothing) * np.eye(logits.shape[-1])[labels]
    log_p = log_softmax(logits.astype(np.float64), -1)
    return -(weights * (target * log_p).sum(-1)).sum(), weights[..., None] * (
        np.exp(log_p) - target
    )


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_loss_and_its_gradient_are_per_token_and_ignore_padding(smoothing):
    labels = np.array([[4, 9, 3, 5], [7, 3, 0, 0]])
    logits = tf.Variable(np.random.default_rng(0).normal(0, 3, (2, 4, 11)), dtype=tf.float32)
    with tf.GradientTape() as tape:
        loss = kt.LabelSmoothedCrossEntropy(smoothing)(labels, logits)
    expected, gradient = smoothed(logits.numpy(), labels, (labels > 0) / 6, smoothing)
    assert float(loss) == pytest.approx(expected, rel=1e-5)
    np.testing.assert_allclose(tape.gradient(loss, logits), gradient, atol=1e-6)


@pytest.mark.parametrize(("tokens", "pieces"), [(0, 30), (1, 30), (16, 30), (53, 30), (9, 37_000)])
@pytest.mark.parametrize(
    ("dtype", "error"), [("float32", 1e-5), ("bfloat16", 0.03), ("float16", 0.01)]
)
def test_the_chunked_loss_and_its_gradients_equal_the_formula(tokens, pieces, dtype, error):
    random = np.random.default_rng(tokens)
    states, table = (
        tf.Variable(random.normal(size=(n, 8)), dtype=tf.float32) for n in (tokens, pieces)
    )
    labels, weights = random.integers(1, pieces, tokens), random.random(tokens, np.float32)
    with tf.GradientTape() as tape:
        loss = 3 * kt.LabelSmoothedCrossEntropy(0.1).total_from_states(
            tf.identity(states), table, labels, tf.constant(weights), dtype
        )
    expected, d_logits = smoothed(states.numpy() @ table.numpy().T, labels, 3 * weights, 0.1)
    assert float(loss) == pytest.approx(expected, rel=error)
    gradients = [d_logits @ table.numpy(), d_logits.T @ states.numpy()]
    for found, wanted in zip(tape.gradient(loss, [states, table]), gradients, strict=True):
        assert np.linalg.norm(tf.convert_to_tensor(found) - wanted) <= error * np.linalg.norm(
            wanted
        )


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_a_label_whose_chance_underflows_still_gets_its_whole_gradient(dtype):
    states, table = tf.constant([[200.0, 0.0]]), tf.constant([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
    with tf.GradientTape() as tape:
        tape.watch(states)
        loss = kt.LabelSmoothedCrossEntropy(0).total_from_states(
            states, table, [2], tf.ones(1), dtype
        )
    assert 80 < float(loss) <= 200
    np.testing.assert_allclose(tape.gradient(loss, states), [[1, -1]], atol=1e-6)


def test_fused_adam_equals_keras_own():
    gradients = np.random.default_rng(0).normal(size=(5, 6)).astype("float32")
    results = []
    for kind in (FusedAdam, keras.optimizers.Adam):
        optimizer = kind(kt.TransformerSchedule(16, 3), beta_2=0.98, epsilon=1e-9)
        weight = keras.Variable(np.ones(6, "float32"))
        for gradient in gradients:
            optimizer.apply([tf.constant(gradient)], [weight])
        results.append(weight.numpy())
    np.testing.assert_allclose(*results, rtol=1e-5)


def test_muon_equals_keras_own_and_decays_only_matrices():
    random = np.random.default_rng(0)
    shapes = {"kernel": (4, 6), "embedding": (5, 4), "gain": (4,)}
    steps = [[random.normal(size=s).astype("float32") for s in shapes.values()] for _ in range(4)]
    given = {"data.langs": "en-de", "data.train": ["x"], "train.optimizer": "muon"}
    recipe = kt.load_settings(
        overrides=given | {"train.weight_decay": 9.0, "train.warmup_steps": 2}
    )
    ours = make_optimizer(recipe.train, 16)
    stock = keras.optimizers.Muon.from_config(ours.get_config() | {"adam_weight_decay": 9.0})
    stock.exclude_from_weight_decay(var_names=["gain"])
    results = []
    for optimizer in (ours, stock):
        weights = [keras.Variable(np.ones(s, "float32"), name=name) for name, s in shapes.items()]
        for gradients in steps:
            optimizer.apply(list(map(tf.constant, gradients)), weights)
        results.append(np.concatenate([weight.numpy().ravel() for weight in weights]))
    np.testing.assert_allclose(*results, rtol=1e-5)
