"""A worker reads jobs as JSON lines, and answers each with its result, time and peak memory."""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def serve(make: Callable[..., Callable[..., Any]]) -> None:
    """`make` takes the settings on the command line and returns the function that does a job."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # frameworks print
    work = make(**json.loads(sys.argv[1]))
    for line in sys.stdin:
        job = json.loads(line)
        started = time.perf_counter()
        result = work(**job)
        seconds = time.perf_counter() - started
        # getrusage would count the parent's memory at the fork.
        peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
        print(json.dumps({"result": result, "seconds": seconds, "mib": peak}), file=answers)
        answers.flush()
