import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from tests.commands import outputs_of, start_workers
from tests.models import random_batch, small_model
from tests.training.replica_program import SHALLOW, flat, gradient

PROGRAM = [sys.executable, "-m", "tests.training.replica_program"]


def textbook_gradient(rows=slice(None), smoothing=0.1):
    """Automatic differentiation of the mean loss per token, from full logits."""
    model = small_model(**SHALLOW)
    inputs, labels = tf.nest.map_structure(lambda ids: ids[rows], random_batch())
    with tf.GradientTape() as tape:
        target = (1 - smoothing) * tf.one_hot(labels, 40) + smoothing / 40
        losses = tf.nn.softmax_cross_entropy_with_logits(target, model(inputs))
        loss = tf.reduce_mean(losses[labels > 0])
    return flat(map(tf.convert_to_tensor, tape.gradient(loss, model.weights)))


def agrees(found, smoothing=0.1):
    expected = textbook_gradient(smoothing=smoothing)
    return np.linalg.norm(found - expected) <= 1e-5 * np.linalg.norm(expected)


def test_averaging_per_replica_would_be_noticed():
    assert not agrees((textbook_gradient(slice(3)) + textbook_gradient(slice(3, 5))) / 2)


@pytest.mark.parametrize("device_tokens", [None, 15], ids=["one pass", "two passes"])
def test_one_device(device_tokens):
    assert agrees(gradient(tf.distribute.get_strategy(), device_tokens=device_tokens))


def test_two_mirrored_devices(tmp_path):
    subprocess.run([*PROGRAM, "mirrored", tmp_path / "results.npz"], check=True)
    results = np.load(tmp_path / "results.npz")
    assert agrees(results["loop"])
    assert agrees(results["fit_accumulating"])
    assert agrees(results["fit_stock_loss"], smoothing=0)
    assert not np.allclose(*results["dropout"], rtol=0.1), "the replicas drew the same masks"
    assert results["idle"][-1] < 0.8 * results["idle"][0]


def test_two_worker_processes(tmp_path):
    outputs_of(start_workers([*PROGRAM, "workers", tmp_path / "results.npz"]))
    assert agrees(np.load(tmp_path / "results.npz")["loop"])
