"""The paper's optimizer (section 5.3)."""

import keras
import tensorflow as tf

from keras_transformer.config import TrainSettings
from keras_transformer.layers.base import Tensor, register
from keras_transformer.training.schedule import TransformerSchedule


@register
class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam, updating each weight in one op instead of a dozen."""

    def update_step(self, gradient: Tensor, variable: tf.Variable, learning_rate: Tensor) -> None:
        if self.amsgrad:
            super().update_step(gradient, variable, learning_rate)
            return
        index = self._get_variable_index(variable)
        step = tf.cast(self.iterations + 1, variable.dtype)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=tf.cast(learning_rate, variable.dtype),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def make_optimizer(recipe: TrainSettings, d_model: int) -> FusedAdam:
    schedule = TransformerSchedule(d_model, recipe.warmup_steps, recipe.peak_rate)
    return FusedAdam(schedule, beta_1=0.9, beta_2=0.98, epsilon=1e-9)
