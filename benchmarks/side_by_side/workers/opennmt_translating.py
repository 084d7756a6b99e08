from collections.abc import Callable
from typing import Any

import numpy as np
import opennmt
import sentencepiece
import tensorflow as tf
from opennmt_model import FIRST_IDS, build, features
from protocol import serve

END = FIRST_IDS.index(3)


def with_our_weights(shape: dict[str, Any], weights: dict[str, np.ndarray]) -> Any:
    class OurPositions(opennmt.layers.PositionEncoder):
        def _encode(self, positions: tf.Tensor, depth: int) -> tf.Tensor:
            return tf.gather(weights["positions"], tf.convert_to_tensor(positions) - 1)

    def linear(layer: Any, name: str) -> None:
        layer.kernel.assign(weights[f"{name}/kernel"])
        layer.bias.assign(weights[f"{name}/bias"])

    def norm(layer: Any, name: str) -> None:
        layer.gamma.assign(weights[f"{name}/gain"])
        layer.beta.assign(weights[f"{name}/bias"])

    def residual(wrapper: Any, name: str) -> None:
        norm(wrapper.input_layer_norm or wrapper.output_layer_norm, f"{name}_residual/norm")

    def attention(wrapper: Any, name: str) -> None:
        residual(wrapper, name)
        parts = {"queries": "query", "keys": "key", "values": "value", "output": "output"}
        for theirs, ours in parts.items():
            linear(getattr(wrapper.layer, f"linear_{theirs}"), f"{name}_attention/{ours}")

    table = weights["embedding/table"]
    model = build(shape, len(table), position_encoder_class=OurPositions)
    model.features_inputter.embedding.assign(np.concatenate([table[FIRST_IDS], table[4:]]))
    for side, stack in (("encoder", model.encoder), ("decoder", model.decoder)):
        if shape["norm"] == "pre":
            norm(stack.layer_norm, f"{side}_norm")
        for depth, layer in enumerate(stack.layers):
            attention(layer.self_attention, f"{side}_{depth}/self")
            if side == "decoder":
                attention(layer.attention[0], f"{side}_{depth}/cross")
            residual(layer.ffn, f"{side}_{depth}/feed")
            for part in ("inner", "outer"):
                linear(getattr(layer.ffn.layer, part), f"{side}_{depth}/feed_forward/{part}")
    return model


def make(shape: dict[str, Any], weights: str, vocabulary: str, batch: int) -> Callable[..., Any]:
    model = with_our_weights(shape, dict(np.load(weights)))
    tokenizer = sentencepiece.SentencePieceProcessor(vocabulary)

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int64)])
    def search(source: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        model.params["maximum_decoding_length"] = tf.shape(source)[1] + 50  # as ours
        predictions = model.infer(features(source))
        return predictions["tokens"][:, 0], predictions["length"][:, 0]

    def translate(calls: list[list[str]]) -> list[str]:
        sources = tokenizer.encode([line for lines in calls for line in lines])
        order, texts = np.argsort([len(ids) for ids in sources]), [""] * len(sources)
        for rows in np.split(order, range(batch, len(order), batch)):
            padded = tf.ragged.constant([[*sources[row], END] for row in rows], tf.int64)
            tokens, lengths = (x.numpy() for x in search(padded.to_tensor()))
            for row, found, length in zip(rows, tokens, lengths, strict=True):
                texts[row] = tokenizer.decode([int(x) for x in found[:length] if x.isdigit()])
        return texts

    return translate


serve(make)
