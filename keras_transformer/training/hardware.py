"""What this machine trains on, and in which precision."""

import ctypes
import os
import platform
from pathlib import Path

import tensorflow as tf

from keras_transformer.config import Precision
from keras_transformer.cores import MOST_PARTS_AT_ONCE, usable_cores

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # from glibc's malloc.h
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """Has malloc reuse large blocks, instead of asking the system for zeroed pages every step.

    A distributed `tf.data` iterator sets the opposite when it starts, which halves the speed of
    training on a CPU.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        _GLIBC.mallopt(_M_TOP_PAD, 64 << 20)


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
