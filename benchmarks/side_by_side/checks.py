"""That speed has cost no correctness, and how soon the commands answer."""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import keras_transformer as kt
from benchmarks.side_by_side.contest import CORES, Worker
from keras_transformer.cores import fastest_environment
from keras_transformer.exporting.ctranslate2_model import export_ctranslate2


def _report(name: str, first: Sequence[str], second: Sequence[str]) -> None:
    same = sum(a == b for a, b in zip(first, second, strict=True))
    print(f"  {name}: {same:,} of {len(first):,} identical", flush=True)


def agreement(model: str, lines: Sequence[str]) -> None:
    print(f"\nAgreement, {model}")
    translator = kt.Translator(model)
    with tempfile.TemporaryDirectory() as scratch:
        export_ctranslate2(model, scratch)
        settings = {"model": scratch, "batch": 32, "inter_threads": CORES, "intra_threads": 1}
        with Worker("ctranslate2_translating", "float32", **settings) as worker:
            theirs = worker(calls=[lines], beam_size=1).result
    _report("Greedy, CTranslate2 and exact", theirs, translator.translate(lines, beam_size=1))
    shuffled = random.Random(0).sample(lines, len(lines))
    for name, exact in (("exact", True), ("default", False)):
        alone = [translator.translate([line], exact=exact)[0] for line in shuffled]
        batches = (shuffled[start : start + 50] for start in range(0, len(shuffled), 50))
        together = [text for batch in batches for text in translator.translate(batch, exact=exact)]
        _report(f"Alone and in shuffled batches, {name}", alone, together)


def start_up(model: str, rounds: int) -> None:
    print(f"\nStart-up, {model}")
    program = Path(sys.executable).with_name("keras-transformer")
    for arguments in (["--help"], ["translate", model]):
        seconds = []
        for _ in range(rounds):
            started = time.perf_counter()
            subprocess.run(
                [program, *arguments], input=b"A dog runs.\n", capture_output=True, check=True
            )
            seconds.append(time.perf_counter() - started)
        print(f"  {arguments[0]}: {min(seconds):.2f} to {max(seconds):.2f} s", flush=True)


def serving(model: str, lines: Sequence[str], rounds: int) -> None:
    print(f"\nServing, {model}", flush=True)
    script = Path(__file__).parents[1] / "serving_throughput.py"
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(*lines, sep="\n", file=file, flush=True)
        command = [sys.executable, script, model, file.name, "--rounds", str(rounds)]
        environment = fastest_environment(False) | dict(os.environ)  # for the file, too
        subprocess.run(command, stderr=subprocess.DEVNULL, env=environment, check=True)
