"""The Transformer (paper, figure 1)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_transformer.config import ModelSettings, TrainSettings, preset_values, validated
from keras_transformer.layers.attention import KeysValues, WithPast
from keras_transformer.layers.base import Tensor, register
from keras_transformer.layers.decoder import DecoderLayer, DecoderTrace
from keras_transformer.layers.dropout import Dropout, branch
from keras_transformer.layers.embedding import SharedEmbedding
from keras_transformer.layers.encoder import EncoderLayer
from keras_transformer.layers.layout import Layout
from keras_transformer.layers.positions import LearnedPositions, SinusoidalPositions
from keras_transformer.layers.projection import Projection
from keras_transformer.layers.residual import LayerNorm
from keras_transformer.training.hardware import best_precision, policy_name
from keras_transformer.training.step import TranslationTrainer
from keras_transformer.vocabulary import PAD


class Memory(NamedTuple):
    """The encoded source, as each decoder layer attends to it."""

    layers: tuple[KeysValues, ...]
    bias: Tensor  # [batch, 1, 1, time]


@register
class Transformer(TranslationTrainer):
    """Maps `(source, decoder_input)` ids to logits `[batch, time, vocab_size]`.

    Both inputs are `[batch, time]`, padded with zeros. The logits carry a Keras mask, so stock
    losses and metrics ignore padding.

    >>> model = Transformer.from_preset("tiny", vocab_size=len(vocabulary))
    >>> model.compile()
    >>> model.fit(make_dataset(corpus, vocabulary), epochs=20)

    Args:
        vocab_size: The number of pieces.
        settings: The fields of `ModelSettings`.
        preset: Whose training recipe a bare `compile()` follows.
        seed: Decides the dropout masks of `fit`. Drawn from Python's `random` unless set.
        for_decoding: See `decoding_copy`.
    """

    def __init__(
        self,
        vocab_size: int,
        settings: ModelSettings | dict[str, Any],
        preset: str = "base",
        seed: int | None = None,
        for_decoding: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed=seed, **{"name": "transformer", **kwargs, "autocast": False})
        self.vocab_size, self.preset = vocab_size, preset
        self.settings = shape = validated(ModelSettings, dict(settings))
        head_width = shape.d_model // shape.heads
        self.d_k, self.d_v = shape.d_k or head_width, shape.d_v or head_width
        layer: dict[str, Any] = {"d_k": self.d_k, "d_v": self.d_v}
        layer |= shape.model_dump(include={"d_model", "d_ff", "heads", "dropout", "norm"})

        def named(name: str) -> dict[str, Any]:
            return {"name": name, "dtype": self.dtype_policy, "for_decoding": for_decoding}

        def final_norm(name: str) -> LayerNorm | None:
            return LayerNorm(shape.d_model, **named(name)) if shape.norm == "pre" else None

        self.embedding = SharedEmbedding(vocab_size, shape.d_model, **named("embedding"))
        self.positions = (
            LearnedPositions(shape.d_model, shape.max_positions, **named("positions"))
            if shape.positions == "learned"
            else SinusoidalPositions(shape.d_model, **named("positions"))
        )
        self.input_dropout = Dropout(shape.dropout, **named("input_dropout"))
        self.encoder = [
            EncoderLayer(**layer, **named(f"encoder_{n}")) for n in range(shape.encoder_layers)
        ]
        self.encoder_norm = final_norm("encoder_norm")
        self.decoder = [
            DecoderLayer(**layer, **named(f"decoder_{n}")) for n in range(shape.decoder_layers)
        ]
        self.decoder_norm = final_norm("decoder_norm")
        self.build(None)

    @classmethod
    def from_preset(
        cls,
        preset: str,
        vocab_size: int,
        dtype: Any = None,
        seed: int | None = None,
        **changes: Any,
    ) -> "Transformer":
        """A built `tiny`, `small`, `base` or `big` model; `changes` are `ModelSettings` fields.

        Unless `dtype` or a global Keras policy says otherwise, training uses the fastest
        precision that the hardware has.
        """
        if dtype is None and keras.config.dtype_policy().name == "float32":
            dtype = policy_name(best_precision())
        settings = preset_values(preset)["model"] | changes
        return cls(vocab_size, settings, preset, seed, dtype=dtype)

    def build(self, input_shape: Any = None) -> None:
        for layer in self.layers:
            if not layer.built:
                layer.build(None)

    def embed(
        self, ids: Tensor, positions: Tensor, seed: Tensor = None, training: bool = False
    ) -> Tensor:
        x = self.embedding(ids) + self.positions(positions)
        return self.input_dropout(x, seed=branch(seed, 0), training=training)

    def encode(
        self, source: Tensor, seed: Tensor = None, training: bool = False
    ) -> tuple[Memory, list[Tensor]]:
        """Runs the encoder on padded ids. Also returns each layer's attention weights."""
        layout = Layout(source, self.settings.heads)
        bias, all_weights = layout.padding_bias(), []
        x = self.embed(layout.ids, layout.positions, seed, training)
        for depth, layer in enumerate(self.encoder, 1):
            x, weights = layer(
                x, layout=layout, bias=bias, seed=branch(seed, depth), training=training
            )
            all_weights.append(weights)
        x = self.encoder_norm(x) if self.encoder_norm else x
        projected = [
            layer.cross_attention.keys_values(x, layout, training) for layer in self.decoder
        ]
        return Memory(tuple(projected), bias), all_weights

    def decode(
        self,
        x: Tensor,
        layout: Layout,
        bias: Tensor,
        memory: Memory,
        with_past: Sequence[WithPast] | None = None,
        seed: Tensor = None,
        training: bool = False,
    ) -> tuple[Tensor, list[DecoderTrace]]:
        """Runs the decoder on embedded tokens `[tokens, d_model]`."""
        traces = []
        for index, layer in enumerate(self.decoder):
            x, trace = layer(
                x,
                layout=layout,
                bias=bias,
                memory=memory.layers[index],
                memory_bias=memory.bias,
                with_past=with_past[index] if with_past else None,
                seed=branch(seed, index + 1),
                training=training,
            )
            traces.append(trace)
        return self.decoder_norm(x) if self.decoder_norm else x, traces

    def decode_sentences(
        self, decoder_input: Tensor, memory: Memory, seed: Tensor = None, training: bool = False
    ) -> tuple[Tensor, Layout, list[DecoderTrace]]:
        """Runs the decoder on whole padded sentences, each position seeing only its past."""
        layout = Layout(decoder_input, self.settings.heads)
        x = self.embed(layout.ids, layout.positions, seed, training)
        x, traces = self.decode(x, layout, layout.causal_bias(), memory, None, seed, training)
        return x, layout, traces

    def final_states(
        self, inputs: Sequence[Tensor], seed: Tensor = None, training: bool = False
    ) -> tuple[Tensor, Layout]:
        source, decoder_input = inputs
        memory, _ = self.encode(source, branch(seed, 0), training)
        return self.decode_sentences(decoder_input, memory, branch(seed, 1), training)[:2]

    def call(self, inputs: Sequence[Tensor], seed: Tensor = None, training: bool = False) -> Tensor:
        states, layout = self.final_states(inputs, seed, training)
        return self.embedding.logits(layout.unpack(states), training)

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Any) -> Tensor:
        return ops.not_equal(inputs[1], PAD)

    def compute_output_spec(self, inputs: Sequence[Tensor], *args: Any, **kwargs: Any) -> Tensor:
        return keras.KerasTensor((*inputs[1].shape, self.vocab_size), self.variable_dtype)

    def default_recipe(self) -> tuple[TrainSettings, int]:
        return validated(TrainSettings, preset_values(self.preset)["train"]), self.settings.d_model

    def named_weights(self) -> dict[str, keras.Variable]:
        """The weights under the names that checkpoints and exports store them by."""
        return {self._name_of(weight): weight for weight in self.weights}

    def weight_values(self) -> dict[str, np.ndarray]:
        values = {name: weight.numpy() for name, weight in self.named_weights().items()}
        return values | {name: values[name][:, :-n] for name, n in self._spare_columns().items()}

    def assign_weights(self, values: dict[str, np.ndarray]) -> None:
        spare = self._spare_columns()
        for name, weight in self.named_weights().items():
            value = values[name]
            weight.assign(np.pad(value, [(0, 0), (0, spare[name])]) if name in spare else value)

    def decoding_copy(self) -> "Transformer":
        """The same weights without optimizer, replicas or mixed precision, stored for searching."""
        copy = Transformer(
            self.vocab_size, self.settings, self.preset, self.seed, True, dtype="float32"
        )
        copy.assign_weights(self.weight_values())
        return copy

    def _spare_columns(self) -> dict[str, int]:
        return {
            self._name_of(layer.kernel): layer.spare_columns
            for layer in self._flatten_layers()
            if isinstance(layer, Projection) and layer.spare_columns
        }

    def _name_of(self, weight: keras.Variable) -> str:
        return weight.path.split(f"{self.name}/", 1)[1]

    def get_config(self) -> dict[str, Any]:
        return {
            "vocab_size": self.vocab_size,
            "settings": self.settings.model_dump(),
            "preset": self.preset,
            "seed": self.seed,
            "name": self.name,
            "trainable": self.trainable,
            "dtype": self.dtype_policy.name,
        }
