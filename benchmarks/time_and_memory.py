"""Runs a command and prints each of its messages with the time and the memory used so far.

python benchmarks/time_and_memory.py --until "Step " -- train --train CORPUS --langs en-de --out DIR
"""

import contextlib
import subprocess
import sys
import threading
import time

import click
import psutil


def resident_mib(process: psutil.Process) -> float:
    """Of a process and its children."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            total += each.memory_info().rss
    return total / 2**20


@click.command()
@click.argument("arguments", nargs=-1, required=True)
@click.option("--until", help="Kill the command at the first message that starts with this.")
def main(arguments: tuple[str, ...], until: str | None) -> None:
    started, peak = time.monotonic(), 0.0
    command = [sys.executable, "-m", "keras_transformer", *arguments]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    def watch() -> None:
        nonlocal peak
        while True:
            peak = max(peak, resident_mib(process))
            time.sleep(0.2)

    def report(message: str) -> None:
        memory = f"{resident_mib(process):5.0f} MiB, peak {peak:5.0f}"
        click.echo(f"{time.monotonic() - started:7.1f} s {memory}  {message}")

    threading.Thread(target=watch, daemon=True).start()
    for line in process.stderr:
        report(line.rstrip())
        if until and line.startswith(until):
            process.kill()
    report(f"exit status {process.wait()}")


if __name__ == "__main__":
    main()
