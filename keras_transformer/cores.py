"""Sharing out the CPU's cores.

A core for each part of the work beats all cores on each op, which waits for its slowest thread and
leaves the small ops to one.
"""

import os
import platform

MOST_PARTS_AT_ONCE = 4  # more would leave each too few tokens


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def fastest_environment(training: bool) -> dict[str, str]:
    """Variables that TensorFlow reads as it starts. They affect the whole process."""
    variables = {}
    # TensorFlow turns oneDNN on for recent CPUs only, but it trains faster on older ones too.
    if training and platform.machine() == "x86_64":
        variables["TF_ENABLE_ONEDNN_OPTS"] = "1"
    if usable_cores() <= MOST_PARTS_AT_ONCE:
        variables["TF_NUM_INTRAOP_THREADS"] = "1"
    return variables
