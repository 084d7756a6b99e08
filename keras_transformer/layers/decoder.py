"""One layer of the decoder (paper, section 3.1)."""

from typing import Any, NamedTuple

from keras_transformer.layers.attention import KeysValues, WithPast
from keras_transformer.layers.base import Tensor, register
from keras_transformer.layers.dropout import branch
from keras_transformer.layers.encoder import SelfAttendingLayer
from keras_transformer.layers.layout import Layout


class DecoderTrace(NamedTuple):
    """What a decoder layer computed besides its output."""

    seen: KeysValues  # of these tokens and the earlier ones
    self_weights: Tensor
    cross_weights: Tensor


@register
class DecoderLayer(SelfAttendingLayer):
    """Masked self-attention, attention over the encoder's output, the feed-forward network.

    Training passes whole sentences; decoding passes one token a beam, and `with_past`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.cross_attention, self.cross_residual = self.attention_sublayer("cross")

    def call(
        self,
        x: Tensor,
        *,
        layout: Layout,
        bias: Tensor,
        memory: KeysValues,
        memory_bias: Tensor,
        with_past: WithPast | None = None,
        seed: Tensor | None = None,
        training: bool | None = None,
    ) -> tuple[Tensor, DecoderTrace]:
        x, seen, self_weights = self.attend_to_self(x, layout, bias, with_past, seed, training)
        result, cross_weights = self.cross_attention(
            self.cross_residual.enter(x),
            layout=layout,
            memory=memory,
            bias=memory_bias,
            training=training,
        )
        x = self.cross_residual(x, result, branch(seed, 2), training=training)
        return self.transform(x, seed, training), DecoderTrace(seen, self_weights, cross_weights)
