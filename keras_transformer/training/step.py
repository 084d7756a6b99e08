"""The train step behind `model.fit`, `train` and the pipeline's Trainer."""

import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from keras_transformer.config import TrainSettings
from keras_transformer.layers.base import Tensor
from keras_transformer.layers.layout import Layout
from keras_transformer.training.hardware import passes_at_once
from keras_transformer.training.loss import LabelSmoothedCrossEntropy
from keras_transformer.training.optimizer import make_optimizer
from keras_transformer.vocabulary import PAD

_AVERAGING = ("sum_over_batch_size", "mean", "mean_with_sample_weight")


class Outcome(NamedTuple):
    """Of one batch, over all replicas."""

    loss: Tensor
    tokens: Tensor


class TranslationTrainer(keras.Model):
    """Keras's `compile`, `fit` and `evaluate`, with the loss averaged over all target tokens.

    `sample_weight` may be by sentence or by token. The gradient of a batch is the same however it
    is shared among devices and passes.
    """

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = random.randrange(2**31) if seed is None else seed
        self.device_tokens: int | None = None

    def final_states(
        self, inputs: Sequence[Tensor], seed: Tensor = None, training: bool = False
    ) -> tuple[Tensor, Layout]:
        """The decoder's output `[tokens, d_model]`, and where those tokens stand."""
        raise NotImplementedError

    def default_recipe(self) -> tuple[TrainSettings, int]:
        """The settings and the `d_model` that a bare `compile()` uses."""
        raise NotImplementedError

    def compile(
        self,
        optimizer: Any = None,
        loss: Any = None,
        *,
        device_tokens: int | None = None,
        **kwargs: Any,
    ) -> None:
        """Keras's `compile`. An optimizer or loss left out is the preset's own.

        Args:
            device_tokens: If set, a device works through a larger share of a batch in several
                passes and adds up their gradients.
        """
        recipe, d_model = self.default_recipe()
        optimizer = optimizer or make_optimizer(recipe, d_model)
        loss = loss or LabelSmoothedCrossEntropy(recipe.label_smoothing)
        if kwargs.get("jit_compile") is True:
            raise ValueError("jit_compile=True cannot work: shapes here depend on the padding.")
        super().compile(optimizer, loss, **{**kwargs, "jit_compile": False})
        self.device_tokens = device_tokens
        self._needs_no_logits = (
            type(loss) is LabelSmoothedCrossEntropy
            and loss.reduction == "sum_over_batch_size"
            and not any(kwargs.get(key) for key in ("metrics", "weighted_metrics", "loss_weights"))
            and type(self).compute_loss is keras.Model.compute_loss
            and type(self).call.__module__.startswith("keras_transformer.")
        )

    def get_compile_config(self) -> dict[str, Any] | None:
        config = super().get_compile_config()
        return {**config, "device_tokens": self.device_tokens} if config else config

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_weights)

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        # Keras would average the replicas' first batches, which fails when their sizes differ.
        if iterator is not None and self._distribute_strategy:
            *_, batches = next(iter(iterator))
            data_batch = self.distribute_strategy.experimental_local_results(next(batches))[0]
        super()._maybe_symbolic_build(data_batch=_without_weights(data_batch))

    def make_train_function(self, force: bool = False) -> Any:
        # A step that creates variables is traced twice.
        if not self.optimizer.built:
            with self.distribute_strategy.scope():
                self.optimizer.build(self.trainable_weights)
        return super().make_train_function(force)

    def _make_function(self, step_function: Any) -> Callable[[Any], Any]:
        # Keras traces a step for the first batch's shapes, and again each time another differs.
        run_batches = super()._make_function(step_function)
        if self.run_eagerly or self.steps_per_execution != 1:
            return run_batches
        traced: dict[str, Any] = {}

        def run_next(iterator: Any) -> Any:
            if (spec := getattr(iterator, "element_spec", None)) is None:
                return run_batches(iterator)
            if repr(spec) not in traced:
                traced[repr(spec)] = tf.function(
                    lambda x: run_batches([x]), [spec], autograph=False
                )
            return traced[repr(spec)](next(iterator))

        return run_next

    def train_step(self, data: Any) -> dict[str, Tensor]:
        return self._track(self.update(data))

    def test_step(self, data: Any) -> dict[str, Tensor]:
        batch = _Batch.of(data)
        totals = _sum_over_replicas(self._counts(batch))
        loss = _sum_over_replicas(self._loss_share(batch, totals, None, training=False))
        return self._track(Outcome(loss, totals[0]))

    def update(self, data: Any) -> Outcome:
        """Takes one optimizer step, or none if any replica's gradient is not finite."""
        gradients, outcome = self.batch_gradients(data)
        size = _sum_over_replicas(tf.add_n([tf.nn.l2_loss(gradient) for gradient in gradients]))
        if isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer):
            # It skips and lowers its scale by itself, once every replica sees the overflow.
            self.optimizer.apply([gradients[0] + 0 * size, *gradients[1:]], self.trainable_weights)
        else:
            self._apply_if(tf.math.is_finite(size), gradients)
        return outcome

    def batch_gradients(self, data: Any) -> tuple[list[Tensor], Outcome]:
        """This replica's part of the batch's gradient. The parts add up to the whole."""
        batch = _Batch.of(data)
        totals = _sum_over_replicas(self._counts(batch))
        weights = [weight.value for weight in self.trainable_weights]
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        seed = tf.stack([self.seed, tf.cast(self.optimizer.iterations, tf.int64)])
        seed = tf.random.experimental.stateless_fold_in(seed, tf.cast(replica, tf.int64))

        def one_pass(part: _Batch, index: Tensor) -> list[Tensor]:
            pass_seed = tf.random.experimental.stateless_fold_in(seed, tf.cast(index, tf.int64))
            with tf.GradientTape() as tape:
                loss = self._loss_share(part, totals, pass_seed, training=True)
                scaled = self.optimizer.scale_loss(loss)
            gradients = tape.gradient(scaled, weights, unconnected_gradients="zero")
            return [loss, *map(tf.convert_to_tensor, gradients)]

        # Metrics and custom losses may keep state, so their passes take turns.
        at_once = passes_at_once() if self._needs_no_logits else 1
        if self.device_tokens is None and at_once == 1:
            loss, *gradients = one_pass(batch, 0)
        else:
            passes = batch.passes_needed(self.device_tokens or tf.int32.max, at_once)

            def add_pass(index: Tensor, sums: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
                terms = one_pass(batch.every(passes, index), index)
                return index + 1, [
                    tf.ensure_shape(total + term, total.shape)
                    for total, term in zip(sums, terms, strict=True)
                ]

            zeros = [tf.zeros(shape) for shape in [(), *(weight.shape for weight in weights)]]
            _, (loss, *gradients) = tf.while_loop(
                lambda index, _: index < passes, add_pass, (0, zeros), parallel_iterations=at_once
            )
        return gradients, Outcome(_sum_over_replicas(loss), totals[0])

    def _counts(self, batch: "_Batch") -> Tensor:
        """The number of target tokens, and what the compiled loss divides by."""
        tokens = tf.reduce_sum(tf.cast(batch.labels != PAD, tf.float32))
        weighted = getattr(self.loss, "reduction", None) == "mean_with_sample_weight"
        return tf.stack([tokens, tf.reduce_sum(batch.token_weights()) if weighted else tokens])

    def _loss_share(self, batch: "_Batch", totals: Tensor, seed: Tensor, training: bool) -> Tensor:
        """What these rows add to the loss of the whole batch."""
        if self._needs_no_logits:
            states, layout = self.final_states(batch.inputs, seed, training)
            total = self.loss.total_from_states(
                states,
                self.embedding.table,
                layout.pack(batch.labels),
                layout.pack(batch.token_weights()),
                self.embedding.product_dtype(training),
            )
            return tf.math.divide_no_nan(total, totals[1])
        logits = self(batch.inputs, seed=seed, training=training)
        logits._keras_mask = batch.labels != PAD
        arguments = (batch.inputs, batch.labels, logits, batch.sample_weight)
        loss = self.compute_loss(*arguments, training=training)
        self.compute_metrics(*arguments)
        if getattr(self.loss, "reduction", _AVERAGING[0]) not in _AVERAGING:
            return tf.reduce_sum(loss)
        # Keras gave every replica an equal say; each token should have one instead.
        share = tf.math.divide_no_nan(self._counts(batch)[1], totals[1])
        return loss * share * tf.distribute.get_strategy().num_replicas_in_sync

    def _apply_if(self, finite: Tensor, gradients: list[Tensor]) -> None:
        def apply(gradients: list[Tensor]) -> None:
            self.optimizer.apply(gradients, self.trainable_weights)

        # Replicas cannot meet inside a branch, so the branch is taken outside them.
        def branch(strategy: tf.distribute.Strategy, finite: Tensor, gradients: Any) -> None:
            def on_all_replicas() -> None:
                strategy.extended.call_for_each_replica(apply, args=(gradients,))

            tf.cond(strategy.experimental_local_results(finite)[0], on_all_replicas, lambda: None)

        tf.distribute.get_replica_context().merge_call(branch, args=(finite, gradients))

    def _track(self, outcome: Outcome) -> dict[str, Tensor]:
        self._loss_tracker.update_state(outcome.loss, sample_weight=outcome.tokens)
        return self.get_metrics_result()


class _Batch(NamedTuple):
    inputs: tuple[Tensor, Tensor]
    labels: Tensor
    sample_weight: Tensor | None

    @classmethod
    def of(cls, data: Any) -> "_Batch":
        (source, decoder_input), labels, weight = keras.utils.unpack_x_y_sample_weight(data)
        source, decoder_input, labels = (
            tf.cast(ids, tf.int32) for ids in (source, decoder_input, labels)
        )
        if weight is not None:
            weight = tf.cast(weight, tf.float32)
            by_token = weight[:, None] if weight.shape.rank == 1 else weight
            weight = tf.broadcast_to(by_token, tf.shape(labels))
        return cls((source, decoder_input), labels, weight)

    def token_weights(self) -> Tensor:
        real = tf.cast(self.labels != PAD, tf.float32)
        return real if self.sample_weight is None else real * self.sample_weight

    def passes_needed(self, device_tokens: int, at_once: int) -> Tensor:
        tokens = tf.maximum(*(tf.math.count_nonzero(ids, dtype=tf.int32) for ids in self.inputs))
        return tf.minimum(-(-tokens // device_tokens) * at_once, tf.shape(self.labels)[0])

    def every(self, stride: Tensor, first: Tensor) -> "_Batch":
        rows = tf.range(first, tf.shape(self.labels)[0], stride)
        return tf.nest.map_structure(lambda x: x if x is None else tf.gather(x, rows), self)


def _without_weights(batch: Any) -> Any:
    return batch[:2] if isinstance(batch, tuple) and len(batch) == 3 else batch


def _sum_over_replicas(value: Tensor) -> Tensor:
    return tf.distribute.get_replica_context().all_reduce("SUM", value)
