"""Batching, loss, schedule, the train step, checkpoints and the training loop."""
