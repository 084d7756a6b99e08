"""OpenNMT-tf's Transformer in one of our shapes. Its tokens are our ids, written as numbers."""

import tempfile
from typing import Any

import opennmt
import tensorflow as tf

# Our id at each of theirs: they start with 1 and end with 2.
FIRST_IDS = [0, 2, 3, 1]


def build(shape: dict[str, Any], pieces: int, **options: Any) -> Any:
    model = opennmt.models.Transformer(
        num_layers=(shape["encoder_layers"], shape["decoder_layers"]),
        num_units=shape["d_model"],
        num_heads=shape["heads"],
        ffn_inner_dim=shape["d_ff"],
        dropout=shape["dropout"],
        attention_dropout=0,
        ffn_dropout=0,
        pre_norm=shape["norm"] == "pre",
        share_embeddings=opennmt.models.EmbeddingsSharingLevel.ALL,
        output_layer_bias=False,
        **options,
    )
    params = {"label_smoothing": 0.1, "average_loss_in_time": True}
    params |= {"beam_width": 4, "length_penalty": 0.6}
    with tempfile.NamedTemporaryFile("w") as file:
        # It adds the last piece itself, as <unk>.
        print(*FIRST_IDS, *range(len(FIRST_IDS), pieces - 1), sep="\n", file=file, flush=True)
        model.initialize({"source_vocabulary": file.name, "target_vocabulary": file.name}, params)
        model.create_variables()
    return model


def features(ids: tf.Tensor) -> dict[str, tf.Tensor]:
    return {"ids": ids, "length": tf.math.count_nonzero(ids, 1, dtype=tf.int32)}
