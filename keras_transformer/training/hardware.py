"""What this machine trains on, and in which precision."""

import math
import os
from pathlib import Path

import tensorflow as tf

from keras_transformer.config import Precision
from keras_transformer.cores import MOST_PARTS_AT_ONCE, usable_cores

# What a train step gets done, in 10^9 operations a second. The GPU is one of the paper's.
_GIGAFLOPS_OF_A_CORE, _GIGAFLOPS_OF_A_GPU = 50, 3000


def nominal_gigaflops(gpus: int, cores: float, precision: Precision = "float32") -> float:
    if gpus:
        return gpus * _GIGAFLOPS_OF_A_GPU
    busy_cores = min(cores, math.sqrt(cores * MOST_PARTS_AT_ONCE))
    return round(busy_cores * _GIGAFLOPS_OF_A_CORE * (2 if precision == "bfloat16" else 1))


def gigaflops_here(workers: int) -> float:
    """A guess at the speed of `workers` machines like this one."""
    gpus = len(tf.config.get_visible_devices("GPU"))
    return workers * nominal_gigaflops(gpus, usable_cores(), best_precision())


def passes_at_once() -> int:
    """How many parts of its batch a replica works on side by side."""
    if tf.config.get_visible_devices("GPU"):
        return 1
    strategy = tf.distribute.get_strategy()
    replicas = len(strategy.extended.worker_devices) if tf.distribute.has_strategy() else 1
    return max(1, min(usable_cores() // replicas, MOST_PARTS_AT_ONCE))


def best_precision() -> Precision:
    """The fastest precision for matrix products that the hardware computes natively."""
    if gpus := tf.config.get_visible_devices("GPU"):
        details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus]
        generation = min(detail.get("compute_capability", (0, 0))[0] for detail in details)
        return "bfloat16" if generation >= 8 else "float16" if generation == 7 else "float32"
    # Without oneDNN, bfloat16 is emulated and slower than float32.
    cpu = Path("/proc/cpuinfo")
    flags = cpu.read_text().split() if cpu.exists() else []
    one_dnn = os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"
    return "bfloat16" if one_dnn and "avx512_bf16" in flags else "float32"


def policy_name(precision: Precision) -> str:
    return precision if precision == "float32" else f"mixed_{precision}"
