"""One layer of the encoder (paper, section 3.1)."""

from typing import Any

from keras_transformer.layers.attention import KeysValues, MultiHeadAttention, WithPast
from keras_transformer.layers.base import Block, Tensor, register
from keras_transformer.layers.dropout import branch
from keras_transformer.layers.feed_forward import FeedForward
from keras_transformer.layers.layout import Layout
from keras_transformer.layers.residual import Residual


class SelfAttendingLayer(Block):
    """The two sub-layers that encoder and decoder layers both have."""

    def __init__(
        self,
        d_model: int,
        d_ff: int,
        heads: int,
        d_k: int,
        d_v: int,
        dropout: float,
        norm: str,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.attention_shape = (d_model, heads, d_k, d_v)
        self.residual_shape = (d_model, dropout, norm)
        self.self_attention, self.self_residual = self.attention_sublayer("self")
        self.feed_forward = FeedForward(d_model, d_ff, **self.child("feed_forward"))
        self.feed_residual = Residual(*self.residual_shape, **self.child("feed_residual"))

    def attention_sublayer(self, kind: str) -> tuple[MultiHeadAttention, Residual]:
        return (
            MultiHeadAttention(*self.attention_shape, **self.child(f"{kind}_attention")),
            Residual(*self.residual_shape, **self.child(f"{kind}_residual")),
        )

    def attend_to_self(
        self,
        x: Tensor,
        layout: Layout,
        bias: Tensor,
        with_past: WithPast | None,
        seed: Tensor | None,
        training: bool | None,
    ) -> tuple[Tensor, KeysValues, Tensor]:
        """Returns the output, the keys and values seen so far, and the attention weights."""
        entered = self.self_residual.enter(x)
        seen = self.self_attention.keys_values(entered, layout, training)
        seen = with_past(seen) if with_past else seen
        result, weights = self.self_attention(
            entered, layout=layout, memory=seen, bias=bias, training=training
        )
        return self.self_residual(x, result, branch(seed, 0), training=training), seen, weights

    def transform(self, x: Tensor, seed: Tensor | None, training: bool | None) -> Tensor:
        result = self.feed_forward(self.feed_residual.enter(x), training=training)
        return self.feed_residual(x, result, branch(seed, 1), training=training)


@register
class EncoderLayer(SelfAttendingLayer):
    """Self-attention, then the feed-forward network, on `[tokens, d_model]`."""

    def call(
        self,
        x: Tensor,
        *,
        layout: Layout,
        bias: Tensor,
        seed: Tensor | None = None,
        training: bool | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Returns the output and the attention weights."""
        x, _, weights = self.attend_to_self(x, layout, bias, None, seed, training)
        return self.transform(x, seed, training), weights
