"""Limits that readers need to know without importing TensorFlow."""

MAX_LINE_BYTES = 100_000
