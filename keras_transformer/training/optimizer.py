"""The paper's optimizer (section 5.3), and one that needs fewer steps."""

from typing import Any

import keras
import tensorflow as tf

from keras_transformer.config import TrainSettings
from keras_transformer.layers.base import Tensor, register
from keras_transformer.training.schedule import TransformerSchedule

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.98, 1e-9


@register
class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam, updating each weight in one op instead of a dozen."""

    def update_step(self, gradient: Tensor, variable: tf.Variable, learning_rate: Tensor) -> None:
        if self.amsgrad:
            super().update_step(gradient, variable, learning_rate)
            return
        index = self._get_variable_index(variable)
        moments = self._momentums[index], self._velocities[index]
        _adam_step(self, gradient, variable, learning_rate, moments, (self.beta_1, self.beta_2))


@register
class FusedMuon(keras.optimizers.Muon):
    """Keras's Muon: orthogonalised updates for the layers' matrices, and Adam for the rest."""

    # Muon's own way of decaying weights fails under a distribution strategy.
    _apply_weight_decay = keras.optimizers.Optimizer._apply_weight_decay

    def _adamw_update_step(
        self, gradient: Tensor, variable: tf.Variable, learning_rate: Tensor, *moments: Any
    ) -> None:
        betas = self.adam_beta_1, self.adam_beta_2
        _adam_step(self, gradient, variable, learning_rate, moments, betas)


def _adam_step(
    optimizer: keras.optimizers.Optimizer,
    gradient: Tensor,
    variable: tf.Variable,
    learning_rate: Tensor,
    moments: tuple[keras.Variable, ...],
    betas: tuple[float, float],
) -> None:
    step = tf.cast(optimizer.iterations + 1, variable.dtype)
    tf.raw_ops.ResourceApplyAdam(
        var=variable.handle,
        m=moments[0].value.handle,
        v=moments[1].value.handle,
        beta1_power=betas[0] ** step,
        beta2_power=betas[1] ** step,
        lr=tf.cast(learning_rate, variable.dtype),
        beta1=betas[0],
        beta2=betas[1],
        epsilon=optimizer.epsilon,
        grad=gradient,
    )


def make_optimizer(recipe: TrainSettings, d_model: int) -> keras.optimizers.Optimizer:
    """With a linear schedule, the rate is a variable that the training loop sets."""
    schedule = TransformerSchedule(d_model, recipe.warmup_steps, recipe.peak_rate)
    rate = schedule if recipe.schedule == "paper" else 0.0
    shared = {"epsilon": _EPSILON, "weight_decay": recipe.weight_decay or None}
    if recipe.optimizer == "adam":
        optimizer = FusedAdam(rate, _BETA_1, _BETA_2, **shared)
    else:
        # Three Newton-Schulz steps in place of five: a small batch cannot pay for more.
        optimizer = FusedMuon(
            rate, _BETA_1, _BETA_2, momentum=0.9, ns_steps=3, exclude_layers=["positions"], **shared
        )
    optimizer.exclude_from_weight_decay(var_names=["gain", "bias"])
    return optimizer
