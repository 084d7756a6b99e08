"""Choosing the devices, and letting several workers agree."""

import json
import os

import tensorflow as tf

from keras_transformer.errors import UserError


def make_strategy(cpu_devices: int | None = None) -> tf.distribute.Strategy:
    """All workers of `TF_CONFIG`, else all visible GPUs, else `cpu_devices` logical CPUs.

    Several workers or logical CPUs can only be set up before TensorFlow has run any op.
    """
    gpus = tf.config.get_visible_devices("GPU")
    if cpu_devices and not gpus:
        _split_cpu(cpu_devices)
    if worker_count() > 1:
        return tf.distribute.MultiWorkerMirroredStrategy()
    if gpus:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.MirroredStrategy(tf.config.list_logical_devices("CPU")[:cpu_devices])


def is_chief() -> bool:
    """Whether this process writes the run's files."""
    if worker_count() < 2:
        return True
    config = _tf_config()
    leader = "chief" if "chief" in config["cluster"] else "worker"
    return (config["task"]["type"], config["task"]["index"]) == (leader, 0)


class Agreement:
    """Gives every worker the highest of the numbers that the workers pass in together."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self._alone = not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)

        def highest(value: tf.Tensor) -> tf.Tensor:
            return tf.reduce_max(tf.distribute.get_replica_context().all_gather(value[None], 0))

        self._highest = tf.function(
            lambda value: strategy.experimental_local_results(strategy.run(highest, (value,)))[0],
            autograph=False,
        )

    def highest(self, value: int) -> int:
        return value if self._alone else int(self._highest(tf.constant(value, tf.int64)))


def _split_cpu(count: int) -> None:
    [cpu] = tf.config.list_physical_devices("CPU")
    try:
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * count
        )
    except RuntimeError as error:
        if len(tf.config.list_logical_devices("CPU")) < count:
            raise UserError(
                f"train.cpu_devices={count} needs a process in which TensorFlow has not yet run."
            ) from error


def _tf_config() -> dict:
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if "cluster" in config:
            config["cluster"][config["task"]["type"]][config["task"]["index"]]
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(
            "TF_CONFIG must be JSON with a cluster, and a task that names one of its members."
        ) from error
    return config


def worker_count() -> int:
    cluster = _tf_config().get("cluster", {})
    return max(1, len(cluster.get("chief", [])) + len(cluster.get("worker", [])))
