"""Kills a run with SIGKILL at random moments, and compares its weights with an unbroken run's.

python benchmarks/kill_and_resume.py --kills 10 -- train --train CORPUS --langs en-de --set ...
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np


def start(arguments: tuple[str, ...], home: Path) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "keras_transformer", *arguments, "--out", str(home)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def finish(arguments: tuple[str, ...], home: Path) -> dict[str, np.ndarray]:
    """The weights and optimizer state at the end."""
    process = start(arguments, home)
    messages = process.communicate()[1]
    if process.returncode not in (0, 3):
        sys.exit(messages)
    [checkpoint] = home.glob("runs/*/checkpoints/resume.npz")
    return {name: value for name, value in np.load(checkpoint).items() if name != "progress"}


@click.command()
@click.argument("arguments", nargs=-1, required=True)
@click.option("--kills", default=10)
@click.option("--within", default=2.0, help="Seconds after a start's first checkpoint is due.")
@click.option("--seed", default=0)
def main(arguments: tuple[str, ...], kills: int, within: float, seed: int) -> None:
    moments = random.Random(seed)
    with tempfile.TemporaryDirectory() as scratch:
        expected = finish(arguments, Path(scratch, "unbroken"))
        home = Path(scratch, "killed")
        for kill in range(1, kills + 1):
            with start(arguments, home) as process:
                assert process.stderr
                reached = next((line for line in process.stderr if "validation loss" in line), "")
                # Squaring puts many kills into the writing of that checkpoint.
                time.sleep(delay := within * moments.random() ** 2)
                if not reached or process.poll() is not None:
                    sys.exit("The run ended before it could be killed; raise train.steps.")
                process.kill()
            click.echo(f"Kill {kill}: {delay:.2f} s after {reached.split(':')[0].lower()}")
        found = finish(arguments, home)
    different = [name for name in expected if not np.array_equal(expected[name], found[name])]
    click.echo(f"{len(different)} of {len(expected)} arrays differ.")
    sys.exit(bool(different))


if __name__ == "__main__":
    main()
