"""Tensors in the JSON of TF Serving's REST API, in row (`instances`) and columnar (`inputs`) form.

The standard library's parser is used because the protocol, unlike strict JSON, has bare `NaN`
and lets any byte through in a string.
"""

import base64
import json
import reprlib
from typing import Any

import numpy as np

from keras_transformer_serving.status import check_row_count, invalid
from keras_transformer_serving.tensors import NUMPY_TYPES, Tensors

_JSON_TYPES = {"f": (float, int), "i": (int,), "u": (int,), "b": (bool,)}
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False)


def dumps(document: Any) -> bytes:
    return _ENCODER.encode(document).encode(errors="surrogateescape")


def loads(body: bytes) -> dict[str, Any]:
    try:
        document = json.loads(body.decode(errors="surrogateescape"))
    except (ValueError, RecursionError) as error:
        raise invalid(f"JSON Parse error: {error}") from None
    if not isinstance(document, dict):
        raise invalid(f"JSON Value: {reprlib.repr(document)} Is not object")
    return document


def as_base64(value: bytes) -> dict[str, str]:
    return {"b64": base64.b64encode(value).decode()}


def _is_base64(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("b64"), str)


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and not _is_base64(value)


def _element(value: Any, name: str, dtype: str) -> Any:
    if dtype == "DT_STRING":
        if isinstance(value, str):
            return value.encode(errors="surrogateescape")
        if _is_base64(value):
            # TF Serving does not insist on the padding.
            unpadded = value["b64"].rstrip("=")
            return base64.b64decode(unpadded + "=" * (-len(unpadded) % 4), validate=True)
    elif type(value) in _JSON_TYPES[NUMPY_TYPES[dtype].kind]:
        return value
    if isinstance(value, list):
        raise invalid(f"The lists of '{name}' are not all of one size and depth.")
    raise invalid(f"JSON Value: {reprlib.repr(value)} of '{name}' is not of expected type: {dtype}")


def read_tensor(values: Any, name: str, dtype: str) -> np.ndarray:
    """Converts a value or nested lists. No type is coerced, except integers to floats."""
    if dtype not in NUMPY_TYPES:
        raise invalid(f"JSON cannot carry '{name}', whose type is {dtype}.")
    try:
        nested = np.array(values, dtype=object)
        elements = [_element(value, name, dtype) for value in nested.ravel()]
        with np.errstate(over="raise"):
            return np.array(elements, dtype=NUMPY_TYPES[dtype]).reshape(nested.shape)
    except (ValueError, ArithmeticError) as error:
        raise invalid(f"Cannot read '{name}' as {dtype}: {error}") from None


def _only_input(types: dict[str, str], key: str) -> str:
    if len(types) != 1:
        raise invalid(f"{key} is a plain list, but the signature has inputs {','.join(types)}")
    return next(iter(types))


def _columns_of_instances(instances: Any, types: dict[str, str], most_rows: int) -> dict[str, Any]:
    if not isinstance(instances, list):
        raise invalid("Expecting 'instances' to be a list")
    if not instances:
        raise invalid("No values in 'instances' array")
    check_row_count(len(instances), most_rows)
    if not _is_named(instances[0]):
        return {_only_input(types, "instances"): instances}
    for index, instance in enumerate(instances):
        if not _is_named(instance) or instance.keys() != types.keys():
            raise invalid(
                f"Failed to process element: {index} of 'instances' list. "
                f"Its keys must be equal to: {','.join(sorted(types))}"
            )
    return {name: [instance[name] for instance in instances] for name in types}


def _columns_of_inputs(inputs: Any, types: dict[str, str], most_rows: int) -> dict[str, Any]:
    columns = inputs if _is_named(inputs) else {_only_input(types, "inputs"): inputs}
    for name in types:
        if name not in columns:
            raise invalid(f"Missing named input: {name} in 'inputs' object.")
        if isinstance(columns[name], list):
            check_row_count(len(columns[name]), most_rows)
    return columns


def read_inputs(request: dict[str, Any], types: dict[str, str], most_rows: int) -> Tensors:
    """The tensors of a Predict request in either form."""
    if "instances" in request and "inputs" in request:
        raise invalid("Expecting only one of 'inputs' or 'instances' keys to exist")
    if "instances" in request:
        columns = _columns_of_instances(request["instances"], types, most_rows)
    elif "inputs" in request:
        columns = _columns_of_inputs(request["inputs"], types, most_rows)
    else:
        raise invalid("Missing 'inputs' or 'instances' key")
    return {name: read_tensor(columns[name], name, dtype) for name, dtype in types.items()}


def _as_text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


_each_as_text = np.frompyfunc(_as_text, 1, 1)
_each_as_base64 = np.frompyfunc(as_base64, 1, 1)


def _output_values(name: str, tensor: np.ndarray) -> list[Any]:
    if tensor.dtype == object:
        tensor = _each_as_base64(tensor) if name.endswith("_bytes") else _each_as_text(tensor)
    return tensor.tolist()


def write_outputs(outputs: Tensors, by_row: bool) -> dict[str, Any]:
    """A Predict reply. A signature's only output goes without its name."""
    columns = {name: _output_values(name, tensor) for name, tensor in outputs.items()}
    if len(columns) == 1:
        return {"predictions" if by_row else "outputs": next(iter(columns.values()))}
    if not by_row:
        return {"outputs": columns}
    rows = zip(*columns.values(), strict=True)
    return {"predictions": [dict(zip(columns, row, strict=True)) for row in rows]}
