"""What all our layers have in common."""

from typing import Any

import keras

Tensor = Any
register = keras.saving.register_keras_serializable(package="keras_transformer")


class Block(keras.layers.Layer):
    """A layer whose arguments fix its shapes, and which leaves its inputs as they are.

    Under a mixed policy, training runs the inside of each sub-layer in low precision. The residual
    stream, its normalisation and attention's softmax stay in float32.

    Args:
        for_decoding: Store the weights as the search multiplies them fastest.
    """

    def __init__(self, for_decoding: bool = False, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.for_decoding = for_decoding

    def child(self, name: str) -> dict[str, Any]:
        """Keras arguments for a sub-layer. Stored weights are found by these names."""
        return {"name": name, "dtype": self.dtype_policy, "for_decoding": self.for_decoding}

    def weight(self, name: str, shape: tuple[int, ...], initializer: Any) -> keras.Variable:
        return self.add_weight(name=name, shape=shape, initializer=initializer, autocast=False)

    def product_dtype(self, training: bool | None) -> str:
        return self.compute_dtype if training else self.variable_dtype

    def build(self, input_shape: Any = None) -> None:
        for layer in self._flatten_layers(include_self=False, recursive=False):
            layer.build(None)
