"""Starts workers in their own environments, and times them in turn."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

FOLDER = Path("out/bench")
PEERS = {
    "opennmt": ["OpenNMT-tf==2.32.0", "tensorflow==2.13.1", "numpy<2", "sentencepiece"],
    "pytorch": ["torch==2.13.0", "numpy"],
    "ctranslate2": ["ctranslate2==4.9.5", "sentencepiece"],
}
PEERS_PYTHON = "3.11"  # the newest that OpenNMT-tf's TensorFlow has wheels for
CORES = len(os.sched_getaffinity(0))


def python_of(program: str) -> str:
    """Installs a peer the first time that it is needed."""
    if program not in PEERS:
        return sys.executable
    environment = FOLDER / "peers" / program
    python, installed = str(environment / "bin/python"), environment / "installed"
    if not installed.exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", PEERS_PYTHON, environment], check=True)
        subprocess.run([*uv, "pip", "install", "--python", python, *PEERS[program]], check=True)
        installed.touch()
    return python


class Answer(NamedTuple):
    result: Any
    seconds: float
    mib: float


class Worker:
    """A process running `workers/<script>.py`. It is idle between jobs."""

    def __init__(
        self, script: str, label: str, environment: Mapping[str, Any] = {}, **settings: Any
    ) -> None:
        self.label = label
        path = Path(__file__).with_name("workers") / f"{script}.py"
        FOLDER.mkdir(parents=True, exist_ok=True)
        with open(FOLDER / "workers.log", "a") as log:
            self._process = subprocess.Popen(
                [python_of(script.split("_")[0]), path, json.dumps(settings)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {name: str(value) for name, value in environment.items()},
                text=True,
            )

    def __call__(self, **job: Any) -> Answer:
        assert self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(job), file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            sys.exit(f"A worker ({self.label}) failed; see {FOLDER / 'workers.log'}.")
        return Answer(**json.loads(answer))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()


def fastest(workers: Sequence[Worker], **job: Any) -> Worker:
    """The best of a peer's settings for a job."""
    return workers[0] if len(workers) == 1 else min(workers, key=lambda each: each(**job).seconds)


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """The median and range of the rounds' ratios of two rates."""
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
