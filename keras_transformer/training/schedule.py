"""The learning rate: the paper's (equation 3), or one that ends with the budget."""

from typing import Any

import keras
from keras import ops

from keras_transformer.config import TrainSettings
from keras_transformer.layers.base import Tensor, register


@register
class TransformerSchedule(keras.optimizers.schedules.LearningRateSchedule):
    """`d_model^-0.5 * min(step^-0.5, step * warmup_steps^-1.5)`.

    The paper counts steps from 1 and Keras from 0, so `schedule(0)` is the first update's rate.

    Args:
        peak_rate: If set, the curve is scaled to reach this rate at the end of the warm-up.
    """

    def __init__(
        self, d_model: int, warmup_steps: int = 4000, peak_rate: float | None = None
    ) -> None:
        self.d_model, self.warmup_steps, self.peak_rate = d_model, warmup_steps, peak_rate

    def __call__(self, updates_done: Tensor) -> Tensor:
        step = ops.cast(updates_done, "float32") + 1
        scale = self.peak_rate * self.warmup_steps**0.5 if self.peak_rate else self.d_model**-0.5
        return scale * ops.minimum(ops.rsqrt(step), step * self.warmup_steps**-1.5)

    def get_config(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("d_model", "warmup_steps", "peak_rate")}


def linear_rate(step: int, spent: float, d_model: int, recipe: TrainSettings) -> float:
    """Warms up as the paper's does, times the share of the budget that is not yet `spent`.

    Args:
        step: Counted from 1.
    """
    peak = recipe.peak_rate or (d_model * recipe.warmup_steps) ** -0.5
    return peak * min(step / recipe.warmup_steps, 1) * max(1 - spent, 0)
