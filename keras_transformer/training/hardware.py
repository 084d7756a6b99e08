"""What this machine trains on, and in which precision."""

import os
from pathlib import Path

import tensorflow as tf

from keras_transformer.config import Precision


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
