"""Cached decoding, beam search and scoring, as TensorFlow graphs."""
