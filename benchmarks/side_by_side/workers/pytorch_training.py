from collections.abc import Callable
from typing import Any

import torch
from protocol import serve
from torch import nn


def make(shape: dict[str, Any], pieces: int, bfloat16: bool, **_: Any) -> Callable[..., None]:
    width = shape["d_model"]
    stack = nn.Transformer(
        width,
        shape["heads"],
        shape["encoder_layers"],
        shape["decoder_layers"],
        shape["d_ff"],
        shape["dropout"],
        batch_first=True,
        norm_first=shape["norm"] == "pre",
    )
    # The paper drops out neither attention weights nor the feed-forward network's inner units.
    for module in list(stack.modules()):
        if isinstance(module, nn.MultiheadAttention):
            module.dropout = 0.0
        elif isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
            module.dropout = nn.Identity()
    table = nn.Parameter(torch.randn(pieces, width) * width**-0.5)
    angles = torch.arange(1024)[:, None] * 10000 ** -(torch.arange(0, width, 2) / width)
    positions = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
    optimizer = torch.optim.Adam([table, *stack.parameters()], 1e-4, fused=True)

    def embed(ids: torch.Tensor) -> torch.Tensor:
        x = nn.functional.embedding(ids, table) * width**0.5 + positions[: ids.shape[1]]
        return nn.functional.dropout(x, shape["dropout"])

    def train(batches: list[Any]) -> None:
        for batch in batches:
            source, decoder_input, labels = map(torch.tensor, batch)
            with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                states = stack(
                    embed(source),
                    embed(decoder_input),
                    tgt_mask=stack.generate_square_subsequent_mask(labels.shape[1]),
                    tgt_is_causal=True,
                    src_key_padding_mask=source == 0,
                    memory_key_padding_mask=source == 0,
                )
                logits = states[labels > 0] @ table.T
                loss = nn.functional.cross_entropy(logits, labels[labels > 0], label_smoothing=0.1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    return train


serve(make)
