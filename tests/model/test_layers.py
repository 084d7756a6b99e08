import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_transformer.layers.attention import MultiHeadAttention
from keras_transformer.layers.decoder import DecoderLayer
from keras_transformer.layers.dropout import Dropout, branch
from keras_transformer.layers.embedding import SharedEmbedding
from keras_transformer.layers.encoder import EncoderLayer
from keras_transformer.layers.feed_forward import FeedForward
from keras_transformer.layers.kernels import product_on_two_cores
from keras_transformer.layers.layout import Layout
from keras_transformer.layers.positions import LearnedPositions, SinusoidalPositions
from keras_transformer.layers.projection import Projection
from keras_transformer.layers.residual import LayerNorm, Residual
from tests.numpy_transformer import position_encoding

IDS = np.array([[5, 6, 7, 8], [9, 4, 0, 0], [4, 0, 0, 0]])
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(7, 8)).astype("float32")
STACK = {"d_model": 8, "d_ff": 12, "heads": 2, "d_k": 3, "d_v": 5, "dropout": 0.1, "norm": "post"}


def attend(layer, x, layout, bias):
    return layer(x, layout=layout, memory=layer.keys_values(x, layout), bias=bias)


@pytest.mark.parametrize("causal", [False, True])
def test_attention_and_its_gradient_equal_keras_own(causal):
    ours, layout = MultiHeadAttention(8, 2, 3, 5), Layout(IDS, 2)
    ours.build(None)
    stock = keras.layers.MultiHeadAttention(2, key_dim=3, value_dim=5)
    stock.build((3, 4, 8), (3, 4, 8))
    for mine, theirs in zip(ours.weights, stock.weights, strict=True):
        mine.assign(RANDOM.normal(0, 0.5, mine.shape))
        theirs.assign(mine.numpy().reshape(theirs.shape))

    x, mask = tf.constant(X), np.repeat((IDS > 0)[:, None], 4, 1)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        found, _ = attend(
            ours, x, layout, layout.causal_bias() if causal else layout.padding_bias()
        )
        padded = layout.unpack(x)
        expected = layout.pack(stock(padded, padded, attention_mask=mask, use_causal_mask=causal))
        losses = [tf.reduce_sum(tf.sin(output)) for output in (found, expected)]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(*(tape.gradient(loss, x) for loss in losses), atol=1e-4)


def test_layer_norm_and_its_gradients_equal_keras_own():
    ours, stock = LayerNorm(8), keras.layers.LayerNormalization(epsilon=1e-6)
    weights = list(RANDOM.normal(size=(2, 8)))
    results = []
    for layer in (ours, stock):
        layer.build((None, 8))
        layer.set_weights(weights)
        x = tf.constant(X)
        with tf.GradientTape() as tape:
            tape.watch(x)
            output = layer(x)
            loss = tf.reduce_sum(tf.sin(output))
        results.append([output, *tape.gradient(loss, [x, *layer.weights])])
    for found, expected in zip(*results, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_positions_equal_the_formula():
    positions = np.array([0, 199, 3, 3, 57])
    found = SinusoidalPositions(64)(positions)
    np.testing.assert_allclose(found, position_encoding(200, 64)[positions], atol=3e-5)


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    ones, seed = tf.ones([999, 201]), tf.constant([1, 2], tf.int64)
    dropped = Dropout(rate)(ones, seed=seed, training=True).numpy()
    assert (dropped == 0).mean() == pytest.approx(rate, abs=0.004)
    assert dropped.mean() == pytest.approx(1, abs=0.006)
    np.testing.assert_array_equal(Dropout(rate)(ones, seed=seed, training=True), dropped)
    np.testing.assert_array_equal(Dropout(rate)(ones, seed=seed), ones)
    other = Dropout(rate)(ones, seed=branch(seed, 0), training=True).numpy()
    assert ((dropped == 0) & (other == 0)).mean() == pytest.approx(rate**2, abs=0.004)


def _run_decoder(layer, layout):
    memory, bias = layer.cross_attention.keys_values(tf.constant(X), layout), layout.padding_bias()
    return layer(X, layout=layout, bias=layout.causal_bias(), memory=memory, memory_bias=bias)[0]


LAYERS = [
    (Projection, {"inputs": 8, "outputs": 3}, lambda f, _: f(X, training=True)),
    (FeedForward, {"d_model": 8, "d_ff": 12}, lambda f, _: f(X, training=True)),
    (LayerNorm, {"d_model": 8}, lambda f, _: f(X)),
    (Residual, {"d_model": 8, "dropout": 0.1, "norm": "post"}, lambda f, _: f(X, 2 * X)),
    (SharedEmbedding, {"vocab_size": 10, "d_model": 8}, lambda f, at: f.logits(f(at.ids), True)),
    (SinusoidalPositions, {"d_model": 8}, lambda f, at: f(at.positions)),
    (LearnedPositions, {"d_model": 8, "max_positions": 9}, lambda f, at: f(at.positions)),
    (
        MultiHeadAttention,
        {"d_model": 8, "heads": 2, "d_k": 3, "d_v": 5},
        lambda f, at: attend(f, tf.constant(X), at, at.padding_bias())[0],
    ),
    (EncoderLayer, STACK, lambda f, at: f(X, layout=at, bias=at.padding_bias())[0]),
    (DecoderLayer, STACK, _run_decoder),
]


@pytest.mark.parametrize(
    ("kind", "arguments", "run"), LAYERS, ids=lambda x: getattr(x, "__name__", "")
)
@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_a_layer_survives_its_config_under_any_policy(kind, arguments, run, policy):
    layer = kind(**arguments, dtype=policy)
    layer.build(None)
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    if not copy.built:
        copy.build(None)
    copy.set_weights(layer.get_weights())
    layout = Layout(IDS, 2)
    assert copy.dtype_policy.name == policy
    inside_a_sublayer = kind in (Projection, FeedForward)
    assert run(copy, layout).dtype == (copy.compute_dtype if inside_a_sublayer else tf.float32)
    np.testing.assert_array_equal(run(copy, layout), run(layer, layout))


@pytest.mark.parametrize("rows", [0, 1, 32, 33])
def test_a_product_shared_by_two_cores_is_the_same(rows):
    random = np.random.default_rng(rows)
    x, kernel = (random.normal(size=shape).astype("float32") for shape in ((rows, 512), (512, 528)))
    np.testing.assert_allclose(product_on_two_cores(x, kernel), x @ kernel, atol=1e-3)
