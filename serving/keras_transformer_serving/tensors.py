"""Named arrays with one row per line, and their types. Strings are bytes in object arrays."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

Tensors = dict[str, np.ndarray]
DEFAULT_SIGNATURE = "serving_default"

# The types that both protocols can carry.
NUMPY_TYPES = {
    "DT_STRING": np.dtype(object),
    "DT_FLOAT": np.dtype(np.float32),
    "DT_DOUBLE": np.dtype(np.float64),
    "DT_BOOL": np.dtype(np.bool_),
    **{
        f"DT_{name.upper()}": np.dtype(name)
        for name in ("int8", "int16", "int32", "int64", "uint8", "uint32", "uint64")
    },
}


@dataclass(frozen=True)
class Signature:
    """The type of each input and output, by TensorFlow's name for it, such as `DT_STRING`."""

    inputs: dict[str, str]
    outputs: dict[str, str]


def signatures_in(signature_map: Mapping[str, Any]) -> dict[str, Signature]:
    """Reads a SignatureDefMap in the JSON form of a metadata reply."""
    return {
        name: Signature(
            *(
                {key: tensor["dtype"] for key, tensor in definition.get(side, {}).items()}
                for side in ("inputs", "outputs")
            )
        )
        for name, definition in signature_map["signature_def"].items()
    }


def row_sizes(tensors: Tensors) -> list[int]:
    """The bytes in each row, over all the tensors."""
    columns = []
    for tensor in tensors.values():
        if tensor.dtype != object:
            columns.append([tensor.itemsize * math.prod(tensor.shape[1:])] * len(tensor))
        elif tensor.ndim == 1:
            columns.append([len(value) for value in tensor])
        else:
            columns.append([sum(map(len, row.flat)) for row in tensor])
    return [sum(row) for row in zip(*columns, strict=True)]


def rows_that_fit(sizes: list[int], start: int, rows: int, room: int) -> int:
    """How many rows from `start` on stay within `rows` rows and `room` bytes."""
    count = 0
    for size in sizes[start : start + rows]:
        room -= size
        if room < 0:
            break
        count += 1
    return count


def take_rows(tensors: Tensors, start: int, stop: int) -> Tensors:
    return {name: tensor[start:stop] for name, tensor in tensors.items()}


def join_rows(parts: list[Tensors]) -> Tensors:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
