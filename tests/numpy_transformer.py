"""The paper's equations in NumPy, one unpadded sentence at a time: the oracle for the model."""

import math

import numpy as np
from scipy.special import softmax


def position_encoding(length, d_model):
    table = np.zeros((length, d_model))
    for position in range(length):
        for i in range(d_model // 2):
            angle = position / 10000 ** (2 * i / d_model)
            table[position, 2 * i : 2 * i + 2] = math.sin(angle), math.cos(angle)
    return table


def logits(model, source, decoder_input):
    w = {name: value.astype(np.float64) for name, value in model.weight_values().items()}
    shape = model.settings

    def linear(name, x):
        return x @ w[f"{name}/kernel"] + w[f"{name}/bias"]

    def norm(name, x):
        normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return normal * w[f"{name}/gain"] + w[f"{name}/bias"]

    def attention(name, x, memory=None, causal=False):
        memory = x if memory is None else memory
        parts = {"query": x, "key": memory, "value": memory}
        split = [np.split(linear(f"{name}/{k}", v), shape.heads, -1) for k, v in parts.items()]
        heads = []
        for q, k, v in zip(*split, strict=True):
            scores = q @ k.T / math.sqrt(k.shape[-1])
            if causal:
                scores[np.triu_indices(len(x), 1)] = -np.inf
            heads.append(softmax(scores, -1) @ v)
        return linear(f"{name}/output", np.concatenate(heads, -1))

    def feed_forward(name, x):
        return linear(f"{name}/outer", np.maximum(0, linear(f"{name}/inner", x)))

    def residual(layer, kind, x, function, **options):
        name = f"{layer}/feed_forward" if kind == "feed" else f"{layer}/{kind}_attention"
        around = f"{layer}/{kind}_residual/norm"
        if shape.norm == "post":
            return norm(around, x + function(name, x, **options))
        return x + function(name, norm(around, x), **options)

    def stack(side, depth, ids, memory=None):
        scale = math.sqrt(shape.d_model)
        x = w["embedding/table"][ids] * scale
        if shape.positions == "learned":
            x = x + w["positions/table"][: len(ids)] * scale
        else:
            x = x + position_encoding(len(ids), shape.d_model)
        for layer in (f"{side}_{n}" for n in range(depth)):
            x = residual(layer, "self", x, attention, causal=side == "decoder")
            if side == "decoder":
                x = residual(layer, "cross", x, attention, memory=memory)
            x = residual(layer, "feed", x, feed_forward)
        return norm(f"{side}_norm", x) if shape.norm == "pre" else x

    memory = stack("encoder", shape.encoder_layers, source)
    return stack("decoder", shape.decoder_layers, decoder_input, memory) @ w["embedding/table"].T
