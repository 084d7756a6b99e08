"""What this machine trains on, and in which precision."""

import contextlib
import ctypes
import os
import platform
from pathlib import Path

import tensorflow as tf

from keras_transformer.config import Precision

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # from glibc's malloc.h
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_MOST_PASSES_AT_ONCE = 4  # more would leave each too few tokens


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
    """How many parts of its batch a replica works on side by side.

    A core for each part beats all cores on each op, which waits for its slowest thread and
    leaves the small ops to one.
    """
    if tf.config.get_visible_devices("GPU"):
        return 1
    strategy = tf.distribute.get_strategy()
    replicas = len(strategy.extended.worker_devices) if tf.distribute.has_strategy() else 1
    return max(1, min(usable_cores() // replicas, _MOST_PASSES_AT_ONCE))


def one_thread_per_op_if_passes_fill_the_cores() -> None:
    """Has no effect once TensorFlow has run an op, or if the user chose a number of threads."""
    chosen = tf.config.threading.get_intra_op_parallelism_threads()
    if usable_cores() <= _MOST_PASSES_AT_ONCE and not (
        chosen or os.getenv("TF_NUM_INTRAOP_THREADS")
    ):
        with contextlib.suppress(RuntimeError):
            tf.config.threading.set_intra_op_parallelism_threads(1)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
