"""The same weights as a CTranslate2 model."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from keras_transformer import storage
from keras_transformer.decoding.shortlist import Shortlist
from keras_transformer.errors import UserError
from keras_transformer.exporting.saved_model import load_model, load_shortlist, require_empty
from keras_transformer.layers.attention import MultiHeadAttention
from keras_transformer.layers.encoder import SelfAttendingLayer
from keras_transformer.layers.projection import Projection
from keras_transformer.layers.residual import EPSILON, LayerNorm
from keras_transformer.model import Transformer
from keras_transformer.session import find_saved_model
from keras_transformer.vocabulary import END, PAD, Vocabulary

Spec = Any


def export_ctranslate2(model: storage.Location, path: storage.Location) -> None:
    """Writes an export's float32 weights, vocabulary and shortlist to a new directory."""
    require_empty(path)
    found = find_saved_model(model)
    transformer, vocabulary = load_model(found)
    spec = _spec_of(transformer)
    spec.register_source_vocabulary(vocabulary.pieces)
    spec.register_target_vocabulary(vocabulary.pieces)
    spec.validate()
    spec.optimize()
    with tempfile.TemporaryDirectory() as scratch:
        with storage.failures_named(scratch):
            spec.save(scratch)
            if shortlist := load_shortlist(found):
                Path(scratch, "vmap.txt").write_text(_as_map(shortlist, vocabulary), "utf-8")
        vocabulary.save(scratch)
        storage.copy_whole(scratch, path, last="model.bin")


def _spec_of(model: Transformer) -> Spec:
    try:
        from ctranslate2.specs import TransformerSpec
    except ImportError as error:
        raise UserError("This format needs CTranslate2: pip install ctranslate2.") from error
    shape = model.settings
    if not model.d_k * shape.heads == model.d_v * shape.heads == shape.d_model:
        raise UserError("CTranslate2 needs d_k and d_v to equal d_model / heads.")
    spec = TransformerSpec.from_config(
        (shape.encoder_layers, shape.decoder_layers), shape.heads, pre_norm=shape.norm == "pre"
    )
    spec.config.layer_norm_epsilon = EPSILON
    spec.config.add_source_eos = True

    table = model.embedding.table.numpy()
    for shared in (spec.encoder.embeddings[0], spec.decoder.embeddings, spec.decoder.projection):
        shared.weight = table
    positions = model.positions(np.arange(shape.max_positions)).numpy()
    for stack, layers, norm in (
        (spec.encoder, model.encoder, model.encoder_norm),
        (spec.decoder, model.decoder, model.decoder_norm),
    ):
        stack.position_encodings.encodings = positions
        if norm:
            _set_norm(stack.layer_norm, norm)
        for layer_spec, layer in zip(stack.layer, layers, strict=True):
            _set_common_sublayers(layer_spec, layer)
    for layer_spec, layer in zip(spec.decoder.layer, model.decoder, strict=True):
        _set_attention(layer_spec.attention, layer.cross_attention, layer.cross_residual.norm)
    return spec


def _set_common_sublayers(spec: Spec, layer: SelfAttendingLayer) -> None:
    _set_attention(spec.self_attention, layer.self_attention, layer.self_residual.norm)
    _set_linear(spec.ffn.linear_0, layer.feed_forward.inner)
    _set_linear(spec.ffn.linear_1, layer.feed_forward.outer)
    _set_norm(spec.ffn.layer_norm, layer.feed_residual.norm)


def _set_attention(spec: Spec, attention: MultiHeadAttention, norm: LayerNorm) -> None:
    """CTranslate2 fuses the projections that read the same input."""
    *inputs, output = spec.linear
    query, key_value = [attention.query], [attention.key, attention.value]
    groups = [query + key_value] if len(inputs) == 1 else [query, key_value]
    for linear, projections in zip(inputs, groups, strict=True):
        _set_linear(linear, *projections)
    _set_linear(output, attention.combine)
    _set_norm(spec.layer_norm, norm)


def _set_linear(spec: Spec, *projections: Projection) -> None:
    spec.weight = np.concatenate([each.kernel.numpy() for each in projections], 1).T.copy()
    spec.bias = np.concatenate([each.bias.numpy() for each in projections])


def _set_norm(spec: Spec, norm: LayerNorm) -> None:
    spec.gamma, spec.beta = norm.gain.numpy(), norm.bias.numpy()


def _as_map(shortlist: Shortlist, vocabulary: Vocabulary) -> str:
    """A line for each source piece, and one with no source for the pieces always allowed."""
    pieces = np.array(vocabulary.pieces, object)
    rows = {"": pieces[END:][shortlist.always_allowed()[END:]]}
    for piece, candidates in zip(pieces, shortlist.candidates, strict=True):
        rows[piece] = [piece, *pieces[candidates[candidates != PAD]]]
    return "".join(f"{source}\t{' '.join(targets)}\n" for source, targets in rows.items())
