"""The process's distribution strategy."""

import functools

from keras_transformer.training.distribution import make_strategy

# Devices and workers can only be set up before TensorFlow's first op, which the data steps run.
# So a local run asks for the strategy first, and the Trainer later gets the same one.
process_strategy = functools.cache(make_strategy)
