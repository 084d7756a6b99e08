"""The loop's decisions, with a model whose updates and a validator whose losses are scripted."""

import os
import signal

import numpy as np
import pytest
import tensorflow as tf

from keras_transformer import load_settings
from keras_transformer.errors import Interrupted, RunError, UserError
from keras_transformer.training.batching import Batches
from keras_transformer.training.loop import MAX_SKIPS_IN_A_ROW, Stop, TrainingLoop
from keras_transformer.training.optimizer import make_optimizer
from keras_transformer.training.pair_store import PairStore
from keras_transformer.training.step import Outcome
from tests.models import small_model

COUNTER = "encoder_norm/bias"


class ScriptedValidator:
    samples = ()

    def __init__(self, loss_of):
        self.loss_of = loss_of

    def load(self, weights):
        self.count = float(weights[COUNTER][0])

    def loss(self):
        return self.loss_of(self.count)

    def translate_samples(self):
        return [], None


def make_loop(directory, loss_of=lambda count: -count, finite=lambda step: True, **changes):
    """Each update adds one to a weight."""
    train = {"steps": 100, "checkpoint_steps": 10, "average_checkpoints": 3} | changes
    given = {"preset": "tiny", "data.langs": "en-de", "data.train": ["x"], "train": train}
    settings = load_settings(overrides=given)
    model = small_model(encoder_layers=1, decoder_layers=1)
    model.compile(make_optimizer(settings.train, model.settings.d_model))
    model.optimizer.build(model.trainable_weights)
    counter = model.named_weights()[COUNTER]
    counter.assign(np.zeros(16))

    def take_step():
        if finite(loop.progress.step):
            counter.assign_add(np.ones(16))
            model.optimizer._iterations.assign_add(1)

    def update(batch):
        tf.py_function(take_step, [], [])
        return Outcome(tf.constant(1.0), tf.constant(10.0))

    model.update = update
    batches = Batches([PairStore([([5], [6])], 10)], None, 10)
    validator = ScriptedValidator(loss_of)
    loop = TrainingLoop(model, batches, settings.train, str(directory), validator)
    return loop, validator


def test_the_last_checkpoints_are_averaged_and_older_ones_removed(tmp_path):
    loop, validator = make_loop(tmp_path, lambda count: abs(count - 88), steps=95)
    assert loop.run() == Stop.STEPS
    assert loop.choose_weights()[0] == "the average of the last 3 checkpoints"
    assert validator.count == pytest.approx((80 + 90 + 95) / 3)
    assert sorted(os.listdir(tmp_path / "checkpoints")) == [
        "resume.npz",
        *(f"weights-{step}.npz" for step in (70, 80, 90)),
    ]


def test_early_stopping_counts_on_across_a_resume_and_keeps_the_best(tmp_path):
    options = {"loss_of": lambda count: abs(count - 20), "patience": 4}
    assert make_loop(tmp_path, steps=45, **options)[0].run() == Stop.STEPS
    loop, validator = make_loop(tmp_path, **options)
    assert (loop.run(), loop.progress.step) == (Stop.PATIENCE, 60)
    assert loop.choose_weights()[0] == "the weights of step 20"
    assert validator.count == 20


def test_minutes_are_summed_over_resumes(tmp_path):
    first, _ = make_loop(tmp_path, steps=5)
    first.progress.seconds = 600
    first.run()
    second, _ = make_loop(tmp_path, minutes=10)
    assert (second.run(), second.progress.step) == (Stop.MINUTES, 5)


@pytest.mark.parametrize("budget", [{"steps": 10}, {"steps": 10**9, "minutes": 10}])
def test_a_linear_schedule_warms_up_and_ends_with_the_budget(tmp_path, budget):
    rates = []

    def take_a_minute(step):
        rates.append(float(loop._model.optimizer.learning_rate.numpy()))
        loop.progress.seconds += 60
        return True

    recipe = {"schedule": "linear", "peak_rate": 1.0, "warmup_steps": 2}
    loop, _ = make_loop(tmp_path, finite=take_a_minute, **recipe, **budget)
    loop.run()
    assert rates == pytest.approx([0.5, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1], abs=0.05)


@pytest.mark.parametrize("budget", [{"steps": 10}, {"steps": 10**9, "minutes": 10}])
def test_reversing_ends_at_its_share_of_the_budget(tmp_path, budget):
    turned = []

    def take_a_minute(source):
        turned.append(bool((source.numpy()[:, 0] == 6).any()))
        loop.progress.seconds += 60

    def update(batch):
        tf.py_function(take_a_minute, [batch[0][0]], [])
        return Outcome(tf.constant(1.0), tf.constant(10.0))

    loop, _ = make_loop(tmp_path, reverse_until=0.6, **budget)
    loop._batches = Batches([PairStore([([5], [6])] * 40, 10)], None, 100)
    loop._model.update = update
    loop.run()
    assert turned == [True] * 6 + [False] * 4


def test_steps_that_are_not_finite_are_counted_and_a_run_of_them_stops(tmp_path):
    loop, _ = make_loop(tmp_path, finite=lambda step: step not in (3, 4) and step < 30)
    with pytest.raises(RunError, match="not finite"):
        loop.run()
    assert loop.progress.step == 30 + MAX_SKIPS_IN_A_ROW
    assert loop.progress.skipped_steps == 2 + MAX_SKIPS_IN_A_ROW


def test_ctrl_c_saves_first(tmp_path):
    def interrupt_in_step_14(step):
        if step == 13:
            os.kill(os.getpid(), signal.SIGINT)
        return True

    with pytest.raises(Interrupted, match="step 14 and saved") as caught:
        make_loop(tmp_path, finite=interrupt_in_step_14)[0].run()
    assert caught.value.exit_status == 130
    assert make_loop(tmp_path)[0].progress.step == 14


def test_a_damaged_checkpoint_is_named_and_left_alone(tmp_path):
    make_loop(tmp_path, steps=1)[0].run()
    path = tmp_path / "checkpoints" / "resume.npz"
    path.write_bytes(damaged := path.read_bytes()[:-500])
    with pytest.raises(UserError, match=r"resume\.npz is damaged"):
        make_loop(tmp_path)
    assert path.read_bytes() == damaged
